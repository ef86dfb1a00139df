"""One pass from the first page of a list to its last."""

import asyncio
from dataclasses import dataclass
from math import ceil
from typing import Any

from app.core.events import CANONICAL_JSON
from app.core.pagination import is_common_page_size
from app.core.tool import JsonObject, Tool
from workers.tools.pagination.collector import RowCollector
from workers.tools.pagination.errors import IncompleteListError, ListChangedError
from workers.tools.pagination.fetcher import MAX_CONCURRENT_PAGES, PageFetcher, PageResponse
from workers.tools.pagination.fields import parse_integer
from workers.tools.pagination.page import Page
from workers.tools.pagination.page_numbers import apply_observed_size, count_pages
from workers.tools.pagination.parameters import PagingParameters, get_documented_start
from workers.tools.pagination.schemes import (
    Offsets,
    PageNumbers,
    Scheme,
    build_next_arguments,
)

MAX_PAGES_WITHOUT_NEW_ROWS = 10
PAST_END_STATUSES = (404, 416)
COMMON_SIZE_CAP = 50


class PageFailedError(Exception):
    def __init__(self, response: PageResponse) -> None:
        super().__init__(response.result.error)
        self.response = response


@dataclass
class Traversal:
    tool: Tool
    parameters: PagingParameters
    fetcher: PageFetcher
    scheme: Scheme | None
    arguments: JsonObject
    """The arguments of `first`, and then of the page read last."""
    first: Page
    max_items: int | None

    def __post_init__(self) -> None:
        size = self.parameters.size
        self._requested_size = parse_integer(size.get_value(self.arguments)) if size else None
        self._collector = RowCollector(self.tool)
        self._page = self.first
        self._page_count = 0
        self._pages_without_new_rows = 0
        # Page numbers cannot repeat, and `arguments` may hold another number than that of `first`.
        is_numbered = isinstance(self.scheme, PageNumbers)
        self._visited = set() if is_numbered else {CANONICAL_JSON.encode(self.arguments)}
        self._expected_count = self._count_expected_rows()

    async def read_rows(self) -> tuple[list[Any], bool]:
        """Return the rows, and whether `max_items` left any out."""
        if isinstance(self.scheme, PageNumbers):
            self.arguments = apply_observed_size(self.parameters.size, self.arguments, self.first)
        await self._add_page(self.first)
        rows = self._collector.rows
        while True:
            has_more = self._has_more()
            if self.max_items is not None and len(rows) + bool(has_more) > self.max_items:
                return rows[: self.max_items], True
            if has_more is False or not await self._advance(is_promised=bool(has_more)):
                break
        if self._expected_count is not None and len(rows) < self._expected_count:
            counts = f"{len(rows)} of the {self._expected_count} rows that it reports"
            error = ListChangedError if self._page_count > 1 else IncompleteListError
            raise error(f"the API returned {counts}")
        return rows, False

    def _count_expected_rows(self) -> int | None:
        """Return the rows that the total promises, unless it may only count the first page."""
        total, scheme, parameters = self.first.total, self.scheme, self.parameters
        if total is None or total <= len(self.first.rows):
            return None
        if isinstance(scheme, Offsets):
            return total - scheme.start + (get_documented_start(self.tool, scheme.parameter) or 0)
        starts = (parameters.cursor, parameters.last_id, parameters.offset, parameters.backward)
        return None if any(p and p.get_value(self.arguments) for p in starts) else total

    def _has_more(self) -> bool | None:
        """Return whether a page follows the last one read, or None if only a request can tell."""
        page, expected_count = self._page, self._expected_count
        is_numbered = isinstance(self.scheme, PageNumbers | Offsets)
        is_before_last = None if page.page_count is None else self._page_count < page.page_count
        if expected_count is not None and len(self._collector.rows) == expected_count:
            return page.has_more if page.rows and page.has_more else False
        if is_numbered and not page.rows:  # Some servers link to a next page without end.
            return bool(page.flag or is_before_last)
        is_short = expected_count is not None and self._collector.received_count < expected_count
        if is_short and (is_numbered or page.has_more is None):
            return True
        if page.has_more is not None:
            return page.has_more
        if is_before_last is not None:
            return is_before_last
        if is_numbered and self.first.next_url:  # Only the last page omits the link.
            return False
        if self._page_count == 1 and page.total == len(page.rows):
            # Some servers report the row count of the page as the total.
            return None if page.total in (self._requested_size, COMMON_SIZE_CAP) else False
        return None

    async def _advance(self, *, is_promised: bool) -> bool:
        """Read the next page. Return False if there proves to be none."""
        arguments = self._build_arguments()
        if arguments is None:
            if is_promised or (self.scheme is None and self._is_limited_by_size()):
                raise IncompleteListError(self._describe_missing_position())
            return False
        if (key := CANONICAL_JSON.encode(arguments)) in self._visited:
            if self._page.rows or self._page.flag:
                raise IncompleteListError("the API repeated a cursor")
            return False
        self._visited.add(key)
        response = await self.fetcher.fetch(arguments, self._predict_arguments())
        if not response.result.ok:
            if is_promised or not self._is_past_end(response):
                raise PageFailedError(response)
            return False
        page = await response.parse_page(self.tool, self.first)
        if self._expected_count is not None and page.rows and page.total is not None:
            self._check_total(page.total)
        if await asyncio.to_thread(self._collector.is_repeated, page):
            if is_promised or self._may_be_full():
                raise IncompleteListError("the API repeated a page")
            return False
        self.arguments = arguments
        return bool(await self._add_page(page) or self._has_more())

    async def _add_page(self, page: Page) -> int:
        new_count = await asyncio.to_thread(self._collector.add_page, page)
        self._page = page
        self._page_count += 1
        self._pages_without_new_rows = 0 if new_count else self._pages_without_new_rows + 1
        if self._pages_without_new_rows > MAX_PAGES_WITHOUT_NEW_ROWS:
            raise IncompleteListError(f"{self._pages_without_new_rows} pages had no new rows")
        return new_count

    def _check_total(self, total: int) -> None:
        is_remainder = total + self._collector.received_count == self.first.total
        if total != self.first.total and not is_remainder:
            raise ListChangedError(f"its total changed from {self.first.total} to {total}")

    def _describe_missing_position(self) -> str:
        total = "" if self.first.total is None else f" of {self.first.total}"
        count = f"{len(self._collector.rows)}{total}"
        return f"the API returned {count} rows, and no way to request the rest"

    def _is_past_end(self, response: PageResponse) -> bool:
        """Check whether a request that no page promised failed only because the list ended."""
        result = response.result
        is_last = len(self._page.rows) < len(self.first.rows) or self._is_total_reached()
        return result.outcome == "rejected" and (result.status in PAST_END_STATUSES or is_last)

    def _is_limited_by_size(self) -> bool:
        """Check whether only the page size, which the caller did not choose, ended the list."""
        is_full = len(self.first.rows) == self._requested_size and not self._is_total_reached()
        return is_full and not self.parameters.positions

    def _is_total_reached(self) -> bool:
        return self.first.total == len(self._collector.rows)

    def _may_be_full(self) -> bool:
        """Check whether the last page may have ended at a size limit, not at the list's end."""
        row_count, requested_size = len(self._page.rows), self._requested_size
        if self._is_total_reached() or (requested_size and row_count > requested_size):
            return False
        if self._page_count > 1:
            return row_count >= len(self.first.rows)
        return row_count == requested_size or is_common_page_size(row_count)

    def _build_arguments(self, pages_ahead: int = 0) -> JsonObject | None:
        if self.scheme is None:
            return None
        page_count = self._page_count + pages_ahead
        row_count = self._collector.received_count + pages_ahead * len(self.first.rows)
        return build_next_arguments(
            self.tool, self.scheme, self.arguments, self._page, page_count, row_count
        )

    def _predict_arguments(self) -> list[JsonObject]:
        """List the arguments of the pages after the next one, as far as they are certain."""
        is_regular = self._collector.received_count == self._page_count * len(self.first.rows)
        if not isinstance(self.scheme, PageNumbers | Offsets) or not is_regular:
            return []
        remaining_count = min(self._count_needed_pages() - self._page_count, MAX_CONCURRENT_PAGES)
        return list(filter(None, map(self._build_arguments, range(1, remaining_count))))

    def _count_needed_pages(self) -> int:
        """Return the number of pages to read, or 0 if it is unknown."""
        page_size = len(self.first.rows)
        if isinstance(self.scheme, PageNumbers):
            page_count = count_pages(self.scheme, self.first)
        else:
            page_count = ceil((self._expected_count or 0) / page_size) if page_size else 0
        if self.max_items is not None and page_size:
            page_count = min(page_count, ceil(self.max_items / page_size))
        if page_count > self.fetcher.max_requests:
            limit = self.fetcher.max_requests
            raise IncompleteListError(f"it has {page_count} pages, and the limit is {limit}")
        return page_count
