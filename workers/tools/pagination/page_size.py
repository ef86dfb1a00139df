"""The page size to request."""

import re

from app.core.json_schema import list_enum_values
from app.core.tool import Tool
from workers.tools.pagination.fields import parse_integer
from workers.tools.pagination.parameters import PagingParameter

ASSUMED_MAX_SIZE = 100
"""Requested where the source states no maximum. Most servers reduce a size that is too large."""
MAX_DETECTED_SIZE = 1000
"""A schema's maximum may only be that of its integer type, and a response has a size limit."""
FALLBACK_SIZE = 10
NUMBER = r"([1-9]\d{0,2}(?:,\d{3})+|[1-9]\d{0,8})\b"
STATED_MAXIMUM = re.compile(
    rf"(?:between|from|range:?) \[?[01] ?(?:and|to|-|\.\.|,) ?{NUMBER}"
    rf"|(?:\bmax(?:imum)?(?: (?:allowed|page|size|value|limit|is|of))*|up to|at most|exceed"
    rf"|(?:larger|greater|more) than|or equal to|capped at|<=)[\s:=`'\"(]*{NUMBER}"
)


def parse_maximum(text: str) -> int | None:
    """Return the upper bound that a description or an error message states."""
    match = STATED_MAXIMUM.search(text.lower())
    return int((match[1] or match[2]).replace(",", "")) if match else None


def get_max_size(tool: Tool, parameter: PagingParameter) -> int:
    if tool.pagination and tool.pagination.max_size:
        return tool.pagination.max_size
    exclusive = parse_integer(parameter.schema.get("exclusiveMaximum"))
    stated = (
        max(_list_choices(parameter), default=None)
        or parse_integer(parameter.schema.get("maximum"))
        or (exclusive and exclusive - 1)
        or parse_maximum(parameter.description)
    )
    default = parse_integer(parameter.schema.get("default")) or 0
    return max(min(stated or ASSUMED_MAX_SIZE, MAX_DETECTED_SIZE), default)


def round_up_size(parameter: PagingParameter, size: int) -> int:
    """Return the smallest size that is at least `size` and that the schema allows."""
    size = max(size, parse_integer(parameter.schema.get("minimum")) or 1)
    return min((choice for choice in _list_choices(parameter) if choice >= size), default=size)


def choose_smaller_size(parameter: PagingParameter, rejected_size: int, error: str) -> int | None:
    """Return the size to request after the API rejected one. None omits the parameter."""
    if (stated := parse_maximum(error)) and stated < rejected_size:
        return stated
    return (parse_integer(parameter.example) or FALLBACK_SIZE) if parameter.required else None


def _list_choices(parameter: PagingParameter) -> list[int]:
    return list(filter(None, map(parse_integer, list_enum_values(parameter.schema))))
