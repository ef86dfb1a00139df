"""The exceptions by which a transport reports a failed attempt."""

import aiohttp

from app.core.http_client import OutboundPolicyError


class CallRejectedError(Exception):
    """The tool rejected the call, and a retry would be rejected too."""


class NotConnectedError(ConnectionError):
    """The call was not sent."""


class UnusableResponseError(Exception):
    """A response arrived but is malformed or exceeds a limit, which a retry would not change."""

    def __init__(self, reason: str, status: int | None = None) -> None:
        super().__init__(reason)
        self.status = status


TRANSPORT_ERRORS = (
    CallRejectedError,
    UnusableResponseError,
    OutboundPolicyError,
    aiohttp.ClientError,
    OSError,  # Includes `TimeoutError` and `NotConnectedError`.
)
