"""The results that one task already has, so that it does not repeat a read or call a dead tool."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count

from app.core.events import CallEvent, Event, ResultEvent, ToolCall
from app.core.tool import Tool
from workers.tools.branches import get_turn, is_ancestor
from workers.tools.call_events import build_interrupted_result
from workers.tools.validation import coerce_arguments, has_unparsed_arguments
from workers.tools.write_log import WriteLog, may_be_applied


def build_call_key(call: ToolCall, tool: Tool) -> str:
    """Return the signature of `call` after coercion, so that "5" and 5 give the same key."""
    if has_unparsed_arguments(call):
        return call.signature
    arguments = coerce_arguments(call.arguments or {}, tool)
    return ToolCall(tool=tool.name, arguments=arguments).signature


@dataclass(frozen=True)
class _Entry:
    result: ResultEvent
    start_tick: int | None
    """None if the executor answered the call without trying to send it."""
    end_tick: int


class CallHistory:
    """A logical clock orders the calls. The tick of a past event is its index in the journal."""

    def __init__(self, past_events: Sequence[Event], write_log: WriteLog) -> None:
        """The results of writes are also passed on to `write_log`."""
        self._write_log = write_log
        self._clock = count(len(past_events))
        self._past_entries = _collect_entries(past_events)
        self._results_by_key: defaultdict[str, list[tuple[int, ResultEvent]]] = defaultdict(list)
        self._turns_by_key: defaultdict[str, set[str]] = defaultdict(set)
        self._dead_results: dict[str | tuple[str, ...], ResultEvent] = {}
        self._write_tick_by_source: dict[str, int] = {}

    def advance_clock(self) -> int:
        return next(self._clock)

    def restore_past_calls(self, offered_tools: Mapping[str, Tool]) -> None:
        """Add the calls of earlier runs whose tools are in `offered_tools`. The others wait."""
        for step_key, entry in list(self._past_entries.items()):
            if tool := offered_tools.get(entry.result.tool):
                self._add_entry(tool, build_call_key(entry.result, tool), entry)
                del self._past_entries[step_key]

    def record_result(
        self, tool: Tool, call_key: str, result: ResultEvent, start_tick: int | None = None
    ) -> None:
        """Record `result`. `start_tick` is the value of `advance_clock()` when sending began."""
        self._add_entry(tool, call_key, _Entry(result, start_tick, self.advance_clock()))

    def list_results(self, tool: Tool, call_key: str) -> list[ResultEvent]:
        """List the results for `call_key` since the last write to its source, oldest first."""
        write_tick = self._write_tick_by_source.get(tool.source, -1)
        return [result for tick, result in self._results_by_key[call_key] if tick > write_tick]

    def list_read_results(self) -> list[ResultEvent]:
        return [
            result
            for results in self._results_by_key.values()
            for _, result in results
            if not result.write
        ]

    def find_reusable_result(
        self, tool: Tool, call_key: str, *, fresh: bool = False
    ) -> ResultEvent | None:
        """Return a result that is still valid for `call_key`. With `fresh`, only a `dead` one."""
        if not fresh and (results := self.list_results(tool, call_key)):
            return results[-1]
        return self._dead_results.get(_get_api_id(tool)) or self._dead_results.get(tool.name)

    def is_repeated_on_branch(self, path: str, call_key: str) -> bool:
        """Return whether an earlier turn on the branch of `path` made the call `call_key`."""
        return any(is_ancestor(turn, get_turn(path)) for turn in self._turns_by_key[call_key])

    def _add_entry(self, tool: Tool, call_key: str, entry: _Entry) -> None:
        result = entry.result
        self._turns_by_key[call_key].add(get_turn(result.path))
        if result.dead:
            self._dead_results[tool.name if result.dead == "tool" else _get_api_id(tool)] = result
        if result.write:
            self._write_log.record_write(entry.end_tick, call_key, result)
        if result.write and may_be_applied(result):
            previous_tick = self._write_tick_by_source.get(tool.source, -1)
            self._write_tick_by_source[tool.source] = max(entry.end_tick, previous_tick)
        elif entry.start_tick is not None:
            self._results_by_key[call_key].append((entry.start_tick, result))


def _collect_entries(events: Sequence[Event]) -> dict[tuple[str, str], _Entry]:
    """Return the calls in `events` by path and signature. A write with no result is `unknown`."""
    entries: dict[tuple[str, str], _Entry] = {}
    start_ticks: dict[tuple[str, str], int] = {}
    for tick, event in enumerate(events):
        if isinstance(event, CallEvent):
            step_key = (event.path, event.signature)
            start_ticks[step_key] = tick
            if event.write:
                intent = build_interrupted_result(event.path, event)
                entries[step_key] = _Entry(intent, tick, len(events) - 1)
        elif isinstance(event, ResultEvent):
            step_key = (event.path, event.signature)
            entries[step_key] = _Entry(event, start_ticks.get(step_key), tick)
    return entries


def _get_api_id(tool: Tool) -> tuple[str, ...]:
    return (tool.source, tool.category, tool.api)
