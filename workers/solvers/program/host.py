"""The functions that one program calls: tools and built-ins."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from pydantic_core import to_jsonable_python

from app.core.events import ToolCall
from app.core.json_schema import SCALAR_TYPES, list_alternatives
from app.core.task import TaskResult
from app.core.tool import Tool
from workers.sandbox.errors import ProgramError
from workers.sandbox.runner import FunctionCall, FunctionResult
from workers.solvers.base import FullResult, SolverContext
from workers.solvers.program.functions import (
    BUILT_IN_FUNCTIONS,
    list_parameter_names,
    to_identifier,
)
from workers.solvers.program.reads import Read, ReadCache

MAX_SLEEP_S = 60
MAX_TEXT_CHARS = 2000


class ProgramExit(Exception):
    """The program ended the task with `give_up` or `ask_user`."""

    def __init__(self, result: TaskResult) -> None:
        self.result = result


class ToolSearchRequest(Exception):
    """The program called `search_tools`. It ends there, so that the next one sees the new stubs."""


class WriteRequested(Exception):
    """The program calls a tool that changes data. The message is the tool's name."""


class ToolHost:
    def __init__(
        self, context: SolverContext, path: str, tools: Mapping[str, Tool], cache: ReadCache
    ) -> None:
        self.functions = (*tools, *BUILT_IN_FUNCTIONS)
        self.outcomes: dict[str, FullResult] = {}
        """The reads whose results the program received."""
        self._context = context
        self._path = path
        self._tools = tools
        self._cache = cache

    def peek_result(self, call: FunctionCall) -> FunctionResult | None:
        reads = self._bind_reads([call])
        outcome = self._cache.find_outcome(reads[0]) if reads else None
        return _to_function_result(outcome) if isinstance(outcome, FullResult) else None

    async def call_function(
        self, call: FunctionCall, upcoming: Sequence[FunctionCall]
    ) -> FunctionResult:
        if call.name not in self._tools:
            return await self._call_built_in(call)
        read = self._bind_read(call)
        if self._cache.find_outcome(read) is None:
            await self._cache.fetch_reads(self._path, [read, *self._bind_reads(upcoming)])
        outcome = self._cache.find_outcome(read)
        # Neither is an API failure that the program could handle, so neither can be caught.
        if not isinstance(outcome, FullResult):
            raise IncompleteReadError(f"{call.name} cannot return all its rows: {outcome}")
        if outcome.result.outcome == "invalid":
            raise ProgramError(outcome.result.error or "")
        self.outcomes[read.key] = outcome
        return _to_function_result(outcome)

    async def _call_built_in(self, call: FunctionCall) -> FunctionResult:
        first, *others = [*call.args, *call.kwargs.values()] or [""]
        text = str(first)[:MAX_TEXT_CHARS]
        match call.name:
            case "give_up":
                code = "writes_denied" if others == ["writes_denied"] else None
                reason = f"the model gave up: {text}".removesuffix(": ")
                raise ProgramExit(TaskResult(status="gave_up", error=reason, error_code=code))
            case "ask_user":
                raise ProgramExit(
                    TaskResult(status="gave_up", error=text, error_code="needs_input")
                )
            case "search_tools":
                raise ToolSearchRequest(text)
        if not isinstance(first, int | float) or not 0 <= first <= MAX_SLEEP_S:
            raise ProgramError(f"sleep() takes 0 to {MAX_SLEEP_S} seconds, not {text}")
        await self._cache.sleep(self._path, first)
        return FunctionResult()

    def _bind_reads(self, calls: Sequence[FunctionCall]) -> list[Read]:
        """Bind those of `calls` that are valid reads."""
        reads = []
        for call in calls:
            with suppress(ProgramError, WriteRequested):
                reads += [self._bind_read(call)] if call.name in self._tools else []
        return reads

    def _bind_read(self, call: FunctionCall) -> Read:
        tool = self._tools[call.name]
        if tool.writes:
            raise WriteRequested(tool.name)
        names = list_parameter_names(tool)
        if len(call.args) > len(names):
            raise ProgramError(f"{call.name}() takes {len(names)} arguments, not {len(call.args)}")
        names_by_identifier = {to_identifier(name): name for name in names}
        arguments = dict(zip(names, call.args, strict=False))
        arguments |= {names_by_identifier.get(k, k): value for k, value in call.kwargs.items()}
        max_items = None if "max_items" in names else arguments.pop("max_items", None)
        if max_items is not None and (not isinstance(max_items, int) or max_items < 1):
            raise ProgramError(f"max_items must be a positive integer, not {max_items!r}")
        provided = {
            name: _replace_record_with_id(tool, name, value)
            for name, value in arguments.items()
            if value is not None
        }
        try:
            provided = to_jsonable_python(provided, inf_nan_mode="null")
        except ValueError as error:
            raise ProgramError(f"the arguments of {call.name}() are not JSON: {error}") from None
        return Read(ToolCall(tool=tool.name, arguments=provided), max_items)


class IncompleteReadError(ProgramError):
    """A paged list could not be read to its end."""


def _replace_record_with_id(tool: Tool, parameter: str, value: Any) -> Any:
    """Let a program pass a whole record where `tool` takes only its id."""
    if isinstance(value, dict) and re.search(r"(?i:(^|_)id)$|[a-z]Id$", parameter):
        schema = tool.parameters.get("properties", {}).get(parameter)
        if all(option.get("type") in SCALAR_TYPES for option in list_alternatives(schema)):
            return value.get(parameter, value.get("id", value))
    return value


def _to_function_result(outcome: FullResult) -> FunctionResult:
    result = outcome.result
    if result.ok:
        return FunctionResult(outcome.value)
    return FunctionResult(error=f"{result.tool} failed: {result.error}")
