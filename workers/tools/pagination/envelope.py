"""The fields beside the rows of a response, flattened under normalized names."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from workers.tools.pagination.fields import KeyPath, normalize_name
from workers.tools.pagination.rows import MAX_DEPTH, MAX_KEYS, has_id

METADATA_OBJECT = re.compile(r"[a-z]*(meta(data)?|info|pagination|paging)|pages?|links|cursors?")
ENVELOPE_FIELD = re.compile(
    r"[a-z]*(pag|cursor|total|count|next|prev|more|link|meta|token)[a-z]*|limit|offset|skip|size"
    r"|start(at)?|first|last|self|ok|success|status|code|message|errors?|object|kind|url|href|query"
)
AMBIGUOUS_FIELD = re.compile(r"total|count|next|pages?|last|more|after|offset|truncated|token")
"""These may describe something other than the list, as an invoice's `total` does."""
MAX_FOREIGN_FIELDS = 3


def flatten_envelope(value: Any, rows_path: KeyPath, *, is_paged: bool) -> dict[str, Any]:
    """Return the fields of `value` that may describe its list, the outermost first.

    Unless the tool `is_paged`, `value` may be a record that merely contains a list.
    """
    if not isinstance(value, dict):
        return {}
    foreign_count = 0 if is_paged else count_foreign_fields(value, rows_path)
    if not is_paged and (has_id(value) or foreign_count > MAX_FOREIGN_FIELDS):
        return {"hasmore": value.get("has_more", value.get("hasMore"))}
    fields: dict[str, Any] = {}
    entries = _walk_fields(value, rows_path, "other" if foreign_count else "", 0)
    for _, name, field in sorted(entries, key=lambda entry: entry[0]):
        fields.setdefault(name, field)
    return fields


def count_foreign_fields(value: dict[str, Any], rows_path: KeyPath = ()) -> int:
    """Count the fields that hold neither the rows nor anything usual in an envelope."""
    return sum(
        key not in rows_path[:1]
        and field is not None
        and not ENVELOPE_FIELD.fullmatch(normalize_name(key))
        for key, field in islice(value.items(), MAX_KEYS)
    )


def _walk_fields(
    value: dict[str, Any], rows_path: KeyPath, owner: str, depth: int
) -> Iterator[tuple[int, str, Any]]:
    """Yield each field's depth, name and value. `owner` prefixes the names that it qualifies."""
    for key, field in islice(value.items(), MAX_KEYS):
        name = normalize_name(key).removeprefix("odata")
        if rows_path == (key,):
            continue
        if name == "links" and isinstance(field, list):
            links = (link for link in field[:MAX_KEYS] if isinstance(link, dict))
            field = {str(link.get("rel")): link.get("href", link.get("url")) for link in links}
        is_url = isinstance(field, str) and "?" in field
        if owner in ("next", "prev") or (AMBIGUOUS_FIELD.fullmatch(name) and not is_url):
            name = owner + name
        yield depth, name, field
        if isinstance(field, dict) and depth < MAX_DEPTH:
            if rows_path[:1] == (key,):
                yield from _walk_fields(field, rows_path[1:], "", depth + 1)
            elif name.startswith(("next", "prev")):
                yield from _walk_fields(field, (), name[:4], depth + 1)
            elif not has_id(field):
                inner_owner = "" if METADATA_OBJECT.fullmatch(name) else "other"
                yield from _walk_fields(field, (), inner_owner, depth + 1)
