"""The position of a single response in its list, for the result event."""

from collections.abc import Mapping
from typing import Any

from app.core.pagination import PageInfo
from app.core.tool import JsonObject, Tool
from workers.tools.pagination.fields import parse_integer
from workers.tools.pagination.next_url import NEXT_URL_ARGUMENT
from workers.tools.pagination.page import Page, parse_page
from workers.tools.pagination.parameters import (
    PagingParameters,
    detect_parameters,
    get_documented_start,
    is_pageable,
)
from workers.tools.pagination.rows import locate_rows
from workers.tools.pagination.schemes import find_cursor
from workers.tools.pagination.stubs import is_paged


def build_page_info(
    tool: Tool, arguments: JsonObject, value: Any, headers: Mapping[str, str]
) -> PageInfo | None:
    """Describe the response to `arguments`, or return None if it is not a page of a list."""
    if not is_pageable(tool) or not isinstance(value, list | dict | None):
        return None
    if value and not headers and locate_rows(tool, value) is None:
        return None
    parameters = detect_parameters(tool)
    is_known = is_paged(tool) or NEXT_URL_ARGUMENT in arguments
    page = parse_page(tool, value, headers, is_paged=is_known)
    has_more = infer_has_more(tool, parameters, arguments, page)
    if page.rows_path is None or not (is_known or has_more or page.next_values):
        return None
    return PageInfo(
        rows_path=list(page.rows_path),
        row_count=len(page.rows),
        total=page.total,
        has_more=has_more,
        headers=dict(headers),
    )


def infer_has_more(
    tool: Tool, parameters: PagingParameters, arguments: JsonObject, page: Page
) -> bool | None:
    """Return whether rows follow `page`, or None if one response cannot tell."""
    positions = [p for p in parameters.positions if p.get_value(arguments) not in (None, "")]
    page_index = skipped_count = None if NEXT_URL_ARGUMENT in arguments else 0
    for parameter in positions:
        number = parse_integer(parameter.get_value(arguments))
        start = get_documented_start(tool, parameter)
        page_index = skipped_count = None
        if number is not None and parameter == parameters.offset:
            skipped_count = max(number - (start or 0), 0)
        elif number is not None and parameter == parameters.page:
            page_index = max(number - (1 if start is None else start), 0)
            skipped_count = _count_skipped_rows(parameters, arguments, page, page_index)
    if page.total is not None and skipped_count is not None and page.rows:
        return skipped_count + len(page.rows) < page.total or bool(page.has_more)
    if page.has_more is not None:
        return page.has_more
    if page.page_count is not None and page_index is not None:
        return page_index + 1 < page.page_count
    if parameters.cursor and parameters.positions == [parameters.cursor]:
        return find_cursor(page, parameters.cursor) is not None
    return None if page.rows else False


def _count_skipped_rows(
    parameters: PagingParameters, arguments: JsonObject, page: Page, page_index: int
) -> int | None:
    """Count the rows before `page`, unless the server may have used another page size."""
    if not page_index:
        return 0
    size = parse_integer(parameters.size.get_value(arguments)) if parameters.size else None
    if size and (size == len(page.rows) or page_index * size + len(page.rows) == page.total):
        return page_index * size
    return None
