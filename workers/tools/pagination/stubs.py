"""How a tool looks to a caller of `read_all`, which does the paging."""

from typing import Any

from app.core.tool import Tool
from workers.tools.pagination.envelope import flatten_envelope
from workers.tools.pagination.fields import get_field
from workers.tools.pagination.headers import declares_link_header
from workers.tools.pagination.page import NEXT
from workers.tools.pagination.parameters import (
    PAGE_SIZE,
    detect_parameters,
    is_pageable,
    list_candidates,
)
from workers.tools.pagination.rows import locate_rows
from workers.tools.pagination.tool_cache import cache_by_tool


def list_paging_parameters(tool: Tool) -> list[str]:
    """List the arguments that `read_all` sets itself, so that a stub hides them."""
    parameters = detect_parameters(tool)
    if not is_paged(tool):
        return []
    paging = [*parameters.positions, parameters.size, parameters.backward]
    # An object argument stays visible if it has any other field.
    visible = {other.path[0] for other in list_candidates(tool) if other not in paging}
    names = dict.fromkeys(parameter.path[0] for parameter in paging if parameter)
    return [name for name in names if name not in visible]


def get_result_shape(tool: Tool) -> Any:
    """Return `tool.response` as `read_all` returns it: `[row]` for a paged envelope."""
    if not is_paged(tool):
        return tool.response
    rows_path = locate_rows(tool, tool.response)
    if rows_path is None:
        return None if tool.response is None else ["any"]
    shape = get_field(tool.response, rows_path)
    return shape if isinstance(shape, list) else ["any"]


@cache_by_tool
def is_paged(tool: Tool) -> bool:
    """Check whether the definition of `tool` shows, before any response, that it is paged."""
    if not is_pageable(tool):
        return False
    parameters = detect_parameters(tool)
    has_page_size = parameters.size and PAGE_SIZE.fullmatch(parameters.size.name)
    if tool.pagination or parameters.positions or has_page_size:
        return True
    if (rows_path := locate_rows(tool, tool.response)) is None:
        return False
    fields = flatten_envelope(tool.response, rows_path, is_paged=False)
    return declares_link_header(tool) or any(map(NEXT.fullmatch, fields))
