"""Lenient access to the members of a document that may be malformed."""

from typing import Any

from app.core.tool import JsonObject


def as_object(value: Any) -> JsonObject:
    """Return `value` if it is a JSON object, and an empty object otherwise."""
    return value if isinstance(value, dict) else {}
