"""Accumulation of the rows of successive pages, without those that a later page repeats."""

from hashlib import sha256
from typing import Any

from pydantic_core import to_json

from app.core.tool import Tool
from workers.tools.pagination.errors import IncompleteListError
from workers.tools.pagination.fields import get_field
from workers.tools.pagination.page import Page
from workers.tools.pagination.rows import find_id_path

MAX_LIST_BYTES = 64 * 2**20
TYPE_FIELDS = ("type", "kind", "object", "media_type")
"""In a list of mixed types, an id is unique only within its type."""


class RowCollector:
    """Its methods use CPU time in proportion to the page, so call them in a thread."""

    def __init__(self, tool: Tool) -> None:
        self.rows: list[Any] = []
        self.received_count = 0
        """The number of rows received, repeated ones included."""
        self._tool = tool
        self._row_keys: set[bytes] = set()
        self._page_digests: set[bytes] = set()
        self._byte_count = 0

    def is_repeated(self, page: Page) -> bool:
        """Check whether an earlier page had exactly the rows of `page`."""
        return bool(page.rows) and self._compute_digest(page) in self._page_digests

    def add_page(self, page: Page) -> int:
        """Add the rows of `page` whose id is on no earlier page, and return their number."""
        self._byte_count += len(to_json(page.rows))
        if self._byte_count > MAX_LIST_BYTES:
            raise IncompleteListError(f"it is larger than {MAX_LIST_BYTES >> 20} MB")
        keys = self._list_row_keys(page)
        new_rows = page.rows
        if keys:
            new_rows = [r for k, r in zip(keys, page.rows, strict=True) if k not in self._row_keys]
            self._row_keys.update(keys)
        self._page_digests.add(self._compute_digest(page))
        self.received_count += len(page.rows)
        self.rows += new_rows
        return len(new_rows)

    def _compute_digest(self, page: Page) -> bytes:
        return sha256(b"".join(self._list_row_keys(page)) or to_json(page.rows)).digest()

    def _list_row_keys(self, page: Page) -> list[bytes]:
        """Return one key for each row, or none if any row lacks an id."""
        id_path = page.rows and find_id_path(self._tool, page.rows_path or (), page.rows[0])
        if not id_path or any(get_field(row, id_path) is None for row in page.rows):
            return []
        keys = [to_json([get_field(row, id_path), *map(row.get, TYPE_FIELDS)]) for row in page.rows]
        # An id that one page gives to several rows is a foreign key, not an identifier.
        return keys if len(set(keys)) == len(keys) else []
