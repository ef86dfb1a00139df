"""Parsing of the `Retry-After`, rate limit and quota headers of a response."""

import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz

from app.core.settings import DAY, HOUR

type Headers = Mapping[str, str]

MAX_API_PAUSE_S = 30
"""A pause up to this long delays all of an API's tools. A longer one blocks only one tool."""
MAX_RETRY_AFTER_S = HOUR
MAX_QUOTA_RESET_S = 32 * DAY
QUOTA_HEADER_PREFIXES = ("x-ratelimit-requests", "x-ratelimit-rapid-free-plans-hard-limit")
NUMBER = re.compile(r"-?[0-9]{1,15}(\.[0-9]+)?")


def get_retry_after_s(headers: Headers) -> float | None:
    """Return the delay from `Retry-After`, or else until an exhausted rate limit window resets."""
    wait_s = _parse_delay_s(headers.get("retry-after"), headers)
    return get_window_reset_s(headers) if wait_s is None else min(wait_s, MAX_RETRY_AFTER_S)


def get_window_reset_s(headers: Headers) -> float | None:
    if not _is_exhausted(headers, "x-ratelimit"):
        return None
    wait_s = _parse_delay_s(headers.get("x-ratelimit-reset"), headers)
    return wait_s and min(wait_s, MAX_RETRY_AFTER_S)


def is_quota_exhausted(headers: Headers) -> bool:
    return any(_is_exhausted(headers, prefix) for prefix in QUOTA_HEADER_PREFIXES)


def get_quota_reset_s(headers: Headers) -> float | None:
    prefixes = [prefix for prefix in QUOTA_HEADER_PREFIXES if _is_exhausted(headers, prefix)]
    names = [f"{prefix}-reset" for prefix in prefixes or QUOTA_HEADER_PREFIXES[:1]]
    names.append("retry-after")
    wait_s = max(_parse_delay_s(headers.get(name), headers) or 0 for name in names)
    return min(wait_s, MAX_QUOTA_RESET_S) or None


def _is_exhausted(headers: Headers, prefix: str) -> bool:
    remaining = _parse_number(headers.get(f"{prefix}-remaining"))
    return remaining is not None and remaining <= 0


def _parse_delay_s(text: str | None, headers: Headers) -> float | None:
    """Parse `text` as a delay in seconds, a Unix time in seconds or ms, or an HTTP date."""
    number = _parse_number(text)
    if number is None:
        return _parse_date_delay_s(text, headers)
    if number > 1e9:
        number = (number / 1000 if number > 1e12 else number) - time.time()
    return max(0, number)


def _parse_date_delay_s(text: str | None, headers: Headers) -> float | None:
    timestamp = _parse_http_date(text)
    if timestamp is None:
        return None
    # The server's clock may differ from ours, so its `Date` header is preferred.
    return max(0, timestamp - (_parse_http_date(headers.get("date")) or time.time()))


def _parse_http_date(text: str | None) -> float | None:
    try:
        parts = parsedate_tz(text)
        return mktime_tz(parts) if parts else None
    except ValueError, OverflowError:
        return None


def _parse_number(text: str | None) -> float | None:
    return float(text) if text and NUMBER.fullmatch(text) else None
