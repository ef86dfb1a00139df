"""Renders the value of a program's `answer` as text."""

from typing import Any

from pydantic_core import to_jsonable_python

SIGNIFICANT_DIGITS = 12
"""Fewer than a float holds, so that 0.1 + 0.2 reads 0.3."""
MAX_INLINE_ITEM_CHARS = 40


def render_answer(value: Any) -> str:
    value = to_jsonable_python(value, fallback=str, bytes_mode="base64")
    if isinstance(value, bool):
        return "Yes" if value else "No"
    if isinstance(value, dict):
        return "\n".join(f"{key}: {_render_inline(item)}" for key, item in value.items()) or "None"
    if isinstance(value, list):
        items = list(map(_render_inline, value))
        if all(len(item) <= MAX_INLINE_ITEM_CHARS and "," not in item for item in items):
            return ", ".join(items) or "None"
        return "\n".join(f"- {item}" for item in items)
    return _render_inline(value).strip()


def _render_inline(value: Any, is_nested: bool = False) -> str:
    if isinstance(value, float):
        rounded = float(f"{value:.{SIGNIFICANT_DIGITS}g}") if abs(value) < 1e9 else value
        return str(rounded).removesuffix(".0")
    if isinstance(value, dict):
        text = ", ".join(f"{key}: {_render_inline(item, True)}" for key, item in value.items())
    elif isinstance(value, list):
        text = ", ".join(_render_inline(item, True) for item in value)
    else:
        return str(value)
    return f"({text})" if is_nested else text
