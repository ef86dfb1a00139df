"""Measure the quality and latency of tool and passage retrieval.

    python -m bench.retrieval {toolbench,restbench,scale,passages} DATA [--part tuning]

DATA is the directory of public data. Models and embeddings are cached under TOOLSOLVE_DATA_DIR.
"""

import argparse
import asyncio
import json
import math
import resource
import statistics
import time
from pathlib import Path

import numpy as np

from app.catalog.documents import build_index, read_documents
from app.catalog.encoders.checkpoints import get_model_directory
from app.catalog.encoders.models import Embedder, Reranker
from app.catalog.names import build_identifier, standardize_name
from app.catalog.readers.descriptions import read_description, read_files
from app.catalog.retrieval import Retriever, vectors
from app.catalog.retrieval.ranking import DenseIndex, rank_tools
from app.catalog.retrieval.source_index import SourceIndex
from app.catalog.spec import SourceOptions
from app.core.settings import Settings
from workers.tools.transports.documents import DocumentTransport

UNUSED_BASE_URL = "http://127.0.0.1:1"
OPTIONS = SourceOptions(base_url=UNUSED_BASE_URL)
NO_MODELS = {"embedding_model": "none", "rerank_model": "none"}


def compute_ndcg(results, gold, depth=5):
    gain = sum(
        1 / math.log2(rank + 2) for rank, result in enumerate(results[:depth]) if result in gold
    )
    return gain / sum(1 / math.log2(rank + 2) for rank in range(min(depth, len(gold))))


def compute_recall(results, gold):
    return len(gold.intersection(results)) / len(gold)


def format_percent(values):
    """Format the mean of `values` with the half-width of its 95% confidence interval."""
    margin = 1.96 * statistics.stdev(values) / math.sqrt(len(values))
    return f"{100 * statistics.mean(values):.1f} ± {100 * margin:.1f}"


class Stopwatch:
    def __init__(self):
        self.wall, self.cpu = [], []

    def __enter__(self):
        self.started = time.perf_counter(), time.process_time()

    def __exit__(self, *_):
        self.wall.append(1000 * (time.perf_counter() - self.started[0]))
        self.cpu.append(1000 * (time.process_time() - self.started[1]))

    def __str__(self):
        median, p95 = np.percentile(self.wall, [50, 95])
        return f"median {median:.1f} ms, p95 {p95:.1f} ms, CPU {np.median(self.cpu):.1f} ms"


def load_toolbench_tools(data_directory):
    root = data_directory / "toolbench/tools"
    files = {str(path.relative_to(root)): path.read_text() for path in root.rglob("*.json")}
    return read_files("toolbench", OPTIONS, files).tools


def load_toolbench_queries(data_directory, part):
    """Load the queries of `part`; a third are held out. A gold API that fails to load is a miss."""
    return [
        (
            case["query"],
            {
                (standardize_name(api), build_identifier(operation))
                for api, operation in case["relevant APIs"]
            },
        )
        for path in sorted((data_directory / "toolbench/queries").glob("*.json"))
        for case in json.loads(path.read_bytes())
        if (case["query_id"] % 3 == 0) == (part == "held-out")
    ]


async def measure_stages(tools_by_source, queries, get_tool_id):
    """Evaluate each retrieval stage through the service's own Retriever."""
    stages = {"words": NO_MODELS, "+ embeddings": {}, "+ reranking": {"rerank_tools": True}}
    for stage, overrides in stages.items():
        async with Retriever(Settings(**overrides)) as retriever:
            started = time.perf_counter()
            await retriever.search_tools("warm up", tools_by_source, writes=True, limit=10)
            startup_s = time.perf_counter() - started
            await retriever.wait_until_idle()
            stopwatch, ndcgs, recalls = Stopwatch(), [], []
            for query, gold in queries:
                with stopwatch:
                    tools = await retriever.search_tools(
                        query, tools_by_source, writes=True, limit=10
                    )
                results = list(dict.fromkeys(map(get_tool_id, tools)))
                ndcgs.append(compute_ndcg(results, gold))
                recalls.append(compute_recall(results, gold))
        scores = f"NDCG@5 {format_percent(ndcgs)}, recall@10 {format_percent(recalls)}"
        print(f"{stage}: {scores}; {stopwatch}")
        print(f"  {len(queries)} queries; searchable after {startup_s:.1f} s", flush=True)


