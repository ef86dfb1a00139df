"""Finds the results that a prompt shows only in part, allowing for their `read_result` pages."""

from collections.abc import Iterator, Sequence
from typing import Any

from pydantic_core import to_json

from app.core.events import ResultEvent
from app.core.truncation import ELLIPSIS, is_truncated, split_marker
from workers.tools.read_result import READ_RESULT, join_pointer

type Gap = tuple[str, range]
"""A JSON Pointer, and the positions of the items, keys or characters that are omitted there."""


def find_truncated(results: Sequence[ResultEvent]) -> list[ResultEvent]:
    """Return the truncated tool results, excluding the pages that `read_result` returned."""
    return [
        result
        for result in results
        if result.tool != READ_RESULT
        and ELLIPSIS.encode() in to_json(result.value)  # Skips the slower check for most results.
        and any(_find_gaps(result.value, ""))
    ]


def is_covered(truncated: ResultEvent, results: Sequence[ResultEvent]) -> bool:
    """Return whether the pages among `results` contain everything that `truncated` omits."""
    shown_ranges: dict[str, list[range]] = {}
    complete_members: set[str] = set()
    for page in _find_unfiltered_pages(truncated.path, results):
        pointer, offset = page["pointer"], page["offset"]
        content, _ = split_marker(page["content"])
        if isinstance(content, str):
            shown_ranges.setdefault(pointer, []).append(range(offset, offset + len(content)))
            continue
        for index, (key, member) in enumerate(_list_members(content, offset), offset):
            if not is_truncated(member):
                shown_ranges.setdefault(pointer, []).append(range(index, index + 1))
                complete_members.add(join_pointer(pointer, key) + "/")
    prefixes = tuple(complete_members)
    return all(
        f"{pointer}/".startswith(prefixes) or _is_range_covered(gap, shown_ranges.get(pointer, []))
        for pointer, gap in _find_gaps(truncated.value, "")
    )


def _find_unfiltered_pages(path: str, results: Sequence[ResultEvent]) -> Iterator[Any]:
    for result in results:
        arguments, page = result.arguments or {}, result.value
        if (
            result.tool == READ_RESULT
            and arguments.get("result") == path
            and not (arguments.get("contains") or arguments.get("fields"))
            and isinstance(page, dict)
            and page.keys() >= {"pointer", "offset", "content"}
        ):
            yield page


def _find_gaps(value: Any, pointer: str) -> Iterator[Gap]:
    if value == ELLIPSIS and not pointer:
        yield pointer, range(-1, 0)  # Its size is unknown, so no page covers it.
    elif isinstance(value, str | list | dict):
        kept, missing_count = split_marker(value)
        if missing_count:
            yield pointer, range(len(kept), len(kept) + missing_count)
        for key, member in _list_members(kept):
            yield from _find_gaps(member, join_pointer(pointer, key))


def _list_members(value: Any, first_index: int = 0) -> list[tuple[Any, Any]]:
    if isinstance(value, dict):
        return list(value.items())
    return list(enumerate(value, first_index)) if isinstance(value, list) else []


def _is_range_covered(gap: range, shown_ranges: Sequence[range]) -> bool:
    position = gap.start
    for span in sorted(shown_ranges, key=lambda span: span.start):
        if position in span:
            position = span.stop
    return position >= gap.stop
