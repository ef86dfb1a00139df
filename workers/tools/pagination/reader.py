"""Reading a whole result: every page of a list, or the one response of any other call."""

import asyncio
from dataclasses import dataclass
from typing import Any

from app.core.events import ResultEvent
from app.core.tool import JsonObject, Tool
from workers.tools.pagination.errors import IncompleteListError, ListChangedError
from workers.tools.pagination.fetcher import FetchPage, PageFetcher, PageResponse
from workers.tools.pagination.fields import parse_integer, replace_field
from workers.tools.pagination.page import Page, parse_page
from workers.tools.pagination.page_info import infer_has_more
from workers.tools.pagination.page_numbers import StartFinder, apply_observed_size
from workers.tools.pagination.page_size import choose_smaller_size, get_max_size, round_up_size
from workers.tools.pagination.parameters import (
    detect_parameters,
    get_documented_start,
    is_pageable,
)
from workers.tools.pagination.schemes import PageNumbers, choose_scheme
from workers.tools.pagination.stubs import is_paged
from workers.tools.pagination.traversal import PageFailedError, Traversal

SIZE_REJECTION_STATUSES = (None, 200, 400, 413, 422)


@dataclass(frozen=True)
class FullResult:
    result: ResultEvent
    """The result event of the first page, or of the page that failed."""
    value: Any = None
    """All rows of a paged list, or else the full value. None if `result` is a failure."""
    truncated: bool = False
    """Whether the caller's `max_items`, page size or page number left rows out."""
    merged_response: Any = None
    """The first response, with the rows of all pages in place of its own."""


async def read_list(
    tool: Tool,
    arguments: JsonObject,
    fetch_page: FetchPage,
    *,
    max_requests: int,
    max_items: int | None = None,
    fresh: bool = False,
) -> FullResult:
    """Read the whole result of one call. Raise `IncompleteListError` rather than return a part."""
    fetcher = PageFetcher(fetch_page, max_requests, fresh=fresh)
    reader = ListReader(tool, arguments, fetcher, max_items)
    try:
        try:
            return await reader.read_pages()
        except ListChangedError:
            fetcher.start_fresh_pass()
            return await reader.read_pages()
    except PageFailedError as error:
        return FullResult(error.response.result)
    except IncompleteListError as error:
        raise IncompleteListError(f"The list from {tool.name} is incomplete: {error}.") from None


class ListReader:
    def __init__(
        self, tool: Tool, arguments: JsonObject, fetcher: PageFetcher, max_items: int | None
    ) -> None:
        self._tool = tool
        self._arguments = arguments
        self._fetcher = fetcher
        self._parameters = parameters = detect_parameters(tool)
        self._is_paged = is_paged(tool)
        size = parameters.size
        self._provided_size = parse_integer(size.get_value(arguments)) if size else None
        self._requested_max_items = max_items
        limits = (max_items, self._provided_size or None)
        self._max_items = min((limit for limit in limits if limit is not None), default=None)
        page = parameters.page
        # A caller that numbers pages itself would get rows twice if page 1 held them all.
        self._is_single_page = page is not None and page.get_value(arguments) is not None

    async def read_pages(self) -> FullResult:
        sets_size = self._is_paged and not self._is_single_page
        arguments, response, first = await self._fetch_first_page(sets_size=sets_size)
        if not is_pageable(self._tool) or (first.rows_path is None and not self._is_paged):
            return FullResult(response.result, response.value, merged_response=response.value)
        has_more = infer_has_more(self._tool, self._parameters, arguments, first)
        if first.rows_path is None:
            if has_more and not self._is_single_page:
                raise IncompleteListError("the API says that more exists, but sent no JSON list")
            return FullResult(response.result, response.value, bool(has_more), response.value)
        if self._is_single_page or not (self._is_paged or has_more):
            rows = first.rows[: self._requested_max_items]  # The API has applied any size argument.
            truncated = (self._is_single_page and has_more is not False) or len(rows) < len(
                first.rows
            )
            return self._build_result(response, first, rows, truncated)
        needs_more = has_more and (self._max_items is None or len(first.rows) < self._max_items)
        if needs_more and not sets_size and self._parameters.size and not self._provided_size:
            arguments, response, first = await self._fetch_first_page(sets_size=True)
        scheme = choose_scheme(self._tool, self._parameters, arguments, first)
        if isinstance(scheme, PageNumbers) and scheme.start is None:
            sized_arguments = apply_observed_size(self._parameters.size, arguments, first)
            finder = StartFinder(self._tool, self._fetcher, scheme, sized_arguments, first)
            scheme, first = await finder.find_start(self._max_items)
        traversal = Traversal(
            self._tool, self._parameters, self._fetcher, scheme, arguments, first, self._max_items
        )
        return self._build_result(response, first, *await traversal.read_rows())

    async def _fetch_first_page(self, *, sets_size: bool) -> tuple[JsonObject, PageResponse, Page]:
        """Request the largest page, and a smaller one if the API rejects that size."""
        parameter = self._parameters.size if sets_size else None
        arguments = unsized_arguments = self._add_start_position(self._arguments)
        if parameter:
            size = get_max_size(self._tool, parameter)
            if self._max_items is not None:  # One more row shows whether any are left out.
                size = min(size, round_up_size(parameter, self._max_items + 1))
            arguments = parameter.set_value(arguments, size)
        response = await self._fetcher.fetch(arguments)
        result = response.result
        if parameter and result.outcome == "rejected" and result.status in SIZE_REJECTION_STATUSES:
            smaller = choose_smaller_size(parameter, size, result.error or "")
            arguments = parameter.set_value(arguments, smaller) if smaller else unsized_arguments
            response = await self._fetcher.fetch(arguments)
        if not response.result.ok:
            raise PageFailedError(response)
        page = await asyncio.to_thread(
            parse_page, self._tool, response.value, response.headers, is_paged=self._is_paged
        )
        return arguments, response, page

    def _add_start_position(self, arguments: JsonObject) -> JsonObject:
        """Set the positions that are required, and a page number whose start is documented."""
        parameters = self._parameters
        for parameter in parameters.positions:
            start = get_documented_start(self._tool, parameter)
            is_page = parameter == parameters.page
            is_documented = is_page and start is not None and len(parameters.positions) == 1
            if parameter.get_value(arguments) is None and (parameter.required or is_documented):
                default = parameter.example if parameter == parameters.cursor else int(is_page)
                arguments = parameter.set_value(arguments, default if start is None else start)
        return arguments

    def _build_result(
        self, response: PageResponse, first: Page, rows: list[Any], truncated: bool
    ) -> FullResult:
        merged = replace_field(response.value, first.rows_path or (), rows)
        # A stub that shows an envelope must get one, even if the response proves to be paged.
        returns_rows = self._is_paged or (self._tool.response is None and bool(first.next_values))
        return FullResult(response.result, rows if returns_rows else merged, truncated, merged)