async def run_toolbench(data_directory, part):
    tools_by_source, queries = (
        {"toolbench": load_toolbench_tools(data_directory)},
        load_toolbench_queries(data_directory, part),
    )
    await measure_stages(tools_by_source, queries, lambda tool: tool.endpoint.toolbench[1:])


async def run_restbench(data_directory, _part):
    """Evaluate TMDB's questions, with its operations mixed with those of two larger APIs."""
    paths = [
        data_directory / "openapi" / name for name in ("tmdb.json", "gitea.json", "stripe.yaml")
    ]
    tools_by_source = {
        path.stem: read_description(path.stem, OPTIONS, path.read_text()).tools for path in paths
    }
    cases = json.loads((data_directory / "restbench/tmdb_queries.json").read_bytes())
    queries = [(case["query"], {step.strip() for step in case["solution"]}) for case in cases]
    await measure_stages(
        tools_by_source,
        queries,
        lambda tool: f"GET {tool.endpoint.url.removeprefix(UNUSED_BASE_URL)}",
    )


async def run_scale(data_directory, part, copies=10):
    """Time searches over `copies` indexes of ToolBench. Run `toolbench` first for embeddings."""
    settings, tools = Settings(), load_toolbench_tools(data_directory)
    embedder = Embedder(get_model_directory(settings.embedding_model, settings.data_dir))
    reranker = Reranker(get_model_directory(settings.rerank_model, settings.data_dir))
    _, vector_directory = vectors.plan_embedding(tools, settings.embedding_model, settings.data_dir)
    baseline_mb, indexing = get_peak_rss_mb(), Stopwatch()
    with indexing:
        indexes = [SourceIndex(tools) for _ in range(copies)]
    seconds, growth_mb = indexing.wall[0] / 1000, get_peak_rss_mb() - baseline_mb
    print(f"{copies * len(tools):,} tools indexed in {seconds:.0f} s; {growth_mb} MB more")
    dense = DenseIndex(
        embedder, [vectors.load_vectors(vector_directory).copy() for _ in range(copies)]
    )
    for models in [(None, None), (dense, None), (dense, reranker)]:
        stopwatch = Stopwatch()
        for query, _ in load_toolbench_queries(data_directory, part)[::8]:
            with stopwatch:
                rank_tools(query, indexes, *models, writes=True, limit=10)
        growth_mb = get_peak_rss_mb() - baseline_mb
        print(f"{sum(map(bool, models))} models: {stopwatch}; {growth_mb} MB more")


def get_peak_rss_mb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


async def run_passages(data_directory, _part):
    """Measure the recall of HotpotQA's supporting pages, with the whole question as the query."""
    index = build_index(read_documents(data_directory / "wiki"), Settings().data_dir)
    with (data_directory / "wiki/hotpotqa_dev.jsonl").open() as lines:
        cases = [json.loads(line) for line in lines][:100]
    for stage, overrides in [("BM25", NO_MODELS), ("+ reranking", {})]:
        transport, stopwatch, recalls = DocumentTransport(Settings(**overrides)), Stopwatch(), []
        for case in cases:
            with stopwatch:
                results = await transport.search_passages(index, case["question_text"])
            gold = {page["title"] for page in case["contexts"] if page["is_supporting"]}
            recalls.append(compute_recall([passage["title"] for passage in results], gold))
        print(f"{stage}: recall@3 {format_percent(recalls)}; {stopwatch}")


if __name__ == "__main__":
    runs = {
        "toolbench": run_toolbench,
        "restbench": run_restbench,
        "scale": run_scale,
        "passages": run_passages,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", choices=runs)
    parser.add_argument("data", type=Path)
    parser.add_argument("--part", choices=["held-out", "tuning"], default="held-out")
    options = parser.parse_args()
    asyncio.run(runs[options.run](options.data, options.part))
