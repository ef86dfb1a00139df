"""The Redis keys under which a tool's failures, rate limit and cached responses are stored."""

from dataclasses import dataclass

from app.core.tool import Tool
from app.storage.client import build_key


@dataclass(frozen=True)
class ToolScope:
    """One tool under one credential.

    Keys include the source's revision and the credential's fingerprint, so a change to either
    resets the stored state.
    """

    tool: Tool
    fingerprint: str

    def build_key_for_api(self, prefix: str) -> str:
        """Build a key that all the tools of this tool's API share."""
        tool = self.tool
        return build_key(
            prefix, tool.source, tool.revision, self.fingerprint, tool.category, tool.api
        )

    def build_key_for_tool(self, prefix: str) -> str:
        return f"{self.build_key_for_api(prefix)}:{self.tool.name}"
