"""A list behind each common style of pagination, served on loopback."""

import asyncio
import base64
from dataclasses import dataclass, field
from math import ceil

from aiohttp import web

from tests.support.sources import build_openapi_document

INTEGER, STRING = {"type": "integer"}, {"type": "string"}
# The documented parameters of each style: its position first, then its page size.
STYLES = {
    "link": {"page": INTEGER, "per_page": INTEGER},
    "undocumented_link": {},
    "next_url": {"limit": INTEGER},
    "hal": {},
    "cursor": {"cursor": STRING, "limit": INTEGER},
    "page_token": {"pageToken": STRING, "maxResults": INTEGER},
    "header_cursor": {"continuation": STRING, "limit": INTEGER},
    "opaque_offset": {"offset": STRING, "pageSize": INTEGER},
    "last_id": {"starting_after": STRING, "limit": INTEGER},
    "bare_last_id": {"after_id": INTEGER, "limit": INTEGER},
    "page_count": {"page": INTEGER},
    "total_header": {"page": INTEGER, "limit": INTEGER},
    "bare_page": {"page": INTEGER, "limit": INTEGER},
    "offset": {"offset": INTEGER, "limit": INTEGER},
    "bare_offset": {"skip": INTEGER, "take": INTEGER},
}
SIZE_NAMES = ("per_page", "limit", "maxResults", "pageSize", "take")


def build_rows(count):
    return [{"id": number, "name": f"row {number}"} for number in range(1, count + 1)]


def build_list_document(parameters, response=None, required=()):
    """Describe `GET /items`, whose `parameters` map names to schemas."""
    operation = {
        "operationId": "list_items",
        "parameters": [
            {"name": name, "in": "query", "schema": schema, "required": name in required}
            for name, schema in parameters.items()
        ],
    }
    if response is not None:
        operation["responses"] = {"200": {"content": {"application/json": {"example": response}}}}
    return build_openapi_document({"/items": {"get": operation}})


def encode_cursor(offset):
    return base64.b64encode(f"offset {offset}".encode()).decode()


@dataclass
class PagedApi:
    style: str
    rows: list
    size_cap: int = 100
    default_size: int = 10
    first_page: int = 1
    delay_s: float = 0
    intercept: object = None
    """Called with each request. A response that it returns replaces the page."""
    queries: list = field(default_factory=list)
    active_count: int = 0
    max_active_count: int = 0

    @property
    def document(self):
        return build_list_document(STYLES[self.style])

    async def start(self, servers):
        self.url = await servers.start([web.route("*", "/items", self.handle)])
        return self

    async def handle(self, request):
        query = dict(request.query) | (await request.json() if request.can_read_body else {})
        self.queries.append(query)
        self.active_count += 1
        self.max_active_count = max(self.max_active_count, self.active_count)
        await asyncio.sleep(self.delay_s)
        self.active_count -= 1
        if self.intercept and (response := self.intercept(query)) is not None:
            return response
        body, headers = self.build_page(query)
        return web.json_response(body, headers=headers)

    def build_page(self, query):
        size = next((int(query[name]) for name in SIZE_NAMES if name in query), self.default_size)
        size = min(size, self.size_cap)
        offset = self.parse_offset(query, size)
        rows, total = self.rows[offset : offset + size], len(self.rows)
        has_more = offset + size < total
        cursor = encode_cursor(offset + size) if has_more else None
        number = offset // size + self.first_page
        path = f"/items?at={offset + size}&limit={size}"
        page_url = f"{self.url}/items?page={number + 1}&per_page={size}"

        def if_more(fields):
            return fields if has_more else {}

        bodies = {
            "next_url": {"count": total, "next": cursor and self.url + path, "results": rows},
            "hal": {"_embedded": {"things": rows}, "_links": if_more({"next": {"href": path}})},
            "cursor": {"ok": True, "members": rows, "metadata": {"next_cursor": cursor or ""}},
            "page_token": ({"files": rows} if rows else {}) | if_more({"nextPageToken": cursor}),
            "opaque_offset": {"records": rows} | if_more({"offset": cursor}),
            "last_id": {"object": "list", "data": rows, "has_more": has_more},
            "page_count": {"results": rows, "total_pages": ceil(total / size)},
            "offset": {"data": {"items": rows, "total": total}},
        }
        headers = {
            "link": if_more({"Link": f'<{page_url}>; rel="next"'}),
            "undocumented_link": if_more({"Link": f"<{path}>; rel=next"}),
            "header_cursor": if_more({"X-Next-Cursor": cursor}),
            "total_header": {"X-Total-Count": str(total)},
        }
        return bodies.get(self.style, rows), headers.get(self.style)

    def parse_offset(self, query, size):
        if "page" in query:
            return max(int(query["page"]) - self.first_page, 0) * size
        if last_id := query.get("starting_after") or query.get("after_id"):
            return [row["id"] for row in self.rows].index(int(last_id)) + 1
        names = ("at", "offset", "skip", "cursor", "pageToken", "continuation")
        position = str(next((query[name] for name in names if name in query), 0))
        return int(position if position.isdigit() else base64.b64decode(position).split()[1])
