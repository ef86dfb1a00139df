"""MCP exceptions. They are separate from `connection.py`, which imports the slow-loading SDK."""

from workers.tools.transports.errors import NotConnectedError
from workers.tools.transports.http.response import ResponseHead


class SessionExpiredError(NotConnectedError):
    """The server no longer has the session, so it did not run the tool."""


class McpHttpError(Exception):
    """The server returned an HTTP error status, which is classified like any API's."""

    def __init__(self, head: ResponseHead, body: bytes) -> None:
        super().__init__(f"HTTP {head.status}")
        self.head = head
        self.body = body
