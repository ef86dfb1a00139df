"""Selects the tools that a task's model is offered, and records the selection for replay."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from app.catalog.catalog import Catalog, UnknownToolsError
from app.core.events import ApprovalEvent, CallEvent, ResultEvent, ToolCall, ToolRef, ToolsEvent
from app.core.task import SolveRequest
from app.core.tool import CALCULATOR, Tool
from app.core.truncation import truncate_json
from workers.budget import Budget
from workers.journal import Journal
from workers.result_reader import ResultReader
from workers.solvers.base import FullResult, ModelProfile
from workers.tools.full_results import FullResultReader
from workers.tools.journal_values import MAX_JOURNAL_VALUE_CHARS
from workers.tools.read_result import READ_RESULT
from workers.tools.runtime import ToolRuntime

OVERFETCH_FACTOR = 3
"""Retrieve this multiple of `max_tools`, since some matches may be dead or already offered."""


class NoToolsAvailableError(Exception):
    """Every tool that the task could use is dead. The message gives the reason for each API."""


class TaskTools:
    """One task's implementation of the solvers' `Tools` protocol."""

    def __init__(
        self,
        catalog: Catalog,
        tool_runtime: ToolRuntime,
        journal: Journal,
        budget: Budget,
        request: SolveRequest,
        profile: ModelProfile,
    ) -> None:
        self._catalog = catalog
        self._tool_runtime = tool_runtime
        self._journal = journal
        self._request = request
        self._max_tools = profile.max_tools
        self._reader = ResultReader(journal, profile.max_result_chars)
        self._executor = tool_runtime.create_executor(journal, budget, request)
        self._full_results = FullResultReader(
            self._executor, journal, request.limits.max_tool_calls
        )
        self._offered_tools: dict[str, Tool] = {}
        self.writes_withheld = False
        self.results: list[ResultEvent] = []
        """The result of every call so far, replayed ones included."""

    @property
    def offered_tools(self) -> Sequence[Tool]:
        return list(self._offered_tools.values())

    async def call_tool(
        self, path: str, call: ToolCall, *, skip_validation: bool = False
    ) -> ResultEvent:
        result = (
            None
            if call.tool in self._offered_tools
            else await self._call_unoffered_tool(path, call)
        )
        result = result or await self._executor.call_tool(
            path, call, self._offered_tools, skip_validation=skip_validation
        )
        self.results.append(result)
        if result.value_id and self._request.solver_spec.matches_toolbench:
            # ToolBench shows a prefix of the result instead of truncating individual fields.
            value = await self.load_value(result)
            value = await asyncio.to_thread(
                truncate_json, value, MAX_JOURNAL_VALUE_CHARS, by_field=False
            )
            return result.model_copy(update={"value": value})
        return result

    async def read_all(
        self, path: str, call: ToolCall, max_items: int | None = None, *, fresh: bool = False
    ) -> FullResult:
        if call.tool not in self._offered_tools:
            return await self._full_results.load_result(await self.call_tool(path, call))
        full_result = await self._full_results.read_all(
            path, call, self._offered_tools, max_items, fresh=fresh
        )
        self.results.append(full_result.result)
        return full_result

    def find_recorded_write(self, path: str) -> ToolCall | None:
        for event in self._journal.past_events:
            # `event.write` is false if an earlier release classified the tool as a read.
            if event.path == path and isinstance(event, ApprovalEvent | CallEvent):
                return ToolCall(tool=event.tool, arguments=event.arguments)
        return None

    async def load_value(self, result: ResultEvent) -> Any:
        return await self._journal.load_value(result)

    async def search_tools(self, path: str, query: str) -> Sequence[Tool]:
        if recorded_event := self._journal.find_event(ToolsEvent, path):
            tools = await self._resolve_refs(recorded_event.tools)
            self.writes_withheld = recorded_event.writes_withheld
        else:
            tools, withheld = await self._select_tools(query)
            refs = [
                ToolRef(name=tool.name, source=tool.source, revision=tool.revision)
                for tool in tools
            ]
            self._journal.emit(
                ToolsEvent(
                    path=path, tools=refs, withheld=withheld, writes_withheld=self.writes_withheld
                )
            )
        self._offered_tools |= {tool.name: tool for tool in tools}
        return tools

    async def _call_unoffered_tool(self, path: str, call: ToolCall) -> ResultEvent | None:
        """Handle a call to `read_result` or a withheld write tool. Return None for other tools."""
        if recorded_event := self._journal.find_event(ResultEvent, path, call.signature):
            return recorded_event
        if call.tool == READ_RESULT:
            result = await self._reader.read_result(path, call, self.results)
        elif await self.is_withheld_write(call.tool):
            result = ResultEvent(
                path=path,
                **call.model_dump(),
                outcome="invalid",
                error="This task does not allow writes.",
                served="unsent",
                write=True,
            )
        else:
            return None
        self._journal.emit(result)
        return result

    async def is_withheld_write(self, name: str) -> bool:
        if not self.writes_withheld:
            return False
        snapshot = await self._catalog.get_snapshot()
        with suppress(UnknownToolsError):
            selection = snapshot.select_tools(self._request.catalog_names, writes=True)
            return any(
                tool.writes and name in (tool.name, tool.name.rpartition("_for_")[0])
                for tool in selection.candidates
            )
        return False

    async def _resolve_refs(self, refs: list[ToolRef]) -> list[Tool]:
        catalog_tools = iter(
            await self._catalog.resolve_tool_refs([ref for ref in refs if ref.source])
        )
        return [next(catalog_tools) if ref.source else CALCULATOR for ref in refs]

    async def _select_tools(self, query: str) -> tuple[list[Tool], dict[str, str]]:
        """Return the new tools to offer for `query`, and the reason for each withheld API."""
        request, include_writes = self._request, self._request.writes != "deny"
        snapshot = await self._catalog.get_snapshot()
        selection = snapshot.select_tools(request.catalog_names, writes=include_writes)
        unrestricted = snapshot.select_tools(request.catalog_names, writes=True)
        self.writes_withheld = len(unrestricted.candidates) > len(selection.candidates)
        max_tools = max(self._max_tools - len(selection.named), 1)
        candidates = selection.candidates
        if len(candidates) > max_tools:
            limit = OVERFETCH_FACTOR * max_tools + len(self._offered_tools)
            matches = await self._catalog.search_tools(
                query, sources=selection.sources, writes=include_writes, limit=limit
            )
            # Keep unmatched tools if they fit: the right tool may share no term with the query.
            candidates = [*matches, *candidates] if len(candidates) <= limit else matches
        tools_by_name = {tool.name: tool for tool in (*selection.named, *candidates)}
        new_tools = [
            tool for name, tool in tools_by_name.items() if name not in self._offered_tools
        ]
        dead_reasons = await self._find_dead_tools(new_tools)
        withheld = {
            tool.api: dead_reasons[tool.name] for tool in new_tools if tool.name in dead_reasons
        }
        available = [tool for tool in new_tools if tool.name not in dead_reasons][
            : len(selection.named) + max_tools
        ]
        if dead_reasons and not available and request.tools and not self._offered_tools:
            raise NoToolsAvailableError(
                "; ".join(f"{api}: {reason}" for api, reason in withheld.items())
            )
        if self._should_offer_calculator(bool(selection.candidates)):
            available.append(CALCULATOR)
        return available, withheld

    async def _find_dead_tools(self, tools: list[Tool]) -> dict[str, str]:
        # ToolBench keeps offering dead tools. The executor still returns their stored failure.
        excludes_dead_tools = (
            self._request.memory and not self._request.solver_spec.matches_toolbench
        )
        return await self._tool_runtime.find_dead_tools(tools) if excludes_dead_tools else {}

    def _should_offer_calculator(self, has_catalog_tools: bool) -> bool:
        requested_names = self._request.tools
        if CALCULATOR.name in self._offered_tools:
            return False
        if requested_names and CALCULATOR.name in requested_names:
            return True
        return not self._request.solver_spec.matches_toolbench and (
            requested_names is None or has_catalog_tools
        )
