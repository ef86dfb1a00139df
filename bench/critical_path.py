"""Compare a chain's duration with its critical path, and with turn-by-turn tool calls.

    python -m bench.critical_path

A scripted model generates 50 tokens per second, at 4 characters per token, with no prefill time.
Every API call takes 700 ms. The gateway, the worker and Redis are real.
"""

import asyncio
import json
import re
import statistics
import tempfile
import time
from dataclasses import dataclass

from aiohttp import web

from app.core import logs
from app.core.settings import Settings
from tests.support.data import DATA
from tests.support.model import ScriptedModel, ScriptedResponse, build_wire_choice, split_tokens
from tests.support.servers import RedisServer, Servers
from tests.support.service import run_service

TOKEN_LATENCY_S, API_LATENCY_S = 0.02, 0.7
CONCURRENCY = 5
ANSWER = "Here is what was asked for, taken from the results of the calls."
MODES = ("chain", "serial", "parallel")
VARIABLE_PATTERN = re.compile(r"\$?var(\d+)\.([^$]+)\$")


@dataclass
class Step:
    tool: str
    arguments: dict
    """A reference is written as `{y1.field}`."""

    @property
    def dependencies(self):
        return {int(number) - 1 for number in re.findall(r"\{y(\d+)\.", json.dumps(self.arguments))}


def to_identifier(name):
    return re.sub(r"[^a-z0-9]+", "_", name.lower())


def load_nestful_plans():
    def convert_reference(match):
        return f"{{y{match[1]}.{to_identifier(match[2])}}}"

    def convert_call(call):
        arguments = {
            to_identifier(name): VARIABLE_PATTERN.sub(convert_reference, str(value))
            for name, value in call["arguments"].items()
        }
        return Step(to_identifier(call["name"])[-48:].strip("_"), arguments)

    cases = json.loads((DATA / "nestful/executable-data.json").read_text())
    return [[convert_call(call) for call in case["output"] if "label" in call] for case in cases]


def build_wide_plan(width):
    return [Step("facts", {"city": f"City {number}"}) for number in range(width)]


def format_plan_lines(plan):
    for number, step in enumerate(plan, 1):
        arguments = ", ".join(
            f"{name}={json.dumps(value)}" for name, value in step.arguments.items()
        )
        yield f"[{step.tool}_for_api({arguments}) = y{number}]\n"


def compute_critical_path_s(plan):
    """Return the minimum duration: each call starts once it is generated and its inputs exist."""
    generated_text, end_times = "", []
    for step, line in zip(plan, format_plan_lines(plan), strict=True):
        generated_text += line
        ready_times = [
            len(split_tokens(generated_text.rstrip())) * TOKEN_LATENCY_S,
            *(end_times[index] for index in step.dependencies),
        ]
        end_times.append(max(ready_times) + API_LATENCY_S)
    return max(end_times) + len(split_tokens(ANSWER)) * TOKEN_LATENCY_S


def group_into_turns(plan, mode):
    levels = []
    for index, step in enumerate(plan):
        earliest = max((levels[dependency] + 1 for dependency in step.dependencies), default=0)
        levels.append(index if mode == "serial" else earliest)
    return [
        [step for step, level in zip(plan, levels, strict=True) if level == turn]
        for turn in range(max(levels) + 1)
    ]


class PacedModel(ScriptedModel):
    """Generates at a fixed token rate. The query names the plan and the mode."""

    def __init__(self, plans):
        super().__init__()
        self.plans = plans
        self.script = self.generate_reply

    async def generate_reply(self, body):
        number, mode = re.search(r"Plan (\d+), (\w+)", json.dumps(body["messages"])).groups()
        plan = self.plans[int(number)]
        if body.get("stream"):
            return "".join(format_plan_lines(plan))
        turn = sum(message["role"] == "assistant" for message in body["messages"])
        steps = [] if mode == "chain" else [*group_into_turns(plan, mode), []][turn]
        calls = [(f"{step.tool}_for_api", step.arguments) for step in steps]
        generated_text = "".join(
            json.dumps({"name": name, "arguments": arguments}) for name, arguments in calls
        )
        await asyncio.sleep(len(split_tokens(generated_text or ANSWER)) * TOKEN_LATENCY_S)
        return ScriptedResponse(calls=tuple(calls)) if calls else ANSWER

    async def stream_choices(self, request, is_chat, choices, usage):
        """Send each token at an absolute time, because a fixed sleep per token would drift."""
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        started = time.monotonic()
        for count, token in enumerate(split_tokens(choices[0].text), 1):
            await asyncio.sleep(started + count * TOKEN_LATENCY_S - time.monotonic())
            chunk = {"choices": [build_wire_choice(0, ScriptedResponse(token), "delta", None)]}
            await response.write(f"data: {json.dumps(chunk)}\n\n".encode())
        await response.write(b"data: [DONE]\n\n")
        return response


