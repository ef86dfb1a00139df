"""Sending a tool call as an HTTP request, with limits on the response's size and duration."""

import asyncio
from contextlib import closing
from dataclasses import replace

from yarl import URL

from app.catalog.catalog import Catalog
from app.core.credential import Credential
from app.core.http_client import HttpClient, OutboundRequest
from app.core.tool import HttpEndpoint, JsonObject, Tool
from workers.tools.attempt import AttemptResult
from workers.tools.pagination.next_url import split_next_url
from workers.tools.transports.base import Transport
from workers.tools.transports.errors import UnusableResponseError
from workers.tools.transports.http.request import HttpRequest, build_request
from workers.tools.transports.http.response import ResponseHead, parse_response
from workers.tools.transports.parse_queue import ParseQueue, ResponseBuffer, check_response_size
from workers.tools.transports.prepared_call import PreparedCall


class HttpTransport(Transport):
    is_remote = True

    def __init__(self, catalog: Catalog, http_client: HttpClient, parse_queue: ParseQueue) -> None:
        self._catalog = catalog
        self._http_client = http_client
        self._parse_queue = parse_queue

    async def get_credential(self, tool: Tool) -> Credential | None:
        return await self._catalog.get_credential(tool)

    async def prepare_call(
        self, tool: Tool, arguments: JsonObject, idempotency_key: str | None = None
    ) -> PreparedCall:
        assert isinstance(tool.endpoint, HttpEndpoint)
        request = self._build_request(tool.endpoint, arguments)
        if idempotency_key:
            headers = request.omit_header("idempotency-key").headers
            headers["Idempotency-Key"] = f'"{idempotency_key}"'
            request = replace(request, headers=headers)
        return PreparedCall(tool, arguments, await self.get_credential(tool), request)

    async def send_call(self, call: PreparedCall) -> AttemptResult:
        with closing(self._parse_queue.create_buffer()) as body:
            head = await self._send_request(call, body)
            return await self._parse_queue.run_parser(
                lambda: self._parse_response(call, head, body.read()), body.size, call.tool.source
            )

    def _build_request(self, endpoint: HttpEndpoint, arguments: JsonObject) -> HttpRequest:
        arguments, next_url = split_next_url(arguments)
        request = build_request(endpoint, arguments)
        return request if next_url is None else _build_next_request(request, next_url)

    def _parse_response(self, call: PreparedCall, head: ResponseHead, body: bytes) -> AttemptResult:
        return parse_response(call, head, body)

    async def _send_request(self, call: PreparedCall, body: ResponseBuffer) -> ResponseHead:
        """Send `call.request`, and download the response's content into `body`."""
        request, timeout_s = call.request, call.tool.policy.timeout_s
        assert request
        outbound_request = OutboundRequest(
            request.method, request.url, request.headers, request.body, call.credential
        )
        status = None
        try:
            async with (
                asyncio.timeout(timeout_s),
                self._http_client.send_request(
                    outbound_request, connect_timeout_s=timeout_s / 2, write=call.tool.writes
                ) as response,
            ):
                status = response.status
                async for chunk in response.content.iter_any():
                    check_response_size(body.size + len(chunk))
                    await body.append(chunk)
        except UnusableResponseError as error:
            error.status = status
            raise
        except TimeoutError:
            if not body.size:
                raise
            reason = f"the response did not complete within timeout_s={timeout_s:g}"
            raise UnusableResponseError(reason, status) from None
        return ResponseHead(status, response.headers)


def _build_next_request(first: HttpRequest, next_url: str) -> HttpRequest:
    """Return the request for `next_url`, which is on the origin of `first`."""
    url = first.url.join(URL(next_url)).with_fragment(None)
    if url.path == first.url.path:
        return replace(first, url=url)
    # A POST is known to be a read only at the tool's own path.
    return replace(first.omit_header("content-type"), method="GET", url=url, body=None)
