"""The MCP SDK's HTTP transport, implemented on `HttpClient` to enforce the outbound policy.

The SDK hides the HTTP status of a failed request, so the transport records it in `McpExchange`.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

import aiohttp
import httpx2
from yarl import URL

from app.catalog.errors import SourceError
from app.catalog.readers.parse import MAX_DOCUMENT_BYTES
from app.core.credential import Credential
from app.core.http_client import HttpClient, OutboundRequest

CONNECT_TIMEOUT_S = 10
TRANSFER_HEADERS = frozenset(
    {"host", "connection", "user-agent", "accept-encoding", "content-encoding", "content-length"}
)
"""aiohttp sets these in a request and applies them to a response."""

_current_exchange: ContextVar[McpExchange | None] = ContextVar("mcp_exchange", default=None)


async def check_document_size(size: int) -> None:
    if size > MAX_DOCUMENT_BYTES:
        raise SourceError(f"its reply is over the limit of {MAX_DOCUMENT_BYTES >> 20} MiB")


@dataclass
class McpExchange:
    """The latest POST that the SDK sent for one operation."""

    write: bool = False
    check_size: Callable[[int], Awaitable[None]] = check_document_size
    """Awaited with the size of the body so far. It may wait or raise."""
    response: aiohttp.ClientResponse | None = None
    error_body: bytes = b""
    network_error: Exception | None = None

    @property
    def error_status(self) -> int | None:
        return None if self.response is None or self.response.ok else self.response.status

    @contextmanager
    def record_requests(self) -> Iterator[None]:
        """Record the requests made in this block. The SDK sends each in its caller's context."""
        with _current_exchange.set(self):
            yield


class PolicyTransport(httpx2.AsyncBaseTransport):
    def __init__(self, client: HttpClient, credential: Credential | None) -> None:
        self._client = client
        self._credential = credential

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        exchange = (request.method == "POST" and _current_exchange.get()) or McpExchange()
        exchange.response, exchange.error_body, exchange.network_error = None, b"", None
        outbound_request = OutboundRequest(
            request.method,
            URL(str(request.url), encoded=True).with_user(None),
            {
                name: value
                for name, value in request.headers.items()
                if name not in TRANSFER_HEADERS
            },
            await request.aread() or None,
            self._credential,
        )
        stack = AsyncExitStack()
        with _translate_errors(exchange):
            # The SDK follows redirects itself, and only within the server's origin.
            exchange.response = response = await stack.enter_async_context(
                self._client.send_request(
                    outbound_request,
                    connect_timeout_s=CONNECT_TIMEOUT_S,
                    write=exchange.write,
                    follow_redirects=False,
                )
            )
        headers = [
            (name, value)
            for name, value in response.raw_headers
            if name.lower().decode("latin-1") not in TRANSFER_HEADERS
        ]
        stream = ResponseStream(response, exchange, stack)
        result = httpx2.Response(response.status, headers=headers, stream=stream)
        if exchange.error_status:
            async with stack:
                exchange.error_body = await result.aread()
        return result


class ResponseStream(httpx2.AsyncByteStream):
    def __init__(
        self, response: aiohttp.ClientResponse, exchange: McpExchange, stack: AsyncExitStack
    ) -> None:
        self._response = response
        self._exchange = exchange
        self._stack = stack

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        with _translate_errors(self._exchange):
            async for chunk in self._response.content.iter_any():
                size += len(chunk)
                await self._exchange.check_size(size)
                yield chunk

    async def aclose(self) -> None:
        await self._stack.aclose()


@contextmanager
def _translate_errors(exchange: McpExchange) -> Iterator[None]:
    """Raise the one error type for which the SDK fails a single request and stays connected."""
    try:
        yield
    except Exception as error:
        exchange.network_error = error
        raise httpx2.TransportError(type(error).__name__) from error
