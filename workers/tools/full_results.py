"""Reads a whole result through the executor, which journals each page as an ordinary call."""

import asyncio
from collections.abc import Mapping
from typing import Any

from pydantic_core import to_json

from app.core.events import ResultEvent, ToolCall
from app.core.tool import JsonObject, Tool
from app.core.truncation import is_truncated
from workers.journal import Journal
from workers.tools.executor import ToolExecutor
from workers.tools.journal_values import MAX_JOURNAL_VALUE_CHARS
from workers.tools.pagination.errors import IncompleteListError
from workers.tools.pagination.fetcher import PageResponse
from workers.tools.pagination.next_url import NEXT_URL_ARGUMENT
from workers.tools.pagination.reader import FullResult, read_list
from workers.tools.validation import coerce_arguments


class FullResultReader:
    def __init__(self, executor: ToolExecutor, journal: Journal, max_tool_calls: int) -> None:
        self._executor = executor
        self._journal = journal
        self._max_requests = max(max_tool_calls, 1)  # The budget reports a limit of 0.

    async def read_all(
        self,
        path: str,
        call: ToolCall,
        offered_tools: Mapping[str, Tool],
        max_items: int | None,
        *,
        fresh: bool,
    ) -> FullResult:
        """Read the first page at `path`, and each later one at `path/page2` and so on."""
        tool = offered_tools[call.tool]
        if tool.writes or call.arguments is None or NEXT_URL_ARGUMENT in call.arguments:
            return await self.load_result(await self._executor.call_tool(path, call, offered_tools))

        async def fetch_page(arguments: JsonObject, index: int, fresh: bool) -> PageResponse:
            page_path = f"{path}/page{index + 1}" if index else path
            page_call = ToolCall(tool=call.tool, arguments=arguments)
            result = await self._executor.read_page(
                page_path, page_call, offered_tools, fresh=fresh
            )
            headers = result.page.headers if result.page else {}
            return PageResponse(result, await self._load_value(result), headers)

        return await read_list(
            tool,
            coerce_arguments(call.arguments, tool),
            fetch_page,
            max_requests=self._max_requests,
            max_items=max_items,
            fresh=fresh,
        )

    async def load_result(self, result: ResultEvent) -> FullResult:
        """Return the full value of a call that is not paged, such as a write."""
        value = await self._journal.load_value(result) if result.ok else None
        return FullResult(result, value, merged_response=value)

    async def _load_value(self, result: ResultEvent) -> Any:
        value = await self._journal.load_value(result)
        if value is result.value and await asyncio.to_thread(_is_journal_preview, value):
            raise IncompleteListError("a response exceeds the task's storage for full values")
        return value


def _is_journal_preview(value: Any) -> bool:
    # In a short value, a truncation marker is the API's own text.
    return len(to_json(value)) > MAX_JOURNAL_VALUE_CHARS // 4 and is_truncated(value)
