"""References such as `y3.items[0].lat`: a placeholder followed by an optional field path."""

import re
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

from pydantic_core import to_json

from app.core.truncation import is_truncated
from workers import calculator
from workers.solvers.base import NoAnswerError

PLACEHOLDER_PATTERN = r"y\d{1,4}"
_PATH_SEGMENT = r"""\.(\w+)|\[(-?\d{1,9})\]|\[["']([^"'\]]*)["']\]"""
REFERENCE = re.compile(
    rf"(?<![A-Za-z_])(?P<name>{PLACEHOLDER_PATTERN})(?!\w)(?P<path>(?:{_PATH_SEGMENT})*)"
)
BRACED_REFERENCE = re.compile(rf"\{{{REFERENCE.pattern}\}}")

_NUMERIC_STRING = re.compile(r"-?[$€£]?(\d{1,3}(,\d{3})+|\d+)(\.\d+)?%?")

type ReferenceValues = Mapping[str, Any]
"""Maps the text of each reference in a step to its value."""
type Reference = re.Match[str]


class PlaceholderError(NoAnswerError):
    """A placeholder or reference cannot be resolved to a value."""


def find_placeholders(text: str) -> set[str]:
    return {reference["name"] for reference in REFERENCE.finditer(text)}


def resolve_path(reference: Reference, value: Any) -> Any:
    """Follow the field path of `reference` into `value`, the value of its placeholder."""
    location = reference["name"]
    for segment in re.finditer(_PATH_SEGMENT, reference["path"]):
        value = _get_child(value, segment[1] or segment[2] or segment[3] or "", location)
        location += segment[0]
    return value


def list_path_keys(reference: Reference) -> list[str]:
    segments = re.finditer(_PATH_SEGMENT, reference["path"])
    return [segment[1] or segment[2] or segment[3] or "" for segment in segments]


def to_json_value(value: Any) -> Any:
    return calculator.to_json_number(value) if isinstance(value, Fraction) else value


def format_value(value: Any) -> str:
    if isinstance(value, Fraction):
        return calculator.format_number(value)
    return value if isinstance(value, str) else to_json(value).decode()


def substitute_numbers(expression: str, values: ReferenceValues) -> str:
    """Replace each reference in `values` with its number. The others remain as unknowns."""

    def format_operand(reference: Reference) -> str:
        if reference[0] not in values:
            return reference[0]
        value = values[reference[0]]
        is_number = type(value) in (int, float, Fraction)
        if is_number or _NUMERIC_STRING.fullmatch(format_value(value).strip()):
            return f"({value})".replace(",", "")
        raise PlaceholderError(f"{reference[0]} is not a number: {format_value(value)[:80]}")

    return REFERENCE.sub(format_operand, expression)


def _get_child(value: Any, key: str, location: str) -> Any:
    """Return the field or item `key` of `value`. `location` names `value` in error messages."""
    if isinstance(value, dict):
        if key in value:
            return value[key]
        field_names = ", ".join([*value][:20]) or "none"
        raise PlaceholderError(f"{location} has no field {key}; it has {field_names}")
    if not isinstance(value, list):
        raise PlaceholderError(f"{location} is {format_value(value)[:80]}, which has no {key}")
    index = int(key) if re.fullmatch(r"-?\d{1,9}", key) else None
    if index is not None and 0 <= index < len(value):
        return value[index]
    if value and isinstance(value[-1], str) and is_truncated(value[-1]):
        raise PlaceholderError(f"{location} was too long to keep whole")
    if key == "length":
        return len(value)
    if index is None and len(value) == 1:
        return _get_child(value[0], key, f"{location}[0]")
    if index is not None and -len(value) <= index < 0:
        return value[index]
    raise PlaceholderError(f"{location} is a list of {len(value)} items, which has no {key}")
