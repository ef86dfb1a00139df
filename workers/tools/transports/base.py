"""The interface between the executor and one type of endpoint."""

from abc import ABC, abstractmethod
from typing import ClassVar

from app.core.credential import Credential
from app.core.tool import JsonObject, Tool
from workers.tools.attempt import AttemptResult
from workers.tools.transports.errors import TRANSPORT_ERRORS
from workers.tools.transports.prepared_call import PreparedCall
from workers.tools.transports.results import classify_exception


class Transport(ABC):
    """A subclass sets `is_remote` and implements `send_call`. The other methods have defaults."""

    is_remote: ClassVar[bool]
    """Whether calls leave the worker. Only those get admission control and retries."""

    @abstractmethod
    async def send_call(self, call: PreparedCall) -> AttemptResult:
        """Send `call` once within its policy's `timeout_s`. May raise `TRANSPORT_ERRORS`."""

    async def attempt_call(self, call: PreparedCall) -> AttemptResult:
        """Run `send_call`, and convert any of `TRANSPORT_ERRORS` to a result."""
        try:
            return await self.send_call(call)
        except TRANSPORT_ERRORS as error:
            return classify_exception(call, error)

    async def prepare_call(
        self, tool: Tool, arguments: JsonObject, idempotency_key: str | None = None
    ) -> PreparedCall:
        """Return the call that all attempts will send, or raise `InvalidArgumentsError`."""
        return PreparedCall(tool, arguments, await self.get_credential(tool))

    async def get_credential(self, tool: Tool) -> Credential | None:
        return None

    async def close(self) -> None:  # noqa: B027
        """Close the connections that this transport owns."""
