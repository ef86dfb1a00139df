"""The ways to request the page after a given one, and the choice between them."""

import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl

from app.core.tool import JsonObject, Tool
from workers.tools.pagination.errors import IncompleteListError
from workers.tools.pagination.fields import get_field, parse_integer
from workers.tools.pagination.next_url import add_next_url, is_on_origin
from workers.tools.pagination.page import Page, is_position, is_url
from workers.tools.pagination.parameters import (
    PagingParameter,
    PagingParameters,
    get_documented_start,
    list_candidates,
)
from workers.tools.pagination.rows import find_id_path

CURSOR_FIELD = re.compile(
    r"(?!.*(prev|before|start|first|min|current))[a-z]*(cursor|bookmark|scrollid|marker)"
    r"|after|(page|pagination)token|lastevaluatedkey"
)
"""Unlike a `next` field, these may also be set on the last page."""


@dataclass(frozen=True)
class PageNumbers:
    parameter: PagingParameter
    start: int | None
    """None until it is known whether the first page is 0 or 1."""


@dataclass(frozen=True)
class Offsets:
    parameter: PagingParameter
    start: int


@dataclass(frozen=True)
class Cursors:
    parameter: PagingParameter


@dataclass(frozen=True)
class LastIds:
    parameter: PagingParameter


@dataclass(frozen=True)
class NextUrls:
    pass


type Scheme = PageNumbers | Offsets | Cursors | LastIds | NextUrls


def choose_scheme(
    tool: Tool, parameters: PagingParameters, arguments: JsonObject, first: Page
) -> Scheme | None:
    """Choose from the `first` page. Numbers are preferred, since they allow concurrency."""
    if parameters.cursor and find_cursor(first, parameters.cursor, from_url=False) is not None:
        return Cursors(parameters.cursor)
    numbered = _choose_numbered_scheme(tool, parameters, arguments, first)
    if numbered and (not first.next_url or find_cursor(first, numbered.parameter) is not None):
        return numbered
    if first.next_url and is_on_origin(tool, first.next_url):
        return NextUrls()
    if parameters.cursor and find_cursor(first, parameters.cursor) is not None:
        return Cursors(parameters.cursor)
    if numbered:
        return numbered
    has_cursor_field = parameters.cursor and any(map(CURSOR_FIELD.fullmatch, first.fields))
    if parameters.last_id and not has_cursor_field:
        return LastIds(parameters.last_id)
    for candidate in list_candidates(tool):  # Such as `token`, if the response has `next_token`.
        if is_position(first.fields.get(f"next{candidate.name}")) and first.has_more:
            return Cursors(candidate)
    return NextUrls() if first.next_url else None


def build_next_arguments(
    tool: Tool, scheme: Scheme, arguments: JsonObject, page: Page, page_count: int, row_count: int
) -> JsonObject | None:
    """Return the arguments that follow `page`, or None if `page` does not supply them.

    `arguments` are those of `page`, and `page_count` and `row_count` include it.
    """
    position: Any
    match scheme:
        case NextUrls():
            return add_next_url(tool, arguments, page.next_url) if page.next_url else None
        case PageNumbers(start=start):
            position = (1 if start is None else start) + page_count
        case Offsets(start=start):
            position = start + row_count
        case Cursors(parameter):
            position = find_cursor(page, parameter)
        case LastIds():
            position = _find_last_id(tool, page)
    return None if position is None else scheme.parameter.set_value(arguments, position)


def find_cursor(page: Page, parameter: PagingParameter, *, from_url: bool = True) -> Any:
    """Return the value that `page` gives `parameter` for the next page, or None."""
    values: list[Any] = [page.fields.get(f"next{parameter.name}")]
    # A base64 cursor may start with a slash.
    values += [v for v in page.next_values.values() if not is_url(v) or v[0] == "/"]
    values = [v for v in values if not (is_url(v) and "?" in v)]
    if not any(not is_url(value) for value in page.next_values.values()):
        values += [field for name, field in page.fields.items() if CURSOR_FIELD.fullmatch(name)]
        echoed = page.fields.get(parameter.name)
        is_number = parameter.name in ("page", "offset") and parse_integer(echoed) is not None
        values += [] if is_number or isinstance(echoed, int) else [echoed]
    if from_url and page.next_url:
        values.insert(0, get_query_value(page.next_url, parameter))
    values = [value for value in values if not isinstance(value, bool)]
    accepts_object = parameter.schema.get("type") == "object"
    usable = (v for v in values if is_position(v) and isinstance(v, dict) == accepts_object)
    return next(usable, None)


def get_query_value(url: str, parameter: PagingParameter) -> str | None:
    return dict(parse_qsl(url.partition("?")[2].partition("#")[0])).get(parameter.wire_name)


def _choose_numbered_scheme(
    tool: Tool, parameters: PagingParameters, arguments: JsonObject, first: Page
) -> PageNumbers | Offsets | Cursors | None:
    has_offset = parameters.offset and parameters.offset.get_value(arguments)
    parameter = parameters.offset if has_offset else parameters.page or parameters.offset
    if parameter is None:
        return None
    next_value = find_cursor(first, parameter)
    next_number = parse_integer(next_value)
    is_text = parameter.schema.get("type") not in ("integer", "number")
    if is_text and next_value is not None and next_number is None:
        return Cursors(parameter)  # Such as Airtable's `offset`, which is opaque.
    start = get_documented_start(tool, parameter)
    provided = parse_integer(parameter.get_value(arguments))
    if parameter == parameters.offset:
        start = (start or 0) if provided is None else provided
        is_predicted = next_number in (None, start + len(first.rows))
        return Offsets(parameter, start) if is_predicted else Cursors(parameter)
    if start is None and provided is None:
        start = next_number - 1 if next_number else first.page_number
    return PageNumbers(parameter, start if start in (0, 1) else None)


def _find_last_id(tool: Tool, page: Page) -> Any:
    if not page.rows or not isinstance(row := page.rows[-1], dict):
        return page.rows[-1] if page.rows else None
    if id_path := find_id_path(tool, page.rows_path or (), row):
        return get_field(row, id_path)
    if (last_id := page.fields.get("lastid")) is None and page.has_more is None:
        raise IncompleteListError("its rows have no id with which to request the next page")
    return last_id