async def register_api(service, servers, plans):
    steps = [step for plan in plans for step in plan]
    fields = set(re.findall(r"\{y\d+\.(\w+)", json.dumps([step.arguments for step in steps])))
    parameters_by_tool = {}
    for step in steps:
        parameters_by_tool.setdefault(step.tool, set()).update(step.arguments)

    async def handle_request(_):
        await asyncio.sleep(API_LATENCY_S)
        return web.json_response(dict.fromkeys(fields, "7"))

    def build_operation(tool):
        parameter = {"in": "query", "schema": {"type": "string"}}
        return {
            "operationId": tool,
            "parameters": [parameter | {"name": name} for name in sorted(parameters_by_tool[tool])],
        }

    paths = {f"/{tool}": {"get": build_operation(tool)} for tool in parameters_by_tool}
    source = {
        "document": {"openapi": "3.1.0", "info": {"title": "API", "version": "1"}, "paths": paths},
        "base_url": await servers.start([web.get("/{tool}", handle_request)]),
    }
    (await service.put("/sources/api", json=source)).raise_for_status()


async def measure_plans(service, plans):
    semaphore = asyncio.Semaphore(CONCURRENCY)

    async def time_task(number, mode):
        plan = plans[number]
        async with semaphore:
            started = time.monotonic()
            task = await service.solve(
                f"Plan {number}, {mode}",
                solver="coa" if mode == "chain" else "react",
                tools=sorted({f"{step.tool}_for_api" for step in plan}),
                memory=False,
                limits={"max_depth": 40, "max_model_calls": 40},
            )
            assert (task["answer"], task["usage"]["tool_calls"]) == (ANSWER, len(plan)), task
            return time.monotonic() - started

    await time_task(0, "chain")  # Warm up: the first task loads modules and templates.
    numbers = range(len(plans))
    return {
        mode: await asyncio.gather(*(time_task(number, mode) for number in numbers))
        for mode in MODES
    }


def print_row(name, plans, chain, serial, parallel):
    overheads = [
        duration / compute_critical_path_s(plan) - 1
        for plan, duration in zip(plans, chain, strict=True)
    ]
    speedups = " | ".join(f"{sum(baseline) / sum(chain):.2f}x" for baseline in (serial, parallel))
    print(
        f"| {name} | {statistics.mean(chain):.2f} s | {statistics.median(overheads):.1%} | "
        f"{max(overheads):.1%} | {speedups} |"
    )


async def main():
    groups = {"NESTFUL": load_nestful_plans()} | {
        f"{width} wide": [build_wide_plan(width)] * 3 for width in (8, 16, 32)
    }
    plans = [plan for group in groups.values() for plan in group]
    with RedisServer() as redis, tempfile.TemporaryDirectory() as data_dir:
        async with Servers() as servers:
            settings = Settings(
                redis_url=redis.url,
                model_url=await servers.start(PacedModel(plans).get_routes()) + "/v1",
                dialect="tools",
                data_dir=data_dir,
                embedding_model="none",
            )
            async with run_service(settings) as service:
                await register_api(service, servers, plans)
                durations = await measure_plans(service, plans)
    print("| Plans | Chain | Over critical path, median | Worst | v. serial | v. parallel |")
    print("|---|---|---|---|---|---|")
    for name, group in groups.items():
        print_row(name, group, *(durations[mode][: len(group)] for mode in MODES))
        durations = {mode: times[len(group) :] for mode, times in durations.items()}


if __name__ == "__main__":
    logs.configure_logging("error")
    asyncio.run(main())
