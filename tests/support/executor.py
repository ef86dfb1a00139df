"""A real executor, catalog and Redis, with a mock API whose responses each test sets."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import count

from aiohttp import web

from app.catalog.catalog import Catalog
from app.catalog.spec import SourceSpec
from app.core.events import ToolCall
from app.core.task import SolveRequest
from tests.support.journal import create_journal
from tests.support.servers import resolve_awaitable
from workers.budget import Budget
from workers.tools.runtime import ToolRuntime

OPERATIONS = {
    "price": ("get", "/price"),
    "stock": ("get", "/stock"),
    "item": ("get", "/item/{n}"),
    "pay": ("post", "/pay"),
    "send_sms": ("get", "/send_sms"),
}


def build_document():
    paths = {}
    for name, (method, path) in OPERATIONS.items():
        location = {"in": "path", "required": True} if "{n}" in path else {"in": "query"}
        parameters = [
            {"name": "n", "schema": {"type": "integer"}, **location},
            {"name": "q", "in": "query", "schema": {"type": "string"}},
        ]
        paths[path] = {method: {"operationId": name, "parameters": parameters}}
    return {"openapi": "3.0.0", "info": {"title": "Shop", "version": "1"}, "paths": paths}


def make_json_handler(status, body=None, headers=None):
    return lambda _: web.json_response(body, status=status, headers=headers)


OK_HANDLER = make_json_handler(200, {"price": 5})


def abort_connection(request):
    request.transport.abort()
    return web.Response()


class MockApi:
    """`replies[name]` lists the handlers for successive requests. The last handler repeats."""

    def __init__(self):
        self.replies = defaultdict(lambda: [OK_HANDLER])
        self.requests = defaultdict(list)

    async def start(self, servers, port=0):
        self.url = await servers.start(
            [web.route("*", "/{name}{rest:.*}", self.handle_request)], port
        )
        return self

    async def handle_request(self, request):
        name = request.match_info["name"]
        await request.read()
        self.requests[name].append(request)
        handlers = self.replies[name]
        handler = handlers.pop(0) if len(handlers) > 1 else handlers[0]
        return await resolve_awaitable(handler(request))

    def count_requests(self, name):
        return len(self.requests[name])


@dataclass
class ExecutorHarness:
    api: MockApi
    catalog: Catalog
    runtime: ToolRuntime
    tools: dict = field(default_factory=dict)

    async def add_source(self, name="shop", **options):
        options = {"document": build_document(), "base_url": self.api.url} | options
        await self.catalog.put_source(name, SourceSpec(**options))
        self.tools = dict((await self.catalog.get_snapshot()).tools)

    def create_task(self, recorded_events=(), **request):
        return RunningTask(self, recorded_events, SolveRequest(query="?", **request))

    async def list_dead_tools(self):
        return await self.runtime.find_dead_tools(self.tools.values())


class RunningTask:
    def __init__(self, harness, recorded_events, request):
        self.harness = harness
        self.journal, self._events = create_journal(recorded_events)
        budget = Budget(request.limits, self.journal.usage)
        self.executor = harness.runtime.create_executor(self.journal, budget, request)
        self._step_indexes = count()

    async def call_operation(self, name, path=None, skip_validation=False, **arguments):
        call = ToolCall(tool=name if "_for_" in name else f"{name}_for_shop", arguments=arguments)
        return await self.run_call(call, path, skip_validation)

    async def run_call(self, call, path=None, skip_validation=False):
        path = path or f"step{next(self._step_indexes)}"
        return await self.executor.call_tool(
            path, call, self.harness.tools, skip_validation=skip_validation
        )

    async def list_events(self, type=None):
        await self.journal.flush()
        return [event for event in self._events if type in (None, event.type)]
