"""One connection to an MCP server. The SDK is slow to import, so this is loaded on first use."""

import asyncio
from collections.abc import Awaitable, Callable

from mcp import Client, MCPError, SessionNotFoundError
from mcp.shared.exceptions import ConnectionClosedError
from mcp.types import INVALID_PARAMS, METHOD_NOT_FOUND, CallToolResult
from pydantic import ValidationError

from app.catalog.readers.mcp import connect_client, describe_connection_error
from app.catalog.readers.mcp_transport import McpExchange
from app.core.credential import Credential
from app.core.http_client import CONNECT_ERRORS, HttpClient, OutboundPolicyError
from app.core.stdio_server import StdioServer
from app.core.tool import JsonObject
from workers.tools.transports.errors import (
    CallRejectedError,
    NotConnectedError,
    UnusableResponseError,
)
from workers.tools.transports.http.response import ResponseHead
from workers.tools.transports.mcp.errors import McpHttpError, SessionExpiredError

MAX_CONCURRENT_LARGE_RESPONSES = 2
REJECTION_CODES = (METHOD_NOT_FOUND, INVALID_PARAMS)


class McpConnection:
    """The SDK's client must be opened and closed by one task, so each connection has its own."""

    def __init__(
        self, server: str | StdioServer, credential: Credential | None, http_client: HttpClient
    ) -> None:
        self.is_stale = False
        """Whether later calls must use a new connection. Calls in flight may still succeed."""
        self.large_response_semaphore = asyncio.Semaphore(MAX_CONCURRENT_LARGE_RESPONSES)
        self._client: Client | None = None
        self._handshake = McpExchange()
        self._error_message = "the connection was closed"
        self._call_count = 0
        self._handshake_finished = asyncio.Event()
        self.task = asyncio.create_task(self._maintain_connection(server, credential, http_client))

    async def call_tool(
        self,
        name: str,
        arguments: JsonObject,
        *,
        write: bool,
        check_size: Callable[[int], Awaitable[None]],
    ) -> CallToolResult:
        self._call_count += 1
        try:
            await self._handshake_finished.wait()
            if self._client is None:
                raise self._build_handshake_error()
            exchange = McpExchange(write, check_size)
            try:
                with exchange.record_requests():
                    return await self._client.call_tool(name, arguments)
            except Exception as error:
                raise self._translate_error(error, exchange) from None
        finally:
            self._call_count -= 1
            if not self._call_count and (self.is_stale or not self._handshake_finished.is_set()):
                self.close()

    def close(self) -> None:
        self.is_stale = True
        if not self.task.cancelling():
            self.task.cancel()

    async def _maintain_connection(
        self, server: str | StdioServer, credential: Credential | None, http_client: HttpClient
    ) -> None:
        try:
            with self._handshake.record_requests():
                async with connect_client(server, credential, http_client) as self._client:
                    self._handshake_finished.set()
                    await asyncio.Future()
        except Exception as error:
            self._error_message = describe_connection_error(
                error, self._handshake, server, credential
            )
        finally:
            self._client, self.is_stale = None, True
            self._handshake_finished.set()

    def _build_handshake_error(self) -> Exception:
        if isinstance(self._handshake.network_error, OutboundPolicyError):
            return self._handshake.network_error
        # Any other status, such as a 500, must not suggest that a write was sent.
        if self._handshake.error_status in (401, 403, 429):
            return _build_http_error(self._handshake)
        return NotConnectedError(f"cannot connect to the MCP server: {self._error_message}")

    def _translate_error(self, error: Exception, exchange: McpExchange) -> Exception:
        """Return the error that tells whether the tool ran, and mark a broken connection stale."""
        if isinstance(
            exchange.network_error, (*CONNECT_ERRORS, OutboundPolicyError, UnusableResponseError)
        ):
            return exchange.network_error
        if isinstance(error, SessionNotFoundError):
            self.is_stale = True
            return SessionExpiredError("the MCP server no longer has the session")
        is_rejection = isinstance(error, MCPError) and error.code in REJECTION_CODES
        if is_rejection and exchange.error_status in (None, 400, 404):
            return CallRejectedError(str(error))
        if exchange.error_status:
            # Many servers return 400 for a session that they have lost.
            self.is_stale |= exchange.error_status == 400
            return _build_http_error(exchange)
        if isinstance(error, ValidationError):
            return UnusableResponseError("the MCP server's response is not a valid tool result")
        if isinstance(error, MCPError) and not isinstance(error, ConnectionClosedError):
            return UnusableResponseError(f"MCP error {error.code}: {error}")
        self.is_stale = True
        return ConnectionError(f"the MCP server failed: {exchange.network_error or error}")


def _build_http_error(exchange: McpExchange) -> McpHttpError:
    assert exchange.response
    head = ResponseHead(exchange.response.status, exchange.response.headers)
    return McpHttpError(head, exchange.error_body)
