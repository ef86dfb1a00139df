"""A tool call that is ready to be sent."""

from dataclasses import dataclass
from typing import Any

from app.core.credential import Credential
from app.core.redaction import redact
from app.core.tool import JsonObject, Tool
from app.storage.scope import ToolScope
from workers.tools.transports.http.request import HttpRequest


@dataclass(frozen=True)
class PreparedCall:
    tool: Tool
    arguments: JsonObject
    credential: Credential | None
    request: HttpRequest | None = None
    """The request without its credential, if the transport builds one."""

    @property
    def scope(self) -> ToolScope:
        return build_scope(self.tool, self.credential)

    def redact_secrets(self, value: Any) -> Any:
        """Return the JSON value `value` without the secrets of this call's credential."""
        return redact(value, self.credential.secrets if self.credential else ())

    def describe_request(self) -> JsonObject:
        """Return exactly what would be sent, redacted, for the user to approve."""
        description: JsonObject = {"tool": self.tool.name, "arguments": self.arguments}
        if request := self.request:
            description = {
                "method": request.method,
                "url": str(request.url),
                "headers": request.headers,
                "body": request.body.decode(errors="replace") if request.body else None,
            }
        return dict(self.redact_secrets(description))


def build_scope(tool: Tool, credential: Credential | None) -> ToolScope:
    return ToolScope(tool, credential.fingerprint if credential else "")
