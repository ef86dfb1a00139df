"""Classification of a response as a success, or as a failure of the call, the tool or the API.

An ambiguous response gets the narrowest class: success before failure, and call before tool.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pydantic_core import to_json

from app.core.tool import JsonObject, Tool
from app.core.truncation import truncate_json
from workers.tools.attempt import AttemptKind, AttemptResult
from workers.tools.error_rules import ERROR_RULES, HOURLY_LIMIT_RULE, find_error_rule
from workers.tools.rate_limit_headers import (
    MAX_API_PAUSE_S,
    Headers,
    get_quota_reset_s,
    get_retry_after_s,
    is_quota_exhausted,
)

MAX_ERROR_CHARS = 400
THROTTLING_STATUSES = (400, 403, 420, 429)

SHORT_WINDOW_MESSAGE = re.compile(
    r"(exceeded the )?(rate limit|requests|quota) per (second|minute)", re.I
)
THROTTLED_MESSAGE = re.compile(
    r"too many requests|rate limit (exceeded|reached)|rate limited", re.I
)
SERVER_ERROR_MESSAGE = re.compile(
    r"\bapi (is unreachable|\(not working\))|request to the api has timed out|"
    r"an error in the gateway|internal server error|service (temporarily )?unavailable",
    re.I,
)
RECORD_LIMIT_MESSAGE = re.compile(
    r"\b(mailbox|inbox|recipient|storage|disk|card|customer)('s)? (\w+ )?(quota|limit)|"
    r"\b(for|to|on) this (?!(api|endpoint|route|method|resource|key|token|account|plan|ip)\b)"
    r"(?!(app|application|client|project|organization|minute|hour|day|month|period|window)\b)",
    re.I,
)
LEADING_WORDS = re.compile(r"((you|are|have|the|this|your) )*", re.IGNORECASE)

MESSAGE_FIELD = re.compile(r"messages?|msg|detail|info|err|errors?|error_?message")
METADATA_FIELD = re.compile(
    r"stat(us)?|(status|error)?_?code|type|success|ok|timestamp|(request|response)_?id|generated_in"
)
NO_ERROR_VALUES = frozenset({"", "0", "none", "null", "false", "ok", "no", "no error", "success"})


def classify_response(
    tool: Tool, arguments: JsonObject, status: int, headers: Headers, value: Any
) -> AttemptResult:
    """Classify a response whose decoded and redacted body is `value`."""
    if status < 300 and not _is_error_body(value):
        return AttemptResult("ok", value=value, status=status, headers=headers)
    return classify_failure(tool, arguments, status, headers, value)


def classify_failure(
    tool: Tool, arguments: JsonObject, status: int, headers: Headers, value: Any
) -> AttemptResult:
    """Classify a failed response by its status, then by its headers and error message."""
    text = value if isinstance(value, str) else "" if value is None else to_json(value).decode()
    message = truncate_json(text, MAX_ERROR_CHARS)
    error = message if status < 300 else f"HTTP {status}: {message}".removesuffix(": ")
    attempt = AttemptResult(
        _classify_status(status),
        error,
        status=status,
        retry_after_s=get_retry_after_s(headers),
        headers=headers,
    )
    if status >= 500:
        return attempt  # A 5xx message may quote an upstream error, so its text is ignored.

    def message_matches(pattern: re.Pattern[str]) -> bool:
        """Ignore a match that may only echo the arguments."""
        return bool(pattern.search(message)) and not pattern.search(to_json(arguments).decode())

    may_be_throttled = status < 300 or status in THROTTLING_STATUSES
    if may_be_throttled and message_matches(SHORT_WINDOW_MESSAGE):
        return replace(attempt, kind="throttled", retry_after_s=attempt.retry_after_s or 1)
    if status == 429 and is_quota_exhausted(headers) and not tool.policy.past_quota:
        return replace(attempt, kind="quota", dead="api", retry_after_s=get_quota_reset_s(headers))
    if rule := find_error_rule(tool, arguments, status, value):
        # The quota headers give the monthly reset, which is too late for an hourly limit.
        wait_s = attempt.retry_after_s if rule is HOURLY_LIMIT_RULE else get_quota_reset_s(headers)
        return replace(attempt, kind=rule.kind, dead=rule.scope, retry_after_s=wait_s)
    if (attempt.retry_after_s or 0) > MAX_API_PAUSE_S and message_matches(RECORD_LIMIT_MESSAGE):
        return replace(attempt, kind="rejected")  # A pause would block the tool's other records.
    if may_be_throttled and message_matches(THROTTLED_MESSAGE):
        return replace(attempt, kind="throttled")
    if status < 300 and message_matches(SERVER_ERROR_MESSAGE):
        return replace(attempt, kind="fault")
    return attempt


def _classify_status(status: int) -> AttemptKind:
    if status == 429:
        return "throttled"
    return "fault" if status == 408 or (status >= 500 and status != 501) else "rejected"


def _is_error_body(value: Any) -> bool:
    """Return whether the 2xx body `value` reports an error and contains no data."""
    if not has_no_data(value):
        return False
    for name, field in _iterate_fields(value):
        if name in ("success", "ok") and field is False:
            return True
        if name in ("status", "stat") and str(field).lower() in ("error", "fail"):
            return len(value) > 1
        if name in ("error", "err") or (name == "errors" and "data" in value):
            if field is True or (
                field and not isinstance(field, int | float) and _is_error_text(field)
            ):
                return True
        elif MESSAGE_FIELD.fullmatch(name) and isinstance(field, str) and _starts_with_error(field):
            return True
    return False


def has_no_data(value: Any) -> bool:
    """Return whether `value` is an object with only message, metadata and empty fields."""
    return isinstance(value, dict) and all(
        MESSAGE_FIELD.fullmatch(name)
        or METADATA_FIELD.fullmatch(name)
        or field in (None, "", [], {})
        for name, field in _iterate_fields(value)
    )


def _iterate_fields(value: JsonObject) -> Iterator[tuple[str, Any]]:
    for name, field in value.items():
        if name == "meta" and isinstance(field, dict):
            yield from _iterate_fields(field)
        else:
            yield name.lower(), field


def _is_error_text(field: Any) -> bool:
    return str(field).lower() not in NO_ERROR_VALUES


def _starts_with_error(text: str) -> bool:
    leading_words = LEADING_WORDS.match(text)
    start = leading_words.end() if leading_words else 0
    is_transient = any(
        pattern.match(text, start)
        for pattern in (SHORT_WINDOW_MESSAGE, THROTTLED_MESSAGE, SERVER_ERROR_MESSAGE)
    )
    return is_transient or any(rule.pattern.match(text) for rule in ERROR_RULES)
