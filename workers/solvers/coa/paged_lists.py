"""The remaining pages of a chain's lists, which are read only if the chain depends on them."""

import asyncio
from collections import defaultdict
from contextlib import suppress
from typing import Any, Literal

from app.core.events import ResultEvent, ToolCall
from workers.solvers.base import FullResult, IncompleteListError, Tools
from workers.solvers.coa.references import REFERENCE, PlaceholderError, Reference, list_path_keys

MAX_PROMPT_ROWS = 1000
"""A list that only the conclusion prompt shows is read this far, since no prompt holds more."""


class PagedLists:
    def __init__(self, tools: Tools) -> None:
        self.first_pages: dict[str, ResultEvent] = {}
        """By placeholder, the results that may have further pages."""
        self.truncated = False
        """Whether the chain depends on a list of which it got only a part."""
        self._tools = tools
        self._reads: dict[tuple[str, int | None], FullResult | PlaceholderError] = {}
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def add_result(self, name: str, result: ResultEvent) -> None:
        if result.page and (result.page.has_more is not False or result.page.is_partial):
            self.first_pages[name] = result

    def classify_reference(self, reference: Reference) -> Literal["list", "position"] | None:
        """Return whether `reference` is an entire list, or its length or a row past page 1."""
        result = self.first_pages.get(reference["name"])
        if result is None or result.page is None:
            return None
        keys, rows_path = list_path_keys(reference), result.page.rows_path
        if keys == rows_path[: len(keys)]:
            return "list"
        if keys[: len(rows_path)] != rows_path:
            return None
        key = keys[len(rows_path)]
        is_later_row = key.startswith("-") or (
            key.isdecimal() and int(key) >= result.page.row_count
        )
        return "position" if key == "length" or is_later_row else None

    async def load_response(self, name: str, max_items: int | None = None) -> Any:
        """Return the response for `name` with all its rows, or raise `PlaceholderError`."""
        async with self._locks[name]:
            if (name, max_items) not in self._reads:
                self._reads[name, max_items] = await self._read_pages(name, max_items)
        full_result = self._reads[name, max_items]
        if isinstance(full_result, PlaceholderError):
            raise full_result
        self.truncated |= full_result.truncated
        return full_result.merged_response

    async def preload_positions(self, text: str) -> None:
        """Read the lists that `text` counts or indexes, before a write can change them."""
        for reference in REFERENCE.finditer(text):
            if self.classify_reference(reference) == "position":
                with suppress(PlaceholderError):  # The step that needs it reports the error.
                    await self.load_response(reference["name"])

    async def load_prompt_response(self, name: str, *, is_stale: bool) -> Any:
        """Return as much of the list `name` as a prompt can use, or else its first page.

        A list `is_stale` if a write came after it, so that further pages would not match it.
        """
        first = self.first_pages[name]
        with suppress(PlaceholderError):
            if (name, None) in self._reads:
                return await self.load_response(name)
            if not is_stale:
                return await self.load_response(name, MAX_PROMPT_ROWS)
        self.truncated |= not is_stale or bool(first.page and first.page.is_partial)
        return first.value

    async def _read_pages(self, name: str, max_items: int | None) -> FullResult | PlaceholderError:
        first = self.first_pages[name]
        path = f"{first.path}/{'all' if max_items is None else 'rows'}"
        call = ToolCall(tool=first.tool, arguments=first.arguments)
        try:
            full_result = await self._tools.read_all(path, call, max_items)
        except IncompleteListError as error:
            return PlaceholderError(str(error))
        if not full_result.result.ok:
            return PlaceholderError(f"{first.tool} failed: {full_result.result.error}")
        return full_result
