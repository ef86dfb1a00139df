"""Selection of the transport for a tool. A new transport is registered in `__aenter__`."""

from contextlib import AsyncExitStack, closing
from typing import Self

from app.catalog.catalog import Catalog
from app.core.http_client import HttpClient
from app.core.settings import Settings
from app.core.tool import HttpEndpoint, Tool
from workers.tools.transports.base import Transport
from workers.tools.transports.calculator import CalculatorTransport
from workers.tools.transports.documents import DocumentTransport
from workers.tools.transports.http.transport import HttpTransport
from workers.tools.transports.mcp.transport import McpTransport
from workers.tools.transports.parse_queue import ParseQueue
from workers.tools.transports.toolbench import ToolBenchTransport


class TransportRouter(AsyncExitStack):
    def __init__(self, catalog: Catalog, settings: Settings) -> None:
        super().__init__()
        self._catalog = catalog
        self._settings = settings

    async def __aenter__(self) -> Self:
        catalog, settings = self._catalog, self._settings
        http_client = await self.enter_async_context(HttpClient())
        parse_queue = self.enter_context(closing(ParseQueue()))
        self._transports: dict[str, Transport] = {
            "http": HttpTransport(catalog, http_client, parse_queue),
            "toolbench": ToolBenchTransport(catalog, http_client, parse_queue, settings),
            "mcp": McpTransport(catalog, http_client, parse_queue),
            "documents": DocumentTransport(settings),
            "calculator": CalculatorTransport(),
        }
        for transport in self._transports.values():
            self.push_async_callback(transport.close)
        return self

    def get_transport(self, tool: Tool) -> Transport:
        """Return the transport for `tool.endpoint.kind`, unless a ToolBench server proxies it."""
        endpoint = tool.endpoint
        is_toolbench_tool = isinstance(endpoint, HttpEndpoint) and endpoint.toolbench
        if is_toolbench_tool and self._settings.toolbench_url:
            return self._transports["toolbench"]
        return self._transports[endpoint.kind]
