"""Conversion of an HTTP response to an attempt result: decode, redact, classify and truncate."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

from multidict import MultiMapping

from app.core.http_client import REDIRECT_STATUSES
from app.core.tool import HttpEndpoint, JsonObject, Tool
from app.core.truncation import truncate_json
from workers.tools.attempt import AttemptResult
from workers.tools.classification import classify_response
from workers.tools.journal_values import replace_surrogates, truncate_for_journal
from workers.tools.pagination.headers import select_header_names
from workers.tools.pagination.page_info import build_page_info
from workers.tools.rate_limit_headers import Headers
from workers.tools.transports.http.decoding import decode_body
from workers.tools.transports.prepared_call import PreparedCall
from workers.tools.transports.results import build_success_result

MAX_HEADER_CHARS = 4096
EXCLUDED_HEADERS = frozenset({"set-cookie", "content-type", "content-length", "content-encoding"})
"""Omitted even if declared: a cookie is a credential, and the others describe the transfer."""
MISSING_CREDENTIAL_HINT = (
    "no credential was sent: set the source's auth, or TOOLSOLVE_RAPIDAPI_KEY for RapidAPI"
)

type Classifier = Callable[[Tool, JsonObject, int, Headers, Any], AttemptResult]


@dataclass(frozen=True)
class ResponseHead:
    status: int
    headers: MultiMapping[str]

    def select_headers(self, names: Collection[str]) -> dict[str, str]:
        """Return the headers among `names` that are present, spelled as in `names`."""
        return {
            name: replace_surrogates(", ".join(self.headers.getall(name)))
            for name in names
            if name in self.headers and name.lower() not in EXCLUDED_HEADERS
        }


def parse_response(
    call: PreparedCall, head: ResponseHead, body: bytes, classify: Classifier = classify_response
) -> AttemptResult:
    """Return the result of `call`. CPU time grows with `body`, so a large one needs a thread."""
    tool = call.tool
    if tool.writes and head.status in REDIRECT_STATUSES:
        return _classify_redirected_write(call, head)
    endpoint = tool.endpoint if isinstance(tool.endpoint, HttpEndpoint) else None
    declared_types = endpoint.response_media_types if endpoint and head.status < 300 else ()
    content_type = replace_surrogates(head.headers.get("content-type", ""))
    value = call.redact_secrets(decode_body(body, content_type, declared_types))
    attempt = classify(tool, call.arguments, head.status, head.headers, value)
    if attempt.kind == "credential" and not (call.credential and call.credential.fingerprint):
        return replace(attempt, error=f"{attempt.error} ({MISSING_CREDENTIAL_HINT})")
    if attempt.kind == "ok" and endpoint:
        attempt = _add_page_info(call, attempt, head)
        attempt = _add_headers(call, attempt, head, endpoint.response_headers)
    return truncate_for_journal(attempt)


def _add_page_info(call: PreparedCall, attempt: AttemptResult, head: ResponseHead) -> AttemptResult:
    headers = call.redact_secrets(head.select_headers(select_header_names(call.tool, head.headers)))
    return replace(attempt, page=build_page_info(call.tool, call.arguments, attempt.value, headers))


def _add_headers(
    call: PreparedCall, attempt: AttemptResult, head: ResponseHead, names: tuple[str, ...]
) -> AttemptResult:
    """Add the headers in `names` as `response_headers`, or as `value` if there is no body."""
    if head.status in (201, 202) and "location" not in map(str.lower, names):
        names = (*names, "Location")  # HTTP itself defines it for these statuses.
    if not (headers := head.select_headers(names)):
        return attempt
    headers = truncate_json(call.redact_secrets(headers), MAX_HEADER_CHARS)
    if attempt.value is None:
        return replace(attempt, value=headers)
    return replace(attempt, response_headers=headers)


def _classify_redirected_write(call: PreparedCall, head: ResponseHead) -> AttemptResult:
    """Classify by status: 303 is applied, 307 and 308 are not, and 301 and 302 may be either."""
    status = head.status
    if status == 303:
        location = replace_surrogates(head.headers.get("location", ""))
        return replace(build_success_result(call, {"location": location}), status=status)
    error = f"HTTP {status}: redirects are not followed for a write"
    return AttemptResult("rejected" if status > 303 else "unknown", error, status=status)
