"""Sending a tool call to an MCP server, over one connection for each server and credential."""

import asyncio
from contextlib import closing
from importlib import import_module
from typing import TYPE_CHECKING

from pydantic_core import to_json

from app.catalog.catalog import Catalog
from app.core.credential import Credential
from app.core.http_client import HttpClient
from app.core.tool import McpEndpoint, Tool
from workers.tools.attempt import AttemptResult
from workers.tools.transports.base import Transport
from workers.tools.transports.errors import NotConnectedError, UnusableResponseError
from workers.tools.transports.http.response import parse_response
from workers.tools.transports.mcp.errors import McpHttpError, SessionExpiredError
from workers.tools.transports.mcp.results import parse_result
from workers.tools.transports.parse_queue import (
    MAX_IN_MEMORY_BYTES,
    ParseQueue,
    ResponseBuffer,
    check_response_size,
)
from workers.tools.transports.prepared_call import PreparedCall

if TYPE_CHECKING:
    from workers.tools.transports.mcp.connection import McpConnection


class McpTransport(Transport):
    is_remote = True

    def __init__(self, catalog: Catalog, http_client: HttpClient, parse_queue: ParseQueue) -> None:
        self._catalog = catalog
        self._http_client = http_client
        self._parse_queue = parse_queue
        self._pool: dict[tuple[str, str | None, str], McpConnection] = {}
        self._open_connections: set[McpConnection] = set()
        """Includes the stale connections that still have calls in flight."""

    async def get_credential(self, tool: Tool) -> Credential | None:
        return await self._catalog.get_credential(tool)

    async def send_call(self, call: PreparedCall) -> AttemptResult:
        if not self._pool:  # Importing the SDK would block the event loop.
            await asyncio.to_thread(import_module, "workers.tools.transports.mcp.connection")
        with closing(self._parse_queue.create_buffer()) as body:
            try:
                async with asyncio.timeout(call.tool.policy.timeout_s):
                    try:
                        await self._send_request(call, body)
                    except SessionExpiredError:
                        await self._send_request(call, body)
            except McpHttpError as error:
                return await asyncio.to_thread(parse_response, call, error.head, error.body)
            return await self._parse_queue.run_parser(
                lambda: parse_result(call, body.read()), body.size, call.tool.source
            )

    async def close(self) -> None:
        for connection in self._open_connections:
            connection.close()
        tasks = [connection.task for connection in self._open_connections]
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _send_request(self, call: PreparedCall, body: ResponseBuffer) -> None:
        """Write the result to `body` as JSON, so that it uses no memory until it is parsed."""
        tool = call.tool
        assert isinstance(tool.endpoint, McpEndpoint)
        connection = self._get_connection(tool.source, tool.endpoint.url, call.credential)
        with closing(LargeResponseSlot(connection.large_response_semaphore)) as slot:
            result = await connection.call_tool(
                tool.endpoint.operation,
                call.arguments,
                write=tool.writes,
                check_size=slot.check_size,
            )
            await body.append(to_json(result, by_alias=True, exclude_none=True))

    def _get_connection(
        self, source: str, url: str | None, credential: Credential | None
    ) -> McpConnection:
        from workers.tools.transports.mcp.connection import McpConnection

        key = source, url, credential.fingerprint if credential else ""
        if key in self._pool and not self._pool[key].is_stale:
            return self._pool[key]
        server = url or self._catalog.stdio_servers.get(source)
        if server is None:
            raise NotConnectedError(
                f"this worker's TOOLSOLVE_CONFIG has no command for the source {source!r}"
            )
        connection = self._pool[key] = McpConnection(server, credential, self._http_client)
        self._open_connections.add(connection)
        connection.task.add_done_callback(lambda _: self._open_connections.discard(connection))
        return connection


class LargeResponseSlot:
    """Acquires `semaphore` for one call, once its response exceeds `MAX_IN_MEMORY_BYTES`.

    The SDK reads a response into memory, so a large one stays on the socket until it has a slot.
    """

    def __init__(self, semaphore: asyncio.Semaphore) -> None:
        self._semaphore = semaphore
        self._is_acquired = False
        self._is_closed = False

    async def check_size(self, size: int) -> None:
        check_response_size(size)
        if size > MAX_IN_MEMORY_BYTES and not self._is_acquired:
            self._is_acquired = await self._semaphore.acquire()
        if self._is_closed:
            self.close()
            raise UnusableResponseError("the call ended before its response was read")

    def close(self) -> None:
        if self._is_acquired:
            self._semaphore.release()
        self._is_acquired, self._is_closed = False, True
