"""Detection of the parameters that select a page, from a tool's schema or its declaration."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from app.core.json_schema import list_enum_values, list_non_null_alternatives
from app.core.tool import HttpEndpoint, JsonObject, McpEndpoint, Tool
from workers.tools.pagination.fields import (
    KeyPath,
    get_field,
    normalize_name,
    parse_integer,
    replace_field,
)
from workers.tools.pagination.rows import find_rows_path
from workers.tools.pagination.tool_cache import cache_by_tool

# Each pattern matches a whole normalized name. An ambiguous name also has other meanings.
PAGE = re.compile(r"(current)?page(number|num|no|nr|index|idx)?")
OFFSET = re.compile(r"(page|result|row)?offset|skip(count)?")
AMBIGUOUS_OFFSET = re.compile(r"start(at|index|row|record|position)?|from|firstresult")
CURSOR = re.compile(
    r"(?!min)[a-z]*cursor|(next|page|nextpage)marker|pageafter|nextpage"
    r"|(next|page|nextpage|pagination|paging|continuation|skip|offset|resumption)(token|key)"
    r"|(xms)?continuation|scrollid|pageinfo|cursormark|nextmaxid|exclusivestartkey"
)
AMBIGUOUS_CURSOR = re.compile(r"after|next|marker|bookmark|continue|searchafter")
LAST_ID = re.compile(r"start(ing)?after(id)?|(after|last|max|before|since|lastseen)id|idafter")
BACKWARD = re.compile(r"(ending|page)?before(cursor)?|prev(ious)?(cursor|pagetoken)")
PAGE_SIZE = re.compile(r"[a-z]*perpage|(max)?page(size|limit|len|length)")
LIMIT = re.compile(r"limit|max(results?|items|records|rows|keys|count)|take|(result|batch)size")
AMBIGUOUS_SIZE = re.compile(r"size|count|rows|top|first|max|num|n|results|length")

PAGE_DESCRIPTION = re.compile(r"(the |a )?page (number|index)\b|(which |the )?page (of|to) ")
OFFSET_DESCRIPTION = re.compile(r"[\w ]{0,20}(number of|how many) \w+ to skip|pagination offset")
CURSOR_DESCRIPTION = re.compile(
    r"(the |an? )?(opaque )?(cursor\b|(pagination|paging|continuation|page) (cursor|token))"
)
SIZE_DESCRIPTION = re.compile(r"(the )?page size|[\w ]{0,30}(results|items|rows|records) per page")
MENTIONS_PAGING = re.compile(r"pag(e|ing|inat)|cursor|offset|skip|result|item|record|row|return")
MENTIONS_TIME = re.compile(r"\b(date|time|timestamp|epoch|year|utc|timezone|iso|seconds)\b")


@dataclass(frozen=True)
class PagingParameter:
    path: KeyPath
    """The argument's name, or an object argument's name and then its field."""
    wire_name: str
    schema: JsonObject
    required: bool

    @property
    def name(self) -> str:
        return normalize_name(self.path[-1])

    @property
    def description(self) -> str:
        return str(self.schema.get("description", "")).lower()

    @property
    def example(self) -> Any:
        return self.schema.get("default", next(iter(self.schema.get("examples", ())), None))

    def get_value(self, arguments: JsonObject) -> Any:
        return get_field(arguments, self.path)

    def set_value(self, arguments: JsonObject, value: Any) -> JsonObject:
        return dict(replace_field(arguments, self.path, value))


@dataclass(frozen=True)
class PagingParameters:
    page: PagingParameter | None = None
    offset: PagingParameter | None = None
    cursor: PagingParameter | None = None
    last_id: PagingParameter | None = None
    size: PagingParameter | None = None
    backward: PagingParameter | None = None
    """The counterpart of `cursor` or `last_id` that selects the previous page."""

    @property
    def positions(self) -> list[PagingParameter]:
        return list(filter(None, (self.page, self.offset, self.cursor, self.last_id)))


def is_pageable(tool: Tool) -> bool:
    is_disabled = tool.pagination is not None and tool.pagination.scheme == "none"
    is_remote = isinstance(tool.endpoint, HttpEndpoint | McpEndpoint)
    return is_remote and not tool.writes and not is_disabled


@cache_by_tool
def detect_parameters(tool: Tool) -> PagingParameters:
    if not is_pageable(tool):
        return PagingParameters()
    candidates = list(list_candidates(tool))
    declared = tool.pagination
    size = _find_size(candidates)
    if declared and declared.size_parameter:
        size = find_parameter(tool, declared.size_parameter)
    if declared and declared.scheme:
        position = find_parameter(tool, declared.parameter) if declared.parameter else None
        return PagingParameters(size=size, **{declared.scheme: position} if position else {})
    if not size and _returns_one_record(tool):
        candidates = [other for other in candidates if CURSOR.fullmatch(other.name)]
    candidates = [candidate for candidate in candidates if candidate != size]
    cursor = next((c for c in candidates if _is_cursor(c, has_size=bool(size))), None)
    last_id = _find_last_id(candidates, cursor, has_size=bool(size))
    backward = (c for c in candidates if BACKWARD.fullmatch(c.name) and not _is_time(c))
    return PagingParameters(
        page=next((c for c in candidates if _is_page(c, has_size=bool(size))), None),
        offset=next((c for c in candidates if _is_offset(c, candidates, bool(size))), None),
        cursor=cursor,
        last_id=last_id,
        size=size,
        backward=next(backward, None) if cursor or last_id else None,
    )


def find_parameter(tool: Tool, declared_name: str) -> PagingParameter | None:
    """Find a parameter by its argument name, its dotted path or its name on the wire."""
    matches = (c for c in list_candidates(tool) if declared_name in (".".join(c.path), c.wire_name))
    return next(matches, None)


def list_candidates(tool: Tool) -> Iterator[PagingParameter]:
    """Yield each argument of `tool`, and in place of an object argument, each of its fields."""
    wires = tool.endpoint.parameters if isinstance(tool.endpoint, HttpEndpoint) else {}
    for name, schema, required in _list_properties(tool.parameters):
        wire_name = wires[name].wire_name if name in wires else name
        if not schema.get("properties"):
            yield PagingParameter((name,), wire_name, schema, required)
        for field, field_schema, is_field_required in _list_properties(schema):
            path, is_required = (name, field), required and is_field_required
            yield PagingParameter(path, f"{wire_name}[{field}]", field_schema, is_required)


def get_documented_start(tool: Tool, parameter: PagingParameter) -> int | None:
    """Return the first page number or offset, 0 or 1, if the source states it."""
    if tool.pagination and tool.pagination.start is not None:
        return tool.pagination.start
    pattern = r"\b(0|1|zero|one)[- ](?:based|indexed)|start(?:s|ing)? (?:at|from|with) (0|1)\b"
    if match := re.search(pattern, parameter.description):
        return int((match[1] or match[2]) in ("1", "one"))
    # A default or minimum of 0 is no evidence: many APIs read page 0 as page 1.
    bounds = (parameter.schema.get("default"), parameter.schema.get("minimum"))
    return 1 if 1 in map(parse_integer, bounds) and parameter.schema.get("minimum") != 0 else None


def _list_properties(schema: JsonObject) -> Iterator[tuple[str, JsonObject, bool]]:
    for name, field in (schema.get("properties") or {}).items():
        alternative = next(iter(list_non_null_alternatives(field)), {})
        yield name, alternative, name in schema.get("required", ())


def _returns_one_record(tool: Tool) -> bool:
    """Detect operations such as `get_pdf_page(page)`, whose `page` selects no rows."""
    shape = tool.response
    return isinstance(shape, dict) and len(shape) > 1 and find_rows_path(shape) is None


def _is_numeric(parameter: PagingParameter) -> bool:
    """Check that `parameter` can hold a number. Many documents type numbers as strings."""
    samples = [*list_enum_values(parameter.schema), parameter.example]
    kind = parameter.schema.get("type", "string")
    return kind in ("integer", "number") or (
        kind == "string" and all(parse_integer(s) is not None for s in samples if s)
    )


def _is_time(parameter: PagingParameter) -> bool:
    is_formatted = "date" in parameter.schema.get("format", "") or "time" in parameter.name
    return is_formatted or bool(MENTIONS_TIME.search(parameter.description))


def _is_plausible(parameter: PagingParameter) -> bool:
    """Check that nothing gives a parameter with an ambiguous name another meaning."""
    description = parameter.description
    return not _is_time(parameter) and (
        not description or bool(MENTIONS_PAGING.search(description))
    )


def _find_size(candidates: list[PagingParameter]) -> PagingParameter | None:
    numeric = list(filter(_is_numeric, candidates))
    matches = [
        *(c for c in numeric if PAGE_SIZE.fullmatch(c.name)),
        *(c for c in numeric if LIMIT.fullmatch(c.name)),
        *(c for c in numeric if AMBIGUOUS_SIZE.fullmatch(c.name) and _is_plausible(c)),
        *(c for c in numeric if SIZE_DESCRIPTION.match(c.description) and c.name != "page"),
    ]
    return next(iter(matches), None)


def _is_page(parameter: PagingParameter, *, has_size: bool) -> bool:
    name = normalize_name("".join(parameter.path))  # Such as `page: {number}`.
    is_named = PAGE.fullmatch(parameter.name) or PAGE.fullmatch(name)
    if not _is_numeric(parameter) or not (
        is_named or PAGE_DESCRIPTION.match(parameter.description)
    ):
        return False
    is_text = parameter.schema.get("type") == "string"
    is_title = parameter.name == "page" and parameter.required and is_text
    return not is_title or has_size or bool(parameter.example) or "number" in parameter.description


def _is_offset(parameter: PagingParameter, others: list[PagingParameter], has_size: bool) -> bool:
    if not _is_numeric(parameter) or _is_page(parameter, has_size=has_size):
        return False
    is_explicit = bool(re.search(r"pagination|paging|to skip", parameter.description))
    if OFFSET.fullmatch(parameter.name) or OFFSET_DESCRIPTION.match(parameter.description):
        return is_explicit or not _is_time(parameter)
    is_range = any(other.name in ("to", "end", "stop", "until") for other in others)
    is_typed = parameter.schema.get("type") != "string" or bool(parameter.description)
    is_named = bool(AMBIGUOUS_OFFSET.fullmatch(parameter.name))
    return (
        is_named
        and (has_size or is_explicit)
        and is_typed
        and not is_range
        and _is_plausible(parameter)
    )


def _is_cursor(parameter: PagingParameter, *, has_size: bool) -> bool:
    if parameter.schema.get("type") == "boolean" or BACKWARD.fullmatch(parameter.name):
        return False
    if LAST_ID.fullmatch(parameter.name):
        return False
    if CURSOR.fullmatch(parameter.name) or CURSOR_DESCRIPTION.match(parameter.description):
        return not parameter.required or bool(parameter.example)
    if not AMBIGUOUS_CURSOR.fullmatch(parameter.name) or parameter.required:
        return False
    return "cursor" in parameter.description or (has_size and _is_plausible(parameter))


def _find_last_id(
    candidates: list[PagingParameter], cursor: PagingParameter | None, *, has_size: bool
) -> PagingParameter | None:
    if cursor:  # `after` takes a cursor in some APIs and a row's id in others.
        is_opaque = "cursor" in cursor.description and not re.search(r"\bid\b", cursor.description)
        return cursor if cursor.name == "after" and not is_opaque else None
    matches = [
        candidate
        for candidate in candidates
        if LAST_ID.fullmatch(candidate.name)
        and (has_size or "after" in candidate.name)
        and not candidate.required
        and candidate.schema.get("format") not in ("date", "date-time")
    ]
    # Beside `max_id`, `since_id` is a filter on a list in descending order.
    return min(matches, key=lambda match: match.name == "sinceid", default=None)
