"""Removal of secrets from text and JSON values."""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import Any

from pydantic_core import to_json

REDACTED = "[redacted]"
SHORT_WORD = re.compile(r"[A-Za-z]{1,7}|[0-9]{1,7}")


def redact(value: Any, secrets: Collection[str]) -> Any:
    """Replace each of `secrets` in the JSON value `value` with `REDACTED`."""
    if not secrets:
        return value
    candidates, pattern = _compile_patterns(tuple(secrets))
    return _replace_matches(value, pattern) if candidates.search(to_json(value).decode()) else value


@lru_cache(maxsize=1024)
def _compile_patterns(secrets: tuple[str, ...]) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Return a fast pattern that finds candidates in JSON text, and the exact one to replace."""
    encodings = {*secrets, *(secret.replace("/", r"\/") for secret in secrets)}
    encodings |= {to_json(encoding).decode()[1:-1] for encoding in encodings}
    longest_first = sorted(encodings, key=len, reverse=True)
    return (
        re.compile("|".join(map(re.escape, longest_first))),
        re.compile("|".join(map(_build_regex, longest_first))),
    )


def _build_regex(secret: str) -> str:
    """Match a short word or number only as a whole, so that "demo" spares "demolition"."""
    if not SHORT_WORD.fullmatch(secret):
        return re.escape(secret)
    return rf"(?:(?<![A-Za-z0-9])|(?<=%[0-9A-Fa-f]{{2}})|(?<=\\[nrt])){secret}(?![A-Za-z0-9])"


def _replace_matches(value: Any, pattern: re.Pattern[str]) -> Any:
    if isinstance(value, str):
        return pattern.sub(REDACTED, value)
    if isinstance(value, list):
        return [_replace_matches(item, pattern) for item in value]
    if isinstance(value, dict):
        return {
            _replace_matches(name, pattern): _replace_matches(field, pattern)
            for name, field in value.items()
        }
    return REDACTED if pattern.fullmatch(str(value)) else value
