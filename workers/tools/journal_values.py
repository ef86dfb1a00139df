"""Normalization of result values, so that they fit in a journal event and round-trip unchanged."""

from dataclasses import replace
from typing import Any

from pydantic_core import from_json, to_json

from app.core.truncation import is_truncated, truncate_json
from app.storage.values import CompressedValue
from workers.tools.attempt import AttemptResult

MAX_JOURNAL_VALUE_CHARS = 64 * 1024
MAX_DEPTH = 64
"""Deeper data is kept as text, since it could not be read back from the journal."""


def replace_surrogates(text: str) -> str:
    """Replace lone surrogates, which a header can contain but JSON cannot encode."""
    return text.encode(errors="replace").decode()


def normalize_for_journal(value: Any) -> Any:
    """Return `value` truncated, without NaN or infinity, and as text if it exceeds `MAX_DEPTH`."""
    value = truncate_json(value, MAX_JOURNAL_VALUE_CHARS)
    text = to_json(value)
    if b"NaN" in text or b"Infinity" in text:
        value = from_json(to_json(value, inf_nan_mode="null"))
    if text.count(b"[") + text.count(b"{") > MAX_DEPTH and _is_too_deep(value):
        return truncate_json(text.decode(), MAX_JOURNAL_VALUE_CHARS)
    return value


def truncate_for_journal(attempt: AttemptResult) -> AttemptResult:
    """Fit the redacted `attempt.value` in an event, and set `full_value` if that truncates it."""
    value = normalize_for_journal(attempt.value)
    if value is attempt.value:
        return attempt
    full_value = CompressedValue.from_value(attempt.value) if is_truncated(value) else None
    return replace(attempt, value=value, full_value=full_value)


def _is_too_deep(value: Any) -> bool:
    level: list[Any] = [[value]]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
        if not level:
            return False
    return True
