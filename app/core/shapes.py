"""The shape of a value: its field names and types, and none of its data.

A shape is a type name, the values of an enum (`'a'|'b'`), `[item]`,
`{field: shape}`, or `{"*": shape}` for a map.
"""

import re
from functools import reduce
from typing import Any

from app.core.tool import Tool

MAP_KEY = "*"
MAX_DEPTH = 5
MAX_FIELDS = 80
MAX_SAMPLED_ITEMS = 20
MIN_UNIFORM_MAP_SIZE = 12
FIELD_NAME = re.compile(r"[_@$]?[A-Za-z][A-Za-z_-]*\d{0,2}[A-Za-z_]*")
TYPE_NAMES = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    list: "array",
    dict: "object",
}


def is_untyped(tool: Tool) -> bool:
    """Return whether a source's `tool` declares no field of its result."""
    return bool(tool.source) and tool.response in (None, "any", "object", ["any"], ["object"])


def infer_shape(value: Any, depth: int = MAX_DEPTH) -> Any:
    if isinstance(value, list) and depth:
        return [_merge_items(value, depth)] if value else []
    if isinstance(value, dict) and value and depth:
        if _is_map(value):
            return {MAP_KEY: _merge_items(list(value.values()), depth)}
        return {name: infer_shape(value[name], depth - 1) for name in list(value)[:MAX_FIELDS]}
    return TYPE_NAMES.get(type(value), "any")


def _merge_items(items: list[Any], depth: int) -> Any:
    return reduce(
        _merge_shapes, (infer_shape(item, depth - 1) for item in items[:MAX_SAMPLED_ITEMS])
    )


def _merge_shapes(first: Any, second: Any) -> Any:
    if isinstance(first, dict) and isinstance(second, dict):
        names = list(first | second)[:MAX_FIELDS]
        return {n: _merge_shapes(first.get(n, "any"), second.get(n, "any")) for n in names}
    if first and second and isinstance(first, list) and isinstance(second, list):
        return [_merge_shapes(first[0], second[0])]
    is_refined = first == "object" and isinstance(second, dict)
    is_widened = (first, second) == ("integer", "number")
    return (
        second
        if first == "any" or (first == [] and second != "any") or is_refined or is_widened
        else first
    )


def _is_map(value: dict[str, Any]) -> bool:
    """Return whether the keys of `value` are data, such as ids, dates or currency codes."""
    if not any(map(FIELD_NAME.fullmatch, value)):
        return True
    if len({type(item) for item in value.values() if item is not None} - {int}) > 1:
        return False
    if all(not FIELD_NAME.fullmatch(key) or key.isupper() for key in value):
        return True
    items = list(value.values())[:MAX_SAMPLED_ITEMS]
    if all(isinstance(item, dict) and item for item in items):
        return len(items) > 1 and all(item.keys() == items[0].keys() for item in items)
    return len(value) >= MIN_UNIFORM_MAP_SIZE and all(type(item) in (int, float) for item in items)
