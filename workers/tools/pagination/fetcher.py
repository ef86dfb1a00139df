"""The requests of one pass over a list: each is sent once, and their number is limited."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from app.core.events import CANONICAL_JSON, ResultEvent
from app.core.tool import JsonObject, Tool
from workers.tools.pagination.errors import IncompleteListError
from workers.tools.pagination.page import Page, parse_page

MAX_CONCURRENT_PAGES = 8


@dataclass(frozen=True)
class PageResponse:
    result: ResultEvent
    value: Any = None
    """The full value, of which `result.value` may be a part."""
    headers: Mapping[str, str] = field(default_factory=dict)

    async def parse_page(self, tool: Tool, first: Page) -> Page:
        """Read this response as another page of the list that starts with `first`."""
        rows_path = first.rows_path if first.rows else None
        page = await asyncio.to_thread(
            parse_page, tool, self.value, self.headers, is_paged=True, rows_path=rows_path
        )
        if page.rows_path is None:
            raise IncompleteListError("a later page is not a list")
        return page


type FetchPage = Callable[[JsonObject, int, bool], Awaitable[PageResponse]]
"""Takes the arguments, the request's index and whether a cached response must not be used.

The same responses always lead to the same requests and indexes, whatever their timing.
"""


class PageFetcher:
    def __init__(self, fetch_page: FetchPage, max_requests: int, *, fresh: bool) -> None:
        self.max_requests = max_requests
        self._fetch_page = fetch_page
        self._responses: dict[str, PageResponse] = {}
        self._request_count = 0
        self._fresh = fresh

    def start_fresh_pass(self) -> None:
        self._responses = {}
        self._fresh = True

    def is_fetched(self, arguments: JsonObject) -> bool:
        return CANONICAL_JSON.encode(arguments) in self._responses

    async def fetch(
        self, arguments: JsonObject, upcoming: Sequence[JsonObject] = ()
    ) -> PageResponse:
        """Return the response to `arguments`. A request for it also prefetches `upcoming`."""
        if not self.is_fetched(arguments):
            remaining_count = self.max_requests - self._request_count
            if remaining_count <= 0:
                raise IncompleteListError(f"it did not end within {self.max_requests} requests")
            batch = [arguments, *(other for other in upcoming if not self.is_fetched(other))]
            await self._fetch_batch(batch[: min(MAX_CONCURRENT_PAGES, remaining_count)])
        return self._responses[CANONICAL_JSON.encode(arguments)]

    async def _fetch_batch(self, batch: list[JsonObject]) -> None:
        indexed = enumerate(batch, self._request_count)
        requests = [self._fetch_page(arguments, index, self._fresh) for index, arguments in indexed]
        self._request_count += len(batch)
        # If one raises, the others still finish, so that their results are recorded.
        outcomes = await asyncio.gather(*requests, return_exceptions=True)
        for arguments, outcome in zip(batch, outcomes, strict=True):
            if isinstance(outcome, BaseException):
                raise outcome
            self._responses[CANONICAL_JSON.encode(arguments)] = outcome
