"""The interfaces and types that a solver uses.

A solver must be deterministic: replay gives it the same model responses and tool results again.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, Protocol, cast

from app.core.events import (
    BacktrackEvent,
    ModelAction,
    PlaceholderEvent,
    ProgramEvent,
    ResultEvent,
    ToolCall,
)
from app.core.task import ErrorCode, SolveRequest
from app.core.tool import CALCULATOR, Tool
from workers.sandbox.runner import ProgramHost, ProgramResult
from workers.solvers.text_requests import TextRequest
from workers.tools.pagination.errors import IncompleteListError as IncompleteListError
from workers.tools.pagination.reader import FullResult as FullResult


@dataclass(frozen=True)
class BacktrackContext:
    """The information that is added to the prompt after a backtrack."""

    tried: Sequence[Turn] = ()
    """The earlier sibling turns, all of which failed."""
    known: Sequence[ResultEvent] = ()
    """Results from other branches, including writes, that this branch's prompt does not contain."""


@dataclass(frozen=True)
class Turn:
    """One model action, with the backtrack context before it and one result per tool call."""

    hint: BacktrackContext
    move: ModelAction
    results: Sequence[ResultEvent]


@dataclass(frozen=True)
class SearchState:
    """The state at a search node. A child adds one turn to its parent, so prompts only grow."""

    question: str
    tools: Sequence[Tool]
    history: Sequence[Turn] = ()
    hint: BacktrackContext = BacktrackContext()
    excluded_tools: frozenset[str] = frozenset()
    """Names in `tools` that must not be called, because they are dead or were already tried."""
    constrained: bool = True
    """Whether to use constrained decoding, so that the server generates only valid actions."""
    writes_withheld: bool = False
    result_reader: Tool | None = None
    """The built-in tool that pages through a result. The model layer sets it on truncation."""

    @property
    def all_tools(self) -> Sequence[Tool]:
        return [*self.tools, self.result_reader] if self.result_reader else self.tools


@dataclass(frozen=True)
class PromptLimits:
    """Size limits for the prompts and responses of `Model.generate_text`."""

    max_description_chars: int = 400
    max_shape_chars: int = 1500
    max_findings_chars: int = 32_000
    max_output_tokens: int = 2048


@dataclass(frozen=True)
class ModelProfile:
    """The capabilities and limits of the served model."""

    max_tools: int
    expand: Literal["lazy", "parallel"] = "lazy"
    supports_chains: bool = True
    writes_code: bool = True
    is_small: bool = False
    """Whether the model needs short prompts and grammar-constrained output."""
    max_result_chars: int = 16_000
    """The maximum length of one tool result in a search prompt."""
    truncates_observations: bool = False
    """Whether the dialect truncates results itself in an unconstrained search, as ToolBench did."""
    prompt_limits: PromptLimits = PromptLimits()


class IncompleteReplyError(Exception):
    """The server ended a response early, so its text must not be used."""


class NoAnswerError(Exception):
    """A sample produced no usable answer. `error_code` becomes the task's error code."""

    def __init__(self, message: str, error_code: ErrorCode = "no_answer") -> None:
        super().__init__(message)
        self.error_code = error_code


class Model(Protocol):
    profile: ModelProfile

    async def sample_actions(self, paths: Sequence[str], state: SearchState) -> list[ModelAction]:
        """Sample one action per path in one request. A server may return fewer, but never none."""

    async def generate_text(
        self, path: str, text_request: TextRequest, on_text: Callable[[str], None] | None = None
    ) -> str:
        """Generate plain text. `on_text` receives each chunk, or the entire text on replay.

        Raises `IncompleteReplyError`, also on replay, after passing the partial text to `on_text`.
        """

    def is_prompt_truncated(self, path: str) -> bool:
        """Return whether the `generate_text` prompt at `path` contained a truncated result."""


class Tools(Protocol):
    @property
    def offered_tools(self) -> Sequence[Tool]: ...

    @property
    def writes_withheld(self) -> bool:
        """Whether `"writes": "deny"` excludes any write tools of the task's sources."""

    async def call_tool(
        self, path: str, call: ToolCall, *, skip_validation: bool = False
    ) -> ResultEvent:
        """Execute `call`. A failed call returns a result with an error and does not raise."""

    async def read_all(
        self, path: str, call: ToolCall, max_items: int | None = None, *, fresh: bool = False
    ) -> FullResult:
        """Execute `call`, and return its full value: for a paged read, the rows of all pages.

        With `fresh`, no earlier result is reused. If a page fails, the result is that failure.
        Raises `IncompleteListError` if the list can be read only in part for another reason.
        """

    def find_recorded_write(self, path: str) -> ToolCall | None:
        """Return the write at `path` that an earlier run sent or submitted for approval."""

    async def is_withheld_write(self, name: str) -> bool:
        """Return whether `name` is a write tool, or its operation, that the task may not use."""

    async def load_value(self, result: ResultEvent) -> Any:
        """Return the full value of `result`, whose own `value` may be truncated."""

    async def search_tools(self, path: str, query: str) -> Sequence[Tool]:
        """Add the tools that match `query` to `offered_tools`, and return the new ones."""


class ProgramEnvironment(Protocol):
    @property
    def now(self) -> datetime:
        """The fixed time that prompts and programs see, in the caller's time zone."""

    async def run_program(self, code: str, host: ProgramHost) -> ProgramResult: ...

    def has_recorded_steps(self, path_prefix: str) -> bool:
        """Return whether an earlier run of this task recorded a step under `path_prefix`."""

    async def load_shapes(self, tools: Sequence[Tool]) -> dict[str, Any]:
        """Return, by name, the shape last seen for each of `tools` that declares none."""

    async def record_shape(self, tool: Tool, value: Any) -> None: ...


@dataclass(frozen=True)
class SolverContext:
    """The argument of a solver's `solve` function."""

    question: str
    request: SolveRequest
    model: Model
    tools: Tools
    emit_event: Callable[[BacktrackEvent | PlaceholderEvent | ProgramEvent], None]
    environment: ProgramEnvironment

    @property
    def source_tools(self) -> list[Tool]:
        """The offered tools, excluding the built-in calculator."""
        return [tool for tool in self.tools.offered_tools if tool.name != CALCULATOR.name]


def find_dead_tools(tools: Sequence[Tool], results: Iterable[ResultEvent]) -> frozenset[str]:
    """Return the tools that `results` report dead, and all the tools of a dead API."""
    api_by_tool = {tool.name: (tool.source, tool.api) for tool in tools}
    dead_results = [result for result in results if result.dead]
    dead_apis = {api_by_tool[result.tool] for result in dead_results if result.dead == "api"}
    tools_of_dead_apis = {name for name, api in api_by_tool.items() if api in dead_apis}
    return frozenset(tools_of_dead_apis | {result.tool for result in dead_results})


async def gather_all[T](awaitables: Iterable[Awaitable[T]]) -> list[T]:
    """Run `awaitables` concurrently. If one raises, the others still finish and are recorded."""
    awaitables = list(awaitables)
    if len(awaitables) == 1:
        return [await awaitables[0]]
    outcomes = await asyncio.gather(*awaitables, return_exceptions=True)
    for outcome in outcomes:
        if isinstance(outcome, BaseException):
            raise outcome
    return cast(list[T], outcomes)
