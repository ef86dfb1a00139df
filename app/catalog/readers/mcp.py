"""MCP servers as sources. The SDK is slow to import, so this module is loaded on first use."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

import httpx2
import mcp
from mcp.client import Transport
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import INVALID_PARAMS

from app.catalog.errors import SourceError, SourceUnreachableError
from app.catalog.names import build_tool_name, standardize_name
from app.catalog.readers.effects import has_side_effects
from app.catalog.readers.inputs import build_input_constraints, build_input_schema
from app.catalog.readers.mcp_stderr import capture_stderr
from app.catalog.readers.mcp_transport import McpExchange, PolicyTransport
from app.catalog.readers.parse import MAX_DOCUMENT_BYTES
from app.catalog.readers.parsed_source import ParsedSource
from app.catalog.readers.schemas import SchemaSimplifier
from app.core.credential import Credential
from app.core.http_client import HttpClient
from app.core.redaction import redact
from app.core.stdio_server import StdioServer
from app.core.tool import McpEndpoint, Tool
from app.credentials.server_secrets import list_server_secrets

MAX_TOOLS = 10_000
MAX_ERROR_CHARS = 500


@asynccontextmanager
async def connect_client(
    server: str | StdioServer, credential: Credential | None, http: HttpClient
) -> AsyncIterator[mcp.Client]:
    async with AsyncExitStack() as stack:
        transport: Transport
        if isinstance(server, StdioServer):
            program, *arguments = server.command
            parameters = mcp.StdioServerParameters(
                command=program, args=arguments, env=server.env, cwd=server.working_directory
            )
            stderr = capture_stderr(program, _list_secrets(server, credential))
            transport = stdio_client(parameters, await stack.enter_async_context(stderr))
        else:
            http_client = httpx2.AsyncClient(transport=PolicyTransport(http, credential))
            transport = streamable_http_client(
                server,
                http_client=await stack.enter_async_context(http_client),
                max_sse_event_size=MAX_DOCUMENT_BYTES,
                keep_open_on_network_error=True,
            )
        # A result that does not match its `outputSchema` is still the result.
        yield await stack.enter_async_context(mcp.Client(transport, validate_tool_results=False))


def describe_connection_error(
    error: BaseException,
    exchange: McpExchange,
    server: str | StdioServer,
    credential: Credential | None,
) -> str:
    """Return the cause of a failed connection, redacted."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if exchange.error_status:
        message = f"HTTP {exchange.error_status}: {exchange.error_body.decode(errors='replace')}"
    elif "validation error" in str(error):
        message = "its reply is not MCP"
    else:
        error = exchange.network_error or error
        message = str(error) or type(error).__name__
    message = str(redact(message, _list_secrets(server, credential)))
    return message.removesuffix(": ")[:MAX_ERROR_CHARS]


def _list_secrets(server: str | StdioServer, credential: Credential | None) -> tuple[str, ...]:
    return (*list_server_secrets(server), *(credential.secrets if credential else ()))


async def list_tools(server: str | StdioServer, credential: Credential | None) -> list[mcp.Tool]:
    exchange = McpExchange()
    try:
        with exchange.record_requests():
            async with HttpClient() as http, connect_client(server, credential, http) as client:
                tools = await _list_all_pages(client)
    except Exception as error:
        program = f" {server.command[0]}" if isinstance(server, StdioServer) else ""
        cause = describe_connection_error(error, exchange, server, credential)
        raise SourceUnreachableError(f"the MCP server{program} failed: {cause}") from None
    if len(tools) > MAX_TOOLS:
        raise SourceError(f"the MCP server lists more than {MAX_TOOLS:,} tools")
    return tools


async def _list_all_pages(client: mcp.Client) -> list[mcp.Tool]:
    """Follow every cursor once. An empty one is valid, but some servers send it to mean the end."""
    tools: dict[str, mcp.Tool] = {}
    cursor: str | None = None
    requested_cursors: set[str | None] = set()
    while cursor not in requested_cursors and len(tools) <= MAX_TOOLS:
        requested_cursors.add(cursor)
        try:
            page = await client.list_tools(cursor=cursor)
        except mcp.MCPError as error:
            if cursor == "" and error.code == INVALID_PARAMS:
                break
            raise
        tools |= {tool.name: tool for tool in page.tools}
        cursor = page.next_cursor
    return list(tools.values())


def read_tools(mcp_tools: list[mcp.Tool], server: str | StdioServer, source: ParsedSource) -> None:
    url = source.base_url = server if isinstance(server, str) else None
    for mcp_tool in mcp_tools:
        with source.skip_on_error(mcp_tool.name):
            source.add_tool(convert_mcp_tool(mcp_tool, url, source.name), mcp_tool.name)


def convert_mcp_tool(mcp_tool: mcp.Tool, url: str | None, source: str) -> Tool:
    output_schema = mcp_tool.output_schema
    is_read_only = mcp_tool.annotations and mcp_tool.annotations.read_only_hint
    return Tool(
        name=build_tool_name(mcp_tool.name, standardize_name(source)),
        description=(mcp_tool.description or mcp_tool.title or "").strip(),
        parameters=build_input_schema(mcp_tool.input_schema),
        constraints=build_input_constraints(mcp_tool.input_schema),
        response=SchemaSimplifier(output_schema).build_shape(output_schema)
        if output_schema
        else None,
        writes=not is_read_only or has_side_effects(mcp_tool.name),
        source=source,
        operation=mcp_tool.name,
        api=standardize_name(source),
        endpoint=McpEndpoint(operation=mcp_tool.name, url=url),
    )
