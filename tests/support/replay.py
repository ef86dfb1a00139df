"""Recorded searches, replayed through the whole service under the `toolbench` solver."""

import asyncio
import json
import re

from aiohttp import web
from pydantic_core import from_json
from structlog.testing import capture_logs

from app.catalog.names import build_tool_name
from app.core.settings import Settings
from tests.support.model import ScriptedModel
from tests.support.searches import UNSUBSCRIBED
from tests.support.servers import Servers
from tests.support.service import filter_steps, run_service
from workers.model.base import parse_call


def get_api_name(spec):
    return re.search(r'"(\w+)"', spec["description"])[1]


def build_tool_files(searches):
    """Build the ToolBench files that define the functions of `searches`."""
    files = {}
    for spec in {spec["name"]: spec for search in searches for spec in search.functions}.values():
        api, parameters = get_api_name(spec), spec["parameters"]
        # A name that was truncated to 64 characters has lost its prefix.
        name = "x" * (len(spec["name"]) == 64) + spec["name"].removesuffix(f"_for_{api}")
        entry = {"name": name, "url": "http://127.0.0.1/", "method": "GET"}
        for group in ("required", "optional"):
            entry[f"{group}_parameters"] = [{"name": name} for name in parameters[group]]
        files.setdefault(f"Recorded/{api}.json", []).append(entry)
    return {path: json.dumps({"api_list": entries}) for path, entries in files.items()}


def list_api_calls(search):
    apis = {spec["name"]: get_api_name(spec) for spec in search.functions}
    for turn in search.turns:
        if turn.function in apis:
            yield apis[turn.function], parse_call(turn.function, turn.raw_arguments), turn


def count_minimum_calls(searches):
    """Count the distinct valid calls per search to APIs not yet known to be unsubscribed."""
    required_calls, unsubscribed = set(), set()
    for search in searches:
        for api, call, turn in list_api_calls(search):
            if call.arguments is not None and api not in unsubscribed:
                required_calls.add((search.name, call.signature))
            if turn.code == UNSUBSCRIBED:
                unsubscribed.add(api)
    return len(required_calls)


class Playback:
    """A mock model and a mock ToolBench server that return the recorded responses."""

    def __init__(self, searches):
        self.turns = [iter(search.turns) for search in searches]
        calls = [call for search in searches for call in list_api_calls(search)]
        self.calls_recorded = len(calls)
        self.calls_received = 0
        self.observations = {call.signature: turn.observation for _, call, turn in reversed(calls)}

    def get_model_reply(self, request):
        index = int(re.search(r"\nUser: \n#(\d+) ", request["prompt"])[1])
        return next(self.turns[index]).reply

    async def handle_api_call(self, request):
        self.calls_received += 1
        body = await request.json()
        call = parse_call(build_tool_name(body["api_name"], body["tool_name"]), body["tool_input"])
        # A long observation was recorded truncated, possibly inside an escape sequence.
        envelope = re.sub(r"\\+\w{0,5}\.\.\.$", "", self.observations[call.signature])
        return web.json_response(from_json(envelope, allow_partial="trailing-strings"))


async def solve_all(service, searches):
    source = {"files": build_tool_files(searches), "reads": ["*"]}
    (await service.put("/sources/recorded", json=source)).raise_for_status()
    semaphore = asyncio.Semaphore(8)

    async def solve_search(index, search):
        tools = [spec["name"] for spec in search.functions]
        async with semaphore:
            return await service.solve(f"#{index} {search.query}", solver="toolbench", tools=tools)

    return await asyncio.gather(*map(solve_search, range(len(searches)), searches, strict=True))


def matches_recording(search, task):
    depths = [step["path"].count(".") + 1 for step in filter_steps(task, "thought")]
    accepted = [step for step in filter_steps(task, "result") if step["outcome"] != "invalid"]
    return (
        depths == [turn.depth for turn in search.turns]
        and len(accepted)
        >= sum(call.arguments is not None for _, call, _ in list_api_calls(search))
        and task["status"] in (["answered"] if search.answered else ["gave_up", "exhausted"])
    )


async def replay_searches(searches, redis_url, data_dir):
    playback, model = Playback(searches), ScriptedModel()
    model.script = playback.get_model_reply
    async with Servers() as servers:
        url = await servers.start(
            [*model.get_routes(), web.post("/virtual", playback.handle_api_call)]
        )
        settings = Settings(
            redis_url=redis_url,
            data_dir=data_dir,
            model_url=f"{url}/v1",
            dialect="toolllama",
            toolbench_url=f"{url}/virtual",
            toolbench_key="replay-key",
        )
        with capture_logs():
            async with run_service(settings) as service:
                tasks = await solve_all(service, searches)
    pairs = zip(searches, tasks, strict=True)
    return {
        "searches": len(searches),
        "diverged": [search.name for search, task in pairs if not matches_recording(search, task)],
        "turns": len(model.requests),
        "calls_recorded": playback.calls_recorded,
        "calls_sent": playback.calls_received,
        "fewest_calls": count_minimum_calls(searches),
    }
