"""A mock model server and a mock API in one process. Each query encodes its own `Scenario`.

Responses depend only on the request, so any agent can use the server and retry after a crash.
"""

import asyncio
import json
import re
import sys
from collections import Counter
from dataclasses import astuple, dataclass
from functools import cache

import uvloop
from aiohttp import web

TOOL_COUNT = 8
ANSWER = "All done."
SCENARIO_PATTERN = re.compile(rb"task-(\w+)-(\d+)-(\d+)-(\d+)-(\d+)-(\d)")
USAGE = {"prompt_tokens": 500, "completion_tokens": 20, "total_tokens": 520}

Call = tuple[str, dict]


@dataclass(frozen=True)
class Scenario:
    """The step count, latencies and response size of one task."""

    id: str
    steps: int = 3
    model_ms: int = 0
    api_ms: int = 0
    reply_bytes: int = 200
    writes: int = 0
    """1 makes the second step a write."""

    def __str__(self) -> str:
        return "-".join(map(str, ("task", *astuple(self))))

    @classmethod
    def parse_from(cls, text: bytes) -> Scenario:
        id, *numbers = SCENARIO_PATTERN.search(text).groups()
        return cls(id.decode(), *map(int, numbers))

    def get_tool_name(self, step: int) -> str:
        return f"{'order' if self.writes and step == 1 else f'look{step % TOOL_COUNT}'}_for_bench"


def build_document(url: str) -> dict:
    parameters = [
        {"name": name, "in": "query", "required": True, "schema": {"type": json_type}}
        for name, json_type in (("task", "string"), ("step", "integer"))
    ]
    methods = {f"look{number}": "get" for number in range(TOOL_COUNT)} | {"order": "post"}
    paths = {
        f"/api/{name}": {
            method: {"operationId": name, "summary": "Look up a step.", "parameters": parameters}
        }
        for name, method in methods.items()
    }
    info = {"title": "Bench", "version": "1"}
    return {"openapi": "3.1.0", "info": info, "servers": [{"url": url}], "paths": paths}


def build_filler_document(url: str, tool_count: int) -> dict:
    """Build an OpenAPI document with `tool_count` operations that no task calls."""
    paths = {f"/records/{n}": {"get": {"summary": f"Fetch record {n}."}} for n in range(tool_count)}
    return build_document(url) | {"paths": paths}


@cache
def build_json_rows(size_bytes: int) -> str:
    return json.dumps(
        [{"id": row, "name": f"row number {row:08}"} for row in range(size_bytes // 48)]
    )


class Upstream:
    def __init__(self) -> None:
        self.write_counts: Counter[str] = Counter()

    async def handle_api_call(self, request: web.Request) -> web.Response:
        scenario = Scenario.parse_from(request.query["task"].encode())
        if request.method == "POST":
            self.write_counts[scenario.id] += 1
        await sleep_ms(scenario.api_ms)
        rows = build_json_rows(scenario.reply_bytes)
        text = f'{{"reached": "step-{request.query["step"]}", "rows": {rows}}}'
        return web.Response(text=text, content_type="application/json")

    async def handle_completion(self, request: web.Request) -> web.StreamResponse:
        body = await request.read()
        scenario = Scenario.parse_from(body)
        await sleep_ms(scenario.model_ms)
        if b"```python" in body:
            return build_completion(build_program_choice(scenario))
        if re.search(rb'"stream": ?true', body):
            return await stream_chain(request, scenario)
        step = max(map(int, re.findall(rb"step-(\d+)", body)), default=-1) + 1
        # A write whose outcome is unknown has no response to count and must not be retried.
        finished = step >= scenario.steps or b"may have been applied" in body
        call = (
            None
            if finished
            else (scenario.get_tool_name(step), {"task": str(scenario), "step": step})
        )
        if not request.path.endswith("chat/completions"):
            choice = build_toolllama_choice(call)
        else:
            choice = (
                build_json_choice(call)
                if b'"response_format"' in body
                else build_tools_choice(call)
            )
        return build_completion(choice)

    async def list_models(self, _: web.Request) -> web.Response:
        return web.json_response({"data": [{"id": "scripted"}]})

    async def count_writes(self, _: web.Request) -> web.Response:
        return web.json_response(self.write_counts)


def build_completion(choice: dict) -> web.Response:
    reply = {"id": "1", "object": "chat.completion", "created": 1, "model": "scripted"}
    return web.json_response(reply | {"choices": [choice | {"index": 0}], "usage": USAGE})


def build_program_choice(scenario: Scenario) -> dict:
    """Build a program that makes one call for each step, in sequence."""
    calls = "".join(
        f'reply = {scenario.get_tool_name(step)}(task="{scenario}", step={step})\n'
        for step in range(scenario.steps)
    )
    text = f'```python\n{calls}answer = reply["reached"]\n```'
    return {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}


def build_tools_choice(call: Call | None) -> dict:
    if call is None:
        return {"message": {"role": "assistant", "content": ANSWER}, "finish_reason": "stop"}
    function = {"name": call[0], "arguments": json.dumps(call[1])}
    calls = [{"id": f"c{call[1]['step']}", "type": "function", "function": function}]
    return {"message": {"role": "assistant", "tool_calls": calls}, "finish_reason": "tool_calls"}


def build_json_choice(call: Call | None) -> dict:
    step = {"tool": call[0], "arguments": call[1]} if call else {"answer": ANSWER}
    return {"message": {"role": "assistant", "content": json.dumps(step)}, "finish_reason": "stop"}


def build_toolllama_choice(call: Call | None) -> dict:
    name, arguments = call or ("Finish", {"return_type": "give_answer", "final_answer": ANSWER})
    text = f"\nThought: Next.\nAction: {name}\nAction Input: {json.dumps(arguments)}"
    return {"text": text, "finish_reason": "stop"}


async def stream_chain(request: web.Request, scenario: Scenario) -> web.StreamResponse:
    """Stream a complete Chain-of-Abstraction plan, one token per chunk."""
    calls = (
        f'[{scenario.get_tool_name(step)}(task="{scenario}", step={step}) = y{step + 1}] '
        for step in range(scenario.steps)
    )
    chain = f"{''.join(calls)}The answer is y{scenario.steps}.reached."
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    for token in re.findall(".{1,4}", chain):
        chunk = {"choices": [{"index": 0, "delta": {"content": token}}]}
        await response.write(f"data: {json.dumps(chunk)}\n\n".encode())
        await asyncio.sleep(0)
    await response.write(f"data: {json.dumps({'choices': [], 'usage': USAGE})}\n\n".encode())
    await response.write(b"data: [DONE]\n\n")
    return response


async def sleep_ms(milliseconds: int) -> None:
    if milliseconds:
        await asyncio.sleep(milliseconds / 1000)


def main(port: int) -> None:
    upstream, app = Upstream(), web.Application(client_max_size=2**26)
    app.router.add_route("*", "/api/{operation}", upstream.handle_api_call)
    app.router.add_post("/v1/completions", upstream.handle_completion)
    app.router.add_post("/v1/chat/completions", upstream.handle_completion)
    app.router.add_get("/v1/models", upstream.list_models)
    app.router.add_get("/writes", upstream.count_writes)
    options = {"access_log": None, "print": None, "backlog": 4096}
    web.run_app(app, host="127.0.0.1", port=port, loop=uvloop.new_event_loop(), **options)


if __name__ == "__main__":
    main(int(sys.argv[1]))
