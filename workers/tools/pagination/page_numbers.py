"""What page numbers depend on: the page size, the page count and the number of the first page."""

import asyncio
from dataclasses import dataclass, replace
from math import ceil

from app.core.tool import JsonObject, Tool
from workers.tools.pagination.collector import RowCollector
from workers.tools.pagination.fetcher import MAX_CONCURRENT_PAGES, PageFetcher
from workers.tools.pagination.fields import parse_integer
from workers.tools.pagination.page import Page
from workers.tools.pagination.page_size import round_up_size
from workers.tools.pagination.parameters import PagingParameter
from workers.tools.pagination.schemes import PageNumbers, get_query_value


def apply_observed_size(
    size: PagingParameter | None, arguments: JsonObject, first: Page
) -> JsonObject:
    """Request the size that `first` had: a capped server may still skip by the requested size."""
    if size and 0 < len(first.rows) < (parse_integer(size.get_value(arguments)) or 0):
        return size.set_value(arguments, round_up_size(size, len(first.rows)))
    return arguments


def count_pages(scheme: PageNumbers, first: Page) -> int:
    """Return the number of pages that `first` reports or implies, or 0 if it does neither."""
    if first.rows and first.total is not None and first.total > len(first.rows):
        return ceil(first.total / len(first.rows))
    last_url = str(first.fields.get("lasturl") or first.fields.get("last"))
    last_number = parse_integer(get_query_value(last_url, scheme.parameter))
    if last_number is not None and scheme.start is not None:
        return last_number - scheme.start + 1
    return first.page_count or 0


@dataclass(frozen=True)
class StartFinder:
    """Finds whether undocumented page numbers start at 0 or 1. A wrong guess would skip a page."""

    tool: Tool
    fetcher: PageFetcher
    scheme: PageNumbers
    arguments: JsonObject
    first: Page
    """The response to no page number or, if one is required, to page 1."""

    async def find_start(self, max_items: int | None) -> tuple[PageNumbers, Page]:
        """Return the scheme with its start, and the page that is really the first."""
        first = self.first
        one_based = replace(self.scheme, start=1), first
        is_numbered = self.scheme.parameter.get_value(self.arguments) is not None
        page_count = count_pages(self.scheme, first)
        is_only_page = page_count == 1 or (
            not page_count and (first.has_more is False or not first.rows)
        )
        is_enough = max_items is not None and len(first.rows) > max_items
        if first.total == len(first.rows) or (not is_numbered and (is_only_page or is_enough)):
            return one_based
        is_read_to_end = max_items is None and 1 < page_count <= self.fetcher.max_requests
        if is_read_to_end and await self._has_rows(page_count):
            return one_based
        response = await self.fetcher.fetch(self._build_arguments(0 if is_numbered else 1))
        if not response.result.ok:
            # Starting at 0 makes page 1 the next one, so that its failure is examined.
            return one_based if is_numbered else (replace(self.scheme, start=0), first)
        other = await response.parse_page(self.tool, first)
        if await asyncio.to_thread(self._is_same_page, other) or (is_numbered and not other.rows):
            return one_based
        return replace(self.scheme, start=0), other if is_numbered else first

    async def _has_rows(self, last_number: int) -> bool:
        """Request the last page, beside others that either start needs, at no extra cost."""
        others = map(self._build_arguments, range(2, last_number)[:MAX_CONCURRENT_PAGES])
        response = await self.fetcher.fetch(self._build_arguments(last_number), list(others))
        return response.result.ok and bool((await response.parse_page(self.tool, self.first)).rows)

    def _is_same_page(self, other: Page) -> bool:
        collector = RowCollector(self.tool)
        collector.add_page(self.first)
        is_mostly_seen = 2 * collector.add_page(other) < len(other.rows)
        return is_mostly_seen or other.rows == self.first.rows

    def _build_arguments(self, page_number: int) -> JsonObject:
        return self.scheme.parameter.set_value(self.arguments, page_number)
