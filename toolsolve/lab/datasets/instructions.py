"""ToolBench's data pipeline: sample tools, generate an instruction, solve it, keep successes."""

import json
import random
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from app.core.task import SolveRequest
from app.core.tool import JsonObject, Tool
from toolsolve.errors import CommandError
from toolsolve.lab.chat import ChatClient, open_chat_client
from toolsolve.lab.datasets.conversations import build_conversations
from toolsolve.lab.grouping import group_by
from toolsolve.lab.run_store import open_run_store
from toolsolve.lab.service_client import open_service_client
from toolsolve.settings import load_settings

INSTRUCTION_PROMPT = """\
Here are some functions:
{tools}

Write one request that a person might make in everyday words, and that takes {needs} to fulfil. \
Give a real value for everything that the functions need, and do not name the functions.

Reply in JSON: {{"request": the request, "functions": the names of those that it takes}}"""
TEMPERATURE = 0.9
MAX_TOOLS_SINGLE_API = 5
MAX_TOOLS_PER_API = 2
"""The limit for each API when a tool set spans several."""


async def build_instruction_rows(
    source_names: list[str] | None, count: int, work_directory: Path, concurrency: int
) -> list[JsonObject]:
    """Return one row per tool set, with its conversations in `samples` or a `dropped` reason."""
    settings = load_settings()
    async with open_service_client() as service:
        model_info = await service.get_model_info()
        read_tools = [tool for tool in await service.list_tools(source_names) if not tool.writes]
        if not (tool_sets := sample_tool_sets(read_tools, count)):
            raise CommandError("the catalog has no read-only tool; add one: `toolsolve tools add`")
        with open_run_store(work_directory / "instructions") as instructions:
            instructions.record_metadata(revisions=sorted({tool.revision for tool in read_tools}))
            if tool_sets.keys() - instructions.results.keys():
                async with open_chat_client(settings) as chat:
                    run_job = partial(_generate_instruction, chat)
                    await instructions.run_jobs("Writing", tool_sets, run_job, concurrency)
        first_key_by_query = {
            row.get("query"): key for key, row in reversed(instructions.results.items())
        }

        async def solve_instruction(key: str) -> JsonObject:
            if not (query := instructions.results[key].get("query")):
                return instructions.results[key]
            if first_key_by_query[query] != key:
                return {"dropped": "the instruction is a repeat"}
            tool_names = [tool.name for tool in tool_sets[key]]
            request = SolveRequest(query=query, solver="dfsdt", tools=tool_names, expand="lazy")
            body = request.model_dump(exclude_unset=True)
            task = await service.solve(instructions.metadata["id"], body)
            if task.status != "answered":
                return {"dropped": f"the search ended {task.status}"}
            samples = await build_conversations(request, task, tool_sets[key], settings)
            return {"samples": samples} if samples else {"dropped": "no call succeeded"}

        with open_run_store(work_directory / "solutions") as solutions:
            solutions.record_metadata(**model_info, instructions=instructions.metadata["id"])
            jobs = {key: key for key in tool_sets}
            return await solutions.run_jobs("Solving", jobs, solve_instruction, concurrency)


def sample_tool_sets(tools: Sequence[Tool], count: int) -> dict[str, list[Tool]]:
    """Deterministically sample `count` tool sets of each kind that `tools` permits.

    The kinds are single-tool, same-category and cross-category. Keys are `{kind}/{index}`.
    """
    apis = list(group_by(tools, _get_api_id).values())
    categories = list(group_by(apis, lambda api: api[0].category or "none").values())
    multi_api_categories = [category for category in categories if len(category) > 1]
    tool_sets = {}
    for index in range(count if apis else 0):
        rng = random.Random(index)
        apis_by_kind = {"single-tool": [rng.choice(apis)]}
        if multi_api_categories:
            category = rng.choice(multi_api_categories)
            apis_by_kind["same-category"] = _sample_at_most(rng, category, rng.randint(2, 3))
        if len(categories) > 1:
            sampled_categories = _sample_at_most(rng, categories, rng.randint(2, 3))
            apis_by_kind["cross-category"] = list(map(rng.choice, sampled_categories))
        for kind, sampled_apis in apis_by_kind.items():
            limit = MAX_TOOLS_PER_API if len(sampled_apis) > 1 else MAX_TOOLS_SINGLE_API
            tool_sets[f"{kind}/{index}"] = [
                tool for api in sampled_apis for tool in _sample_at_most(rng, api, limit)
            ]
    return tool_sets


def _sample_at_most[T](rng: random.Random, items: Sequence[T], limit: int) -> list[T]:
    return rng.sample(items, min(len(items), limit))


async def _generate_instruction(chat: ChatClient, tools: Sequence[Tool]) -> JsonObject:
    api_by_tool = {tool.name: _get_api_id(tool) for tool in tools}
    is_multi_api = len(set(api_by_tool.values())) > 1
    descriptions = [
        {"name": tool.name, "service": tool.api, "does": tool.description[:200]}
        | {"needs": tool.parameters.get("required", [])}
        for tool in tools
    ]
    text = INSTRUCTION_PROMPT.format(
        tools="\n".join(map(json.dumps, descriptions)),
        needs="functions of at least two services" if is_multi_api else "one or more of them",
    )
    properties = {
        "request": {"type": "string", "maxLength": 600},
        "functions": {
            "type": "array",
            "items": {"type": "string", "enum": list(api_by_tool)},
            "minItems": 1,
            "maxItems": len(api_by_tool),
        },
    }
    match await chat.generate_json(text, properties, TEMPERATURE):
        case {"request": str(query), "functions": [*tool_names]} if query.strip():
            used_apis = {api_by_tool.get(str(name)) for name in tool_names}
            if None in used_apis or len(used_apis) < (2 if is_multi_api else 1):
                return {"dropped": "the instruction is not for the tools drawn"}
            return {"query": " ".join(query.split()), "functions": tool_names}
    return {"dropped": "the instruction is unreadable"}


def _get_api_id(tool: Tool) -> str:
    return f"{tool.source}/{tool.category}/{tool.api}"
