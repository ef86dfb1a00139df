"""The command that starts a local MCP server."""

from pathlib import Path

from pydantic import BaseModel, Field


class StdioServer(BaseModel):
    """An MCP server run as a child process. Only the config file defines one; it is not stored."""

    command: list[str]
    env: dict[str, str] = Field(repr=False)
    working_directory: Path
