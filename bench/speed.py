"""Measure the service's own overhead, against mock servers with zero or constant latency.

python -m bench.speed [SECTION ...]
"""

import asyncio
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import redis
import uvloop

from bench.harness import load, upstream
from bench.harness.cluster import Cluster, ServerProcess, get_cpu_seconds, get_rss_megabytes
from bench.harness.load import Job

PEERS = ("agno", "openai_agents", "langgraph", "pydantic_ai")
PEERS_DIRECTORY = Path(__file__).with_name("peers")
ROUND_COUNT = 5


def make_job(
    cluster: Cluster,
    client: load.Client = load.solve_blocking,
    url: str = "",
    request_fields: dict | None = None,
    **scenario,
) -> Job:
    """Return a job that solves one new task, with `request_fields` added to its request."""
    return lambda: client(
        cluster.http, url or cluster.url, load.build_request(**scenario) | (request_fields or {})
    )


async def measure_cpu_ms(servers: list, job: Job, count: int, concurrency: int = 50) -> list[float]:
    """Run `job` `count` times, and return each server's CPU time per task."""
    before = list(map(get_cpu_seconds, servers))
    await load.run_jobs(job, count, concurrency)
    return [
        (get_cpu_seconds(server) - start) * 1000 / count
        for server, start in zip(servers, before, strict=True)
    ]


async def measure_median_ms(job: Job, count: int) -> float:
    durations = []
    for _ in range(count):
        started = time.perf_counter()
        await job()
        durations.append(time.perf_counter() - started)
        await asyncio.sleep(0.005)
    return statistics.median(durations) * 1000


def format_rss(*servers: ServerProcess) -> str:
    return " and ".join(f"{get_rss_megabytes(server):.0f}" for server in servers)


def install_peers() -> Path:
    venv_directory = Path(tempfile.gettempdir()) / "toolsolve-peers"
    uv, python = Path(sys.executable).with_name("uv"), venv_directory / "bin" / "python"
    subprocess.run(
        [uv, "venv", "-q", "--allow-existing", "-p", sys.executable, venv_directory], check=True
    )
    requirements = PEERS_DIRECTORY / "requirements.txt"
    subprocess.run([uv, "pip", "install", "-q", "-p", python, "-r", requirements], check=True)
    return python


async def compare_peers() -> None:
    """Compare median CPU time per task: 4 model calls, 3 API calls, 8 tools, concurrency 50."""
    python = install_peers()
    async with Cluster() as cluster:
        candidates = {"toolsolve": (cluster.servers, make_job(cluster), 1000)}
        for name in PEERS:
            command = [python, PEERS_DIRECTORY / "serve.py", name, cluster.upstream.url]
            peer = cluster.spawn_process(
                command, {"AGNO_TELEMETRY": "false", "LANGSMITH_TRACING": "false"}
            )
            await cluster.wait_for_url(f"{peer.url}/openapi.json")
            candidates[name] = ([peer], make_job(cluster, url=peer.url), 200)
        rounds: dict[str, list[list[float]]] = {name: [] for name in candidates}
        for _ in range(1 + ROUND_COUNT):
            for name, candidate in candidates.items():
                rounds[name].append(await measure_cpu_ms(*candidate))
    costs = {name: statistics.median(map(sum, rounds[name][1:])) for name in rounds}
    for name, cost in costs.items():
        print(f"{name}: {cost:.2f} ms")
    process_costs = map(statistics.median, zip(*rounds["toolsolve"][1:], strict=True))
    print("gateway {:.2f}, worker {:.2f}, Redis {:.2f} ms".format(*process_costs))
    print(f"toolsolve / best peer: {costs['toolsolve'] / min(map(costs.get, PEERS)):.2f}")


async def measure_latency() -> None:
    """Measure median latencies on an idle system."""

    async def call_upstream_directly() -> None:
        task = load.build_request()["query"]
        for step in range(4):
            async with http.post(model_url, json={"task": task}) as response:
                await response.read()
            if step < 3:
                async with http.get(api_url, params={"task": task, "step": step}) as response:
                    await response.read()

    async def time_first_event() -> None:
        started = time.perf_counter()
        body = load.build_request() | {"stream": True}
        async with http.post(f"{cluster.url}/solve", json=body) as response:
            await response.content.readuntil(b"\n\n")
            first_event_times.append(time.perf_counter() - started)
            await load.check_stream(response)

    async with Cluster() as cluster:
        http, first_event_times = cluster.http, []
        model_url = f"{cluster.upstream.url}/v1/chat/completions"
        api_url = f"{cluster.upstream.url}/api/look"
        await load.run_jobs(make_job(cluster), 50, 1)
        task_ms = await measure_median_ms(make_job(cluster), 200)
        upstream_ms = await measure_median_ms(call_upstream_directly, 200)
        await measure_median_ms(time_first_event, 200)
    print(f"task: {task_ms:.1f} ms, of which its 7 upstream calls take {upstream_ms:.1f} ms")
    print(f"overhead per task: {task_ms - upstream_ms:.1f} ms")
    print(f"first event: {statistics.median(first_event_times) * 1000:.1f} ms")


