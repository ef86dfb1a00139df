"""Finding the rows in a response, or in the shape of one, and the identifier in a row."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from app.core.tool import Tool
from workers.tools.pagination.fields import KeyPath, get_field, normalize_name, split_path
from workers.tools.pagination.tool_cache import cache_by_tool

MAX_DEPTH = 4
MAX_KEYS = 100
"""An object with more keys is data, not an envelope, so the rest are not examined."""
ROWS = re.compile(r"data|items|results?|records|rows|values?|entries|hits|edges|nodes|content|docs")
NOT_ROWS = re.compile(
    r"errors?|warnings?|links|included|includes|facets?|aggregations|filters?|sort|columns|fields"
    r"|(response)?meta(data)?|pagination|paging|pageable|pageinfo|schemas|next[a-z]*|searchafter"
)
ID_NAMES = ("id", "uuid", "guid", "gid", "sid", "uid", "objectid", "sha")


def locate_rows(tool: Tool, value: Any) -> KeyPath | None:
    """Return the path of the rows in `value`, preferring the one that the source documents."""
    if isinstance(value, list):
        return ()
    if tool.pagination and tool.pagination.rows:
        documented: KeyPath | None = split_path(tool.pagination.rows, value)
    else:
        documented = _find_documented_path(tool)
    if documented and isinstance(get_field(value, documented), list):
        return documented
    parent = get_field(value, documented[:-1]) if documented else None
    if documented and isinstance(parent, dict) and parent.get(documented[-1], "") is None:
        return documented  # Some servers send an empty list as null.
    return find_rows_path(value)


def find_rows_path(value: Any) -> KeyPath | None:
    """Return the path of the list that most likely holds the rows of `value`."""

    def rank(path: KeyPath) -> tuple[bool, int, bool, int]:
        rows = get_field(value, path)
        rows = rows if isinstance(rows, list) else []
        is_named = not path or bool(ROWS.fullmatch(normalize_name(path[-1])))
        return is_named, -len(path), bool(rows) and isinstance(rows[0], dict), len(rows)

    return max(_list_array_paths(value, ()), key=rank, default=None)


def find_id_path(tool: Tool, rows_path: KeyPath, row: Any) -> KeyPath | None:
    """Return the path of the field that identifies `row`. A foreign key does not."""
    if not isinstance(row, dict):
        return None
    if tool.pagination and tool.pagination.id:
        return split_path(tool.pagination.id, row)
    keys = {normalize_name(key): key for key in islice(row, MAX_KEYS)}
    list_name = normalize_name(rows_path[-1]) if rows_path else ""
    names = (*ID_NAMES, f"{list_name.removesuffix('s')}id")  # Such as `order_id` in `orders`.
    return next(((keys[name],) for name in names if name in keys), None)


def has_id(value: dict[str, Any]) -> bool:
    return any(normalize_name(key) in ID_NAMES for key in islice(value, MAX_KEYS))


@cache_by_tool
def _find_documented_path(tool: Tool) -> KeyPath | None:
    return find_rows_path(tool.response)


def _list_array_paths(value: Any, path: KeyPath) -> Iterator[KeyPath]:
    if isinstance(value, list) or value == "array":  # A shape names the type below its depth.
        yield path
    elif isinstance(value, dict) and len(path) < MAX_DEPTH:
        for key, member in islice(value.items(), MAX_KEYS):
            is_container = isinstance(member, list | dict) or member == "array"
            if is_container and not NOT_ROWS.fullmatch(normalize_name(key)):
                yield from _list_array_paths(member, (*path, key))
