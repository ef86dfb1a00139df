"""A real MCP server, built with the official SDK. Run as a script, it speaks over stdio."""

import os

from mcp.server import MCPServer
from mcp.types import ToolAnnotations
from pydantic import BaseModel

READ_ONLY = ToolAnnotations(read_only_hint=True)


class Point(BaseModel):
    x: int
    y: int


def build_server():
    server = MCPServer("plane", log_level="CRITICAL")

    @server.tool(annotations=READ_ONLY)
    def mirror(point: Point) -> Point:
        """Reflects a point in the diagonal."""
        return Point(x=point.y, y=point.x)

    @server.tool(annotations=READ_ONLY, structured_output=False)
    def greeting() -> str:
        return os.environ.get("GREETING", "")

    @server.tool()
    def crash() -> str:
        os._exit(1)

    return server


if __name__ == "__main__":
    build_server().run()
