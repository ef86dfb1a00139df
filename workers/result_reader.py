"""Serves one task's `read_result` calls from its stored results."""

import asyncio
from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError

from app.core.events import ResultEvent, ToolCall
from workers.journal import Journal
from workers.tools.read_result import PageError, PageRequest, read_page


class ResultReader:
    def __init__(self, journal: Journal, max_page_chars: int) -> None:
        self._journal = journal
        self._max_page_chars = max_page_chars
        self._lock = asyncio.Lock()  # A full value may be megabytes, so load one at a time.

    async def read_result(
        self, path: str, call: ToolCall, results: Sequence[ResultEvent]
    ) -> ResultEvent:
        """Return the page of one of `results` that `call` asks for, or an `invalid` result."""
        fields: dict[str, Any]
        try:
            page = await self._read_page(call, results)
            fields = {"outcome": "ok", "value": page, "served": "reused"}
        except PageError as error:
            fields = {"outcome": "invalid", "error": f"Bad arguments: {error}", "served": "unsent"}
        return ResultEvent(path=path, **call.model_dump(), **fields)

    async def _read_page(self, call: ToolCall, results: Sequence[ResultEvent]) -> Any:
        arguments = {
            name: value for name, value in (call.arguments or {}).items() if value is not None
        }
        try:
            request = PageRequest.model_validate(arguments)
        except ValidationError as error:
            first_error = error.errors()[0]
            raise PageError(f"{str(first_error['loc'][0])[:100]}: {first_error['msg']}") from None
        source = next(
            (result for result in results if result.ok and result.path == request.result), None
        )
        if source is None:
            raise PageError(f"no result is named {request.result[:100]!r}")
        async with self._lock:
            value = await self._journal.load_value(source)
            return await asyncio.to_thread(read_page, value, request, self._max_page_chars)
