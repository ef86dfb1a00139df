"""Reruns a solver on a task's recorded steps, without a model, API or service."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any

from app.core.events import ModelAction, ResultEvent, Step, ThoughtEvent, ToolCall, ToolsEvent
from app.core.task import SolveRequest
from app.core.tool import Tool
from workers.sandbox.errors import ProgramError
from workers.sandbox.runner import ProgramHost, ProgramResult
from workers.solvers.base import (
    FullResult,
    IncompleteListError,
    IncompleteReplyError,
    ModelProfile,
    SearchState,
    SolverContext,
)
from workers.solvers.text_requests import TextRequest


class Replay:
    """Implements the `Model` and `Tools` protocols."""

    def __init__(self, steps: Sequence[Step], tools: Sequence[Tool] = ()) -> None:
        self.profile = ModelProfile(max_tools=len(tools))
        self.offered_tools = tools
        self.writes_withheld = any(
            isinstance(step, ToolsEvent) and step.writes_withheld for step in steps
        )
        self.states: dict[str, SearchState] = {}
        """The state from which each action was sampled, by the action's path."""
        self.emitted_events: list[Step] = []
        self._steps = steps
        self._thoughts = {step.path: step for step in steps if isinstance(step, ThoughtEvent)}
        self._results = {step.path: step for step in steps if isinstance(step, ResultEvent)}

    def build_context(self, request: SolveRequest) -> SolverContext:
        environment = ReplayEnvironment(self._steps, request)
        return SolverContext(
            request.query, request, self, self, self.emitted_events.append, environment
        )

    async def sample_actions(self, paths: Sequence[str], state: SearchState) -> list[ModelAction]:
        self.states[paths[0]] = state
        return [self._thoughts[paths[0]]]

    async def generate_text(
        self, path: str, text_request: TextRequest, on_text: Callable[[str], None] | None = None
    ) -> str:
        text = self._thoughts[path].text if path in self._thoughts else ""
        if on_text:
            on_text(text)
        if path in self._thoughts and (reason := self._thoughts[path].incomplete):
            raise IncompleteReplyError(reason)
        return text

    def is_prompt_truncated(self, path: str) -> bool:
        return path in self._thoughts and self._thoughts[path].truncated

    async def call_tool(
        self, path: str, call: ToolCall, *, skip_validation: bool = False
    ) -> ResultEvent:
        return self._results[path]

    async def read_all(
        self, path: str, call: ToolCall, max_items: int | None = None, *, fresh: bool = False
    ) -> FullResult:
        raise IncompleteListError("the full values of a finished task's pages are not stored")

    def find_recorded_write(self, path: str) -> ToolCall | None:
        result = self._results.get(path)
        return result if result and result.write else None

    async def is_withheld_write(self, name: str) -> bool:
        return self.writes_withheld and any(
            result.write and result.tool == name for result in self._results.values()
        )

    async def load_value(self, result: ResultEvent) -> Any:
        return result.value

    async def search_tools(self, path: str, query: str) -> Sequence[Tool]:
        return ()


class ReplayEnvironment:
    """Implements the `ProgramEnvironment` protocol, for the solvers that run no program."""

    def __init__(self, steps: Sequence[Step], request: SolveRequest) -> None:
        self.now = request.now or datetime.fromtimestamp(steps[0].at if steps else 0, UTC)
        self._steps = steps

    async def run_program(self, code: str, host: ProgramHost) -> ProgramResult:
        message = "a finished task's program cannot be rerun: its full results are not stored"
        return ProgramResult(error=ProgramError(message))

    def has_recorded_steps(self, path_prefix: str) -> bool:
        return any(step.path.startswith(path_prefix) for step in self._steps)

    async def load_shapes(self, tools: Sequence[Tool]) -> dict[str, Any]:
        return {}

    async def record_shape(self, tool: Tool, value: Any) -> None:
        """A replay sends no prompt, so it needs no shapes."""


def list_offered_tool_names(steps: Sequence[Step]) -> list[str]:
    return [tool.name for step in steps if isinstance(step, ToolsEvent) for tool in step.tools]
