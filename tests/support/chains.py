"""A solver context with a fake model and fake tools, for unit tests of the chain solvers."""

import asyncio

from app.core.events import ModelAction, ResultEvent
from app.core.task import SolveRequest
from app.core.tool import CALCULATOR, DocumentsEndpoint
from tests.support.servers import resolve_awaitable
from workers.solvers.base import ModelProfile, SolverContext


def build_tool(name, *parameters, **fields):
    schema = {"properties": {name: {} for name in parameters}, "required": parameters[:1]}
    return CALCULATOR.model_copy(update={"name": name, "parameters": schema, **fields})


def build_document_tool(operation, *parameters):
    endpoint = DocumentsEndpoint(index="", operation=operation)
    return build_tool(operation, *parameters, endpoint=endpoint)


class FakeSolverContext:
    """Implements the Model and Tools protocols, and records the calls of one run.

    A reply is a string, or a list of text chunks, events to wait for and exceptions to raise.
    The tool `echo` returns its `value`. `answers` maps any other tool's name to its function.
    """

    def __init__(self, *replies, profile=None, **answers):
        self.profile = profile or ModelProfile(max_tools=8)
        self.offered_tools = [
            build_tool("echo", "value", "other"),
            build_tool("fail"),
            build_tool("send", "value", writes=True),
            build_document_tool("search", "query"),
            build_document_tool("entities", "text", "kind"),
            CALCULATOR,
        ]
        self.answers = {"echo": lambda value, **_: value, "send": lambda value: "sent"} | answers
        self.replies = list(replies)
        self.writes_withheld = False
        self.recorded_paths = []
        self.text_requests, self.states, self.calls, self.events, self.log = [], [], [], [], []

    async def solve(self, solver, query="What is it?", **request):
        request = SolveRequest(query=query, **request)
        return await solver.solve(
            SolverContext(query, request, self, self, self.events.append, self)
        )

    @property
    def errors(self):
        return {
            event.name: event.error
            for event in self.events
            if event.type == "placeholder" and event.error
        }

    async def generate_text(self, path, text_request, on_text=None):
        self.text_requests.append(text_request)
        reply, text = self.replies.pop(0), ""
        for chunk in [reply] if isinstance(reply, str) else reply:
            if isinstance(chunk, Exception):
                raise chunk
            if isinstance(chunk, asyncio.Event):
                await chunk.wait()
            elif on_text:
                on_text(chunk)
            text += chunk if isinstance(chunk, str) else ""
            await asyncio.sleep(0)
        self.log.append("written")
        return text

    def is_prompt_truncated(self, path):
        return False

    def has_recorded_steps(self, path_prefix):
        return any(path.startswith(path_prefix) for path in self.recorded_paths)

    def find_recorded_write(self, path):
        return None

    async def sample_actions(self, paths, state):
        self.states.append(state)
        return [ModelAction(answer="searched")]

    async def call_tool(self, path, call, *, skip_validation=False):
        self.calls.append((path, call.tool, call.arguments))
        self.log.append(f"start {path}")
        await asyncio.sleep(0)
        if call.tool == "fail":
            return ResultEvent(path=path, outcome="rejected", error="HTTP 404", **call.model_dump())
        value = await resolve_awaitable(self.answers[call.tool](**call.arguments))
        self.log.append(f"end {path}")
        return ResultEvent(path=path, outcome="ok", value=value, **call.model_dump())