async def measure_open_streams() -> None:
    """Compare 2,000 open streams on one worker with 50, at 5 s of model and API latency."""

    async def solve_after_delay() -> None:
        await asyncio.sleep(next(delays))
        await make_job(cluster, load.solve_streaming, model_ms=5000, api_ms=5000)()

    async with Cluster(worker_concurrency=2000) as cluster:
        worker = cluster.workers[0]
        await load.run_jobs(make_job(cluster, load.solve_streaming), 200, 50)
        # The baseline has the same task rate, with 50 tasks in flight.
        baseline_job = make_job(cluster, load.solve_streaming, model_ms=125, api_ms=125)
        baseline_cpu_ms = sum(await measure_cpu_ms(cluster.servers, baseline_job, 2000))
        before = await cluster.fetch_metrics(worker)
        delays = (number / 100 for number in range(2000))
        loaded_cpu_ms = sum(await measure_cpu_ms(cluster.servers, solve_after_delay, 2000, 2000))
        ratio = loaded_cpu_ms / baseline_cpu_ms
        print(f"CPU per task: {loaded_cpu_ms:.2f} ms, {ratio:.2f} times {baseline_cpu_ms:.2f} ms")
        print(f"worker and gateway: {format_rss(worker, *cluster.gateways)} MB")
        loop_lag = get_loop_lag_p99(before, await cluster.fetch_metrics(worker))
        print(f"worker's loop lag, p99: under {loop_lag} s")


def get_loop_lag_p99(before: dict[str, float], after: dict[str, float]) -> str:
    """Return the upper bound of the histogram bucket that holds the 99th percentile."""
    prefix = "toolsolve_loop_lag_seconds_bucket"
    counts = {name: after[name] - before[name] for name in after if name.startswith(prefix)}
    bucket = next(name for name, count in counts.items() if count >= 0.99 * max(counts.values()))
    return bucket.split('"')[1]


async def measure_scaling() -> None:
    """Measure tasks per second with 10 slots per worker and 250 ms of model latency."""
    rates = {}
    for worker_count in (1, 2, 4, 8):
        async with Cluster(worker_count=worker_count, worker_concurrency=10) as cluster:
            await load.run_jobs(
                make_job(cluster, model_ms=20), 20 * worker_count, 20 * worker_count
            )
            started = time.perf_counter()
            await load.run_jobs(
                make_job(cluster, model_ms=250), 80 * worker_count, 20 * worker_count
            )
            rates[worker_count] = 80 * worker_count / (time.perf_counter() - started)
        efficiency = rates[worker_count] / worker_count / rates[1]
        print(f"{worker_count}: {rates[worker_count]:.1f}, {efficiency:.0%} of linear")


async def measure_redis_cost() -> None:
    """Measure the Redis commands, traffic, memory and CPU time per task."""
    async with Cluster() as cluster:
        await load.run_jobs(make_job(cluster), 200, 50)
        with redis.Redis.from_url(cluster.redis.url) as client:
            before = client.info()
            [cost] = await measure_cpu_ms([cluster.redis], make_job(cluster), 3000)
            after = client.info()
    for name in ("total_commands_processed", "total_net_input_bytes", "used_memory"):
        print(f"{name}: {(after[name] - before[name]) / 3000:.0f}")
    print(f"CPU: {cost:.2f} ms, so one core handles {1000 / cost:.0f} tasks per second")


async def measure_variants() -> None:
    """Measure CPU time per task and idle latency, by interface, solver, dialect and size."""

    async def print_row(name: str, job: Job, count: int = 400) -> None:
        await job()
        idle_latency_ms = await measure_median_ms(job, max(count // 20, 3))
        cost = sum(await measure_cpu_ms(cluster.servers, job, count, min(count // 4, 50)))
        print(f"{name}: {cost:.1f} ms CPU, {idle_latency_ms:.1f} ms idle latency")

    async with Cluster() as cluster:
        for name, client in load.INTERFACES.items():
            await print_row(name, make_job(cluster, client))
        await print_row("toolsolve ask", make_job(cluster, load.solve_over_cli), 8)
        for solver in ("react", "toolbench", "coa", "program", "auto"):
            await print_row(solver, make_job(cluster, solver=solver))
        for solver in ("dfsdt", "coa", "program"):
            await print_row(f"{solver}, 100 steps", make_job(cluster, solver=solver, steps=100), 12)
        await print_row("1 KB replies", make_job(cluster, reply_bytes=1000))
        await print_row("5 MB replies", make_job(cluster, reply_bytes=5_000_000), 8)
        await cluster.put_source(
            "other", {"document": upstream.build_filler_document(cluster.upstream.url, 16_000)}
        )
        await print_row(
            "16,000 tools, 8 named", make_job(cluster, request_fields={"tools": ["bench"]})
        )
        await print_row("16,000 tools, none named", make_job(cluster), 100)
    for dialect in ("json", "toolllama"):
        async with Cluster(dialect=dialect) as cluster:
            await print_row(dialect, make_job(cluster))


async def run_soak_test() -> None:
    """Measure memory and CPU time while the number of stored tasks grows to 100,000."""

    async def list_tasks() -> None:
        async with cluster.http.get(f"{cluster.url}/tasks", raise_for_status=True) as response:
            await response.read()

    async with Cluster() as cluster:
        for task_count in range(10_000, 100_001, 10_000):
            client = load.solve_streaming if task_count % 20_000 else load.solve_blocking
            cost = sum(await measure_cpu_ms(cluster.servers, make_job(cluster, client), 10_000))
            rss = format_rss(*cluster.gateways, *cluster.workers)
            print(
                f"{task_count}: gateway and worker {rss} MB, "
                f"{cost:.2f} ms per task ({client.__name__}), "
                f"GET /tasks {await measure_median_ms(list_tasks, 9):.1f} ms"
            )


SECTIONS = {
    "peers": compare_peers,
    "latency": measure_latency,
    "crowd": measure_open_streams,
    "scaling": measure_scaling,
    "store": measure_redis_cost,
    "shapes": measure_variants,
    "soak": run_soak_test,
}
DEFAULT_SECTIONS = [name for name in SECTIONS if name != "soak"]

if __name__ == "__main__":
    for name, section in [(name, SECTIONS[name]) for name in sys.argv[1:] or DEFAULT_SECTIONS]:
        print(f"\n{name}: {section.__doc__}", flush=True)
        uvloop.run(section())
