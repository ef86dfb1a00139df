"""Construction of redacted attempt results, for all transports."""

from typing import Any

from pydantic_core import to_json

from app.core.http_client import CONNECT_ERRORS, OutboundPolicyError
from app.core.truncation import truncate_json
from workers.tools.attempt import AttemptResult
from workers.tools.classification import MAX_ERROR_CHARS
from workers.tools.journal_values import replace_surrogates, truncate_for_journal
from workers.tools.pagination.page_info import build_page_info
from workers.tools.transports.errors import (
    CallRejectedError,
    NotConnectedError,
    UnusableResponseError,
)
from workers.tools.transports.prepared_call import PreparedCall


def build_success_result(call: PreparedCall, value: Any) -> AttemptResult:
    """Redact and truncate `value`. CPU time grows with its size, so a large one needs a thread."""
    value = call.redact_secrets(value)
    page = build_page_info(call.tool, call.arguments, value, {})
    return truncate_for_journal(AttemptResult("ok", value=value, page=page))


def format_error(call: PreparedCall, error: Any) -> str:
    """Return the text or JSON value `error` as a redacted message within `MAX_ERROR_CHARS`."""
    text = error if isinstance(error, str) else to_json(error).decode()
    return str(truncate_json(call.redact_secrets(text), MAX_ERROR_CHARS))


def classify_exception(call: PreparedCall, error: Exception) -> AttemptResult:
    """Return the result of an attempt that raised one of `TRANSPORT_ERRORS`."""
    message = format_error(call, replace_surrogates(str(error)) or type(error).__name__)
    if isinstance(error, UnusableResponseError):
        return _classify_unusable_response(call, message, error.status)
    if isinstance(error, CallRejectedError | OutboundPolicyError):
        return AttemptResult("rejected", message)
    if isinstance(error, (*CONNECT_ERRORS, NotConnectedError)):
        return AttemptResult("unreachable", f"could not connect: {message}")
    if isinstance(error, TimeoutError):
        timeout_s = call.tool.policy.timeout_s
        return AttemptResult("fault", f"no response within timeout_s={timeout_s:g}")
    return AttemptResult("fault", f"the connection failed: {message}")


def _classify_unusable_response(
    call: PreparedCall, message: str, status: int | None
) -> AttemptResult:
    """Reject a read. A write was applied if `status` is 2xx, and is otherwise `unknown`."""
    if not call.tool.writes:
        return AttemptResult("rejected", message, status=status)
    if status and status < 300:
        return AttemptResult("ok", value=f"[accepted, but {message}]", status=status)
    return AttemptResult("unknown", message, status=status)
