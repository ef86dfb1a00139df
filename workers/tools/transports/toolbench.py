"""Sending a tool call through a ToolBench or StableToolBench server."""

import ast
import json
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from typing import Any

from pydantic_core import from_json, to_json
from yarl import URL

from app.catalog.catalog import Catalog
from app.core.credential import Credential
from app.core.http_client import HttpClient
from app.core.settings import Settings
from app.core.tool import HttpEndpoint, JsonObject, Tool
from app.credentials.secret_detection import list_secret_encodings
from workers.tools.attempt import AttemptResult
from workers.tools.classification import classify_failure, classify_response, has_no_data
from workers.tools.rate_limit_headers import Headers
from workers.tools.transports.http.request import HttpRequest
from workers.tools.transports.http.response import ResponseHead, parse_response
from workers.tools.transports.http.transport import HttpTransport
from workers.tools.transports.parse_queue import ParseQueue
from workers.tools.transports.prepared_call import PreparedCall

MAX_REPR_CHARS = 16 * 1024
RESULT_BY_LABEL = {
    "Unsubscribed error": AttemptResult("subscription", dead="api"),
    "Too many requests error": AttemptResult("throttled"),
    "Rate limit": AttemptResult("throttled"),
    "API not working error": AttemptResult("fault"),
    "Gateway error": AttemptResult("fault"),
    "Timeout error": AttemptResult("fault"),
}


class ToolBenchTransport(HttpTransport):
    """Posts every call to `TOOLSOLVE_TOOLBENCH_URL`, which forwards it to the real API."""

    def __init__(
        self, catalog: Catalog, http_client: HttpClient, parse_queue: ParseQueue, settings: Settings
    ) -> None:
        super().__init__(catalog, http_client, parse_queue)
        self._url = URL(settings.toolbench_url or "")
        self._key = settings.toolbench_key.get_secret_value() if settings.toolbench_key else ""
        self._credential = Credential(
            headers={"toolbench_key": self._key},
            secrets=list_secret_encodings([self._key]),
            fingerprint=sha256(f"{self._url} {self._key}".encode()).hexdigest()[:16],
        )

    async def get_credential(self, tool: Tool) -> Credential:
        return self._credential

    def _build_request(self, endpoint: HttpEndpoint, arguments: JsonObject) -> HttpRequest:
        assert endpoint.toolbench
        category, tool_name, api_name = endpoint.toolbench
        body = {
            "category": category,
            "tool_name": tool_name,
            "api_name": api_name,
            "tool_input": json.dumps(arguments),  # The server's cache key depends on their order.
            "strip": "truncate",
            "toolbench_key": self._key,
        }
        return HttpRequest("POST", self._url, {"Content-Type": "application/json"}, to_json(body))

    def _parse_response(self, call: PreparedCall, head: ResponseHead, body: bytes) -> AttemptResult:
        return parse_response(call, head, body, classify_envelope)


def classify_envelope(
    tool: Tool, arguments: JsonObject, status: int, headers: Headers, envelope: Any
) -> AttemptResult:
    """Classify the `{"error", "response"}` envelope. An error status is the server's failure."""
    if status in (404, 405):
        error = f"TOOLSOLVE_TOOLBENCH_URL must end in /virtual or /rapidapi; got HTTP {status}"
        return AttemptResult("misconfigured", error, status=status)
    if status in (401, 403) or _is_service_key_rejected(envelope):
        error = "the ToolBench server rejected TOOLSOLVE_TOOLBENCH_KEY"
        return AttemptResult("misconfigured", error, status=status)
    if status >= 300:
        return classify_failure(tool, arguments, status, headers, envelope)
    if not isinstance(envelope, dict) or not {"error", "response"} & envelope.keys():
        error = "the ToolBench server's response has no 'error' or 'response' field"
        return AttemptResult("fault", error, status=status)
    label, value = str(envelope.get("error") or ""), _parse_payload(envelope.get("response"))
    if not label or _is_mislabeled(label, value):
        return classify_response(tool, arguments, status, headers, value)
    return _apply_label(label, classify_failure(tool, arguments, status, headers, value))


def _apply_label(label: str, attempt: AttemptResult) -> AttemptResult:
    """Let `label` reclassify only a plain rejection, as ToolBench derives it from the same text."""
    hint = next(
        (hint for prefix, hint in RESULT_BY_LABEL.items() if label.startswith(prefix)), None
    )
    if hint and attempt.kind == "rejected" and not (hint.dead and attempt.error):
        attempt = replace(attempt, kind=hint.kind, dead=hint.dead)
    return replace(attempt, error=f"{label[:200].strip()} {attempt.error}".strip())


def _is_service_key_rejected(envelope: Any) -> bool:
    """Tell the server's own rejection from a tool's response that contains "unauthorized"."""
    if not isinstance(envelope, dict) or envelope.get("error") != "Unauthorized error...":
        return False
    response = envelope.get("response") or ""
    return (
        isinstance(response, str)
        and response[:1] not in ("{", "[")
        and "unauthorized" not in response.lower()
    )


def _is_mislabeled(label: str, value: Any) -> bool:
    """Detect a success that has a `label` only because the server matches substrings."""
    if isinstance(value, str):
        return value.startswith(("{", "["))  # Data that the server truncated.
    if isinstance(value, dict) and value.get("success") is False:
        return False
    if has_no_data(value):
        return label == "Message error..." and "error" not in str([*value.values()]).lower()
    return bool(value)


def _parse_payload(response: Any) -> Any:
    """Parse a Python repr, which ToolBench sends, or JSON, which StableToolBench may send."""
    if not isinstance(response, str) or not response.startswith(("{", "[")):
        return response
    with suppress(ValueError):
        return from_json(response)
    try:
        literal = ast.literal_eval(response[:MAX_REPR_CHARS])
        return from_json(to_json(literal))
    except ValueError, SyntaxError, TypeError, MemoryError, RecursionError:
        return response
