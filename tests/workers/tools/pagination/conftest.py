import aiohttp
import pytest
from aiohttp import web
from yarl import URL

from app.core.events import ResultEvent
from tests.support.paged_api import build_list_document
from tests.support.sources import read_single_tool
from workers.tools.pagination.fetcher import PageResponse
from workers.tools.pagination.headers import select_header_names
from workers.tools.pagination.next_url import NEXT_URL_ARGUMENT
from workers.tools.pagination.reader import read_list
from workers.tools.transports.http.request import build_request


@pytest.fixture
async def read_all():
    """Read the only operation of a document over HTTP, without an executor."""

    async def read(url, document, arguments=None, pagination=None, max_requests=200, **options):
        tool = read_single_tool(document, base_url=url, reads=["*"])
        tool = tool.model_copy(update={"pagination": pagination})

        async def fetch_page(arguments, index, fresh):
            arguments = dict(arguments)
            next_url = arguments.pop(NEXT_URL_ARGUMENT, "")
            request = build_request(tool.endpoint, arguments)
            page_url = request.url.join(URL(next_url))
            async with session.request(request.method, page_url, data=request.body) as response:
                value = await response.json()
            outcome = (
                "ok" if response.ok else "rejected" if response.status < 500 else "unavailable"
            )
            result = ResultEvent(
                path=f"page{index}",
                tool=tool.name,
                arguments=arguments,
                outcome=outcome,
                status=response.status,
                error=None if response.ok else str(value),
            )
            names = select_header_names(tool, response.headers)
            return PageResponse(result, value, {name: response.headers[name] for name in names})

        return await read_list(
            tool, arguments or {}, fetch_page, max_requests=max_requests, **options
        )

    async with aiohttp.ClientSession() as session:
        yield read


@pytest.fixture
def read_replies(servers, read_all):
    """Serve `replies` in order, the last one repeatedly. Return the result and the queries."""

    async def read(parameters, *replies, response=None, **options):
        queries = []

        async def handle(request):
            reply = replies[min(len(queries), len(replies) - 1)]
            queries.append(dict(request.query))
            body, headers = reply if isinstance(reply, tuple) else (reply, None)
            return web.json_response(body, headers=headers)

        url = await servers.start([web.get("/{path:.*}", handle)])
        return await read_all(url, build_list_document(parameters, response), **options), queries

    return read
