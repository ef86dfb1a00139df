"""Whether the pages that a step-by-step solver requested itself add up to whole lists."""

from collections import defaultdict
from collections.abc import Sequence

from app.core.events import CANONICAL_JSON, ResultEvent
from app.core.pagination import PageInfo
from app.core.tool import Tool
from workers.tools.pagination.parameters import detect_parameters


def has_partial_list(results: Sequence[ResultEvent], tools: Sequence[Tool]) -> bool:
    """Check whether `results` hold some pages of a list, but not all of them."""
    if not any(result.page and result.page.is_partial for result in results):
        return False
    tools_by_name = {tool.name: tool for tool in tools}
    pages_by_list: defaultdict[str, dict[str, PageInfo]] = defaultdict(dict)
    for result in results:
        if result.page and (tool := tools_by_name.get(result.tool)):
            pages_by_list[_build_list_key(tool, result)][result.signature] = result.page
    return not all(_is_whole(list(pages.values())) for pages in pages_by_list.values())


def _build_list_key(tool: Tool, result: ResultEvent) -> str:
    parameters = detect_parameters(tool)
    paging = {p.path[0] for p in (*parameters.positions, parameters.size) if p}
    filters = {name: v for name, v in (result.arguments or {}).items() if name not in paging}
    return tool.name + CANONICAL_JSON.encode(filters)


def _is_whole(pages: list[PageInfo]) -> bool:
    total = max(page.total or 0 for page in pages)
    has_last_page = not all(page.may_have_more for page in pages)
    row_count = sum(page.row_count for page in pages)
    return row_count >= total and (has_last_page or (row_count == total and len(pages) > 1))
