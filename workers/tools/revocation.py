"""Checks of a write against the current catalog.

A task keeps its tools as they were offered, possibly days ago. A write is sent only if its source
still defines the same request, and it carries the source's current credential.
"""

from contextlib import suppress
from typing import Any

from app.catalog.catalog import Catalog
from app.core.events import ToolCall
from app.core.tool import Tool
from workers.tools.transports.prepared_call import PreparedCall
from workers.tools.transports.router import TransportRouter
from workers.tools.validation import InvalidArgumentsError, validate_call


class WriteRevokedError(Exception):
    """The source no longer permits a write. The message gives the cause."""

    def __init__(self, source: str, change: str) -> None:
        super().__init__(f"Not sent: the source {source!r} {change} after this task started.")


class RevocationChecker:
    def __init__(self, catalog: Catalog, router: TransportRouter) -> None:
        self._catalog = catalog
        self._router = router

    async def is_current(self, tool: Tool) -> bool:
        source = (await self._catalog.get_snapshot()).sources.get(tool.source)
        return source is not None and source.revision == tool.revision

    async def refresh_write(self, write: PreparedCall, idempotency_key: str) -> PreparedCall:
        """Return `write` as its source defines it now, or raise `WriteRevokedError`."""
        tool = write.tool
        if await self.is_current(tool):
            return write
        current_tools = (await self._catalog.get_snapshot()).tools_by_source.get(tool.source)
        if current_tools is None:
            raise WriteRevokedError(tool.source, "was removed")
        call = ToolCall(tool=tool.name, arguments=write.arguments)
        for candidate in current_tools:
            if (candidate.api, candidate.operation) != (tool.api, tool.operation):
                continue
            current_tool = candidate.model_copy(update={"name": tool.name, "writes": True})
            with suppress(InvalidArgumentsError):
                arguments = validate_call(call, current_tool, skip_validation=False)
                transport = self._router.get_transport(current_tool)
                refreshed = await transport.prepare_call(current_tool, arguments, idempotency_key)
                if write.credential and not refreshed.credential:
                    raise WriteRevokedError(tool.source, "had its credential removed")
                if _describe_effect(refreshed) == _describe_effect(write):
                    return refreshed
        raise WriteRevokedError(tool.source, "was replaced by one that lacks this request")


def _describe_effect(write: PreparedCall) -> Any:
    """Return all that determines what `write` changes, which excludes the `Accept` header."""
    if write.request is None:
        return write.tool.endpoint, write.arguments
    return write.request.omit_header("accept")
