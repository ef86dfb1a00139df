"""Structural truncation of a JSON value, so that the result is still valid data.

Each truncation leaves a marker: a string ends in `…[+120 chars]`, an array's last item is
`…[+7 items]`, and an object that loses keys gains `"…": "…[+3 keys]"`.
"""

import re
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Literal

from pydantic_core import to_json

ELLIPSIS = "…"
MARKER = re.compile(r"…\[\+(\d{1,12}) (chars|items|keys)\]\Z")
MAX_MARKER_CHARS = 24
CHARS_PER_ITEM = 60
"""Strings may keep this many characters for each item that arrays keep."""
MIN_NESTED_KEYS = 3
"""An object within a row keeps at least its first keys, which tend to identify it."""
MAX_WRAPPER_KEYS = 5
"""A row with so few keys, such as `{"node": {...}}`, may only wrap the real one."""

type _Level = Literal["envelope", "row", "nested"]
type _Strategy = Callable[[int], _Truncator]
"""Maps a size to a set of limits. A larger size keeps more of the value."""


def truncate_json(value: Any, max_chars: int, *, by_field: bool = True) -> Any:
    """Return about as much of `value` as fits in `max_chars` of JSON, or "…" if nothing does.

    With `by_field`, the fields of a list's rows are truncated before any row is dropped.
    """
    if measure_json_length(value) <= max_chars:
        return value

    def build_uniform_truncator(size: int) -> _Truncator:
        return _Truncator(max_chars, chars=CHARS_PER_ITEM + size, items=1 + size // CHARS_PER_ITEM)

    by_field_strategies: tuple[_Strategy, ...] = (
        lambda size: replace(
            build_uniform_truncator(size), rows=max_chars, nested_keys=MIN_NESTED_KEYS + size // 10
        ),
        lambda size: replace(
            build_uniform_truncator(0),
            rows=1 + size,
            nested_keys=MIN_NESTED_KEYS,
            envelope_chars=CHARS_PER_ITEM * (1 + size),
        ),
    )
    strategies: tuple[_Strategy, ...] = (
        *(by_field_strategies if by_field else (build_uniform_truncator,)),
        lambda size: _Truncator(max_chars, chars=min(size, CHARS_PER_ITEM), items=1),
        lambda size: _Truncator(max_chars, chars=CHARS_PER_ITEM, items=1, keys=size),
    )
    for strategy in strategies:
        if (size := _find_max_size(value, strategy, max_chars * CHARS_PER_ITEM)) is not None:
            return strategy(size).truncate_value(value)
    return ELLIPSIS


def is_truncated(value: Any) -> bool:
    """Return whether `truncate_json` omitted any part of `value`."""
    if isinstance(value, dict):
        return any(map(is_truncated, value.values()))
    if isinstance(value, list):
        return any(map(is_truncated, value))
    return value == ELLIPSIS or _match_marker(value) is not None


def split_marker(value: Any) -> tuple[Any, int]:
    """Return `value` without its own marker, and the omitted count that the marker states."""
    if isinstance(value, str) and (count := _get_omitted_count(value, "chars")):
        return value[: value.rindex(ELLIPSIS)], count
    if isinstance(value, list) and value and (count := _get_omitted_count(value[-1], "items")):
        return value[:-1], count
    if isinstance(value, dict) and (count := _get_omitted_count(value.get(ELLIPSIS), "keys")):
        return {key: member for key, member in value.items() if key != ELLIPSIS}, count
    return value, 0


def _find_max_size(value: Any, strategy: _Strategy, size_limit: int) -> int | None:
    """Return the largest size, to within 3%, at which `strategy` makes `value` fit, if any.

    Small sizes are cheap to test, so an exponential search precedes the binary search.
    """
    if not strategy(0).can_fit(value):
        return None
    lower_bound = 0
    while lower_bound < size_limit and strategy(2 * lower_bound + 1).can_fit(value):
        lower_bound = 2 * lower_bound + 1
    sizes = range(lower_bound, 2 * lower_bound + 1, 1 + lower_bound // 32)
    end = bisect_left(sizes, True, lo=1, key=lambda size: not strategy(size).can_fit(value))
    return sizes[end - 1]


def measure_json_length(value: Any) -> int:
    return len(to_json(value).decode())


def _match_marker(value: Any) -> re.Match[str] | None:
    return MARKER.search(value, len(value) - MAX_MARKER_CHARS) if isinstance(value, str) else None


def _get_omitted_count(value: Any, unit: str) -> int:
    """Return the count in the `unit` marker of `value`, so that repeated truncation stays exact."""
    marker = _match_marker(value)
    return int(marker[1]) if marker and marker[2] == unit else 0


class _LengthExceededError(Exception):
    pass


@dataclass
class _Truncator:
    """One set of limits. It stops once the output exceeds `max_chars`, which bounds its cost."""

    max_chars: int
    chars: int
    items: int
    keys: int | None = None
    rows: int | None = None
    """Replaces `items` for the outermost arrays."""
    nested_keys: int | None = None
    """Replaces `keys` for the objects within a row."""
    envelope_chars: int | None = None
    """Replaces `chars` for the strings outside every array."""
    length_so_far: int = 0

    def can_fit(self, value: Any) -> bool:
        try:
            return measure_json_length(self.truncate_value(value)) <= self.max_chars
        except _LengthExceededError:
            return False

    def truncate_value(self, value: Any, level: _Level = "envelope") -> Any:
        self._add_length(2)
        if isinstance(value, str):
            return self._truncate_string(value, level)
        if isinstance(value, list):
            return self._truncate_array(value, level)
        if isinstance(value, dict):
            return self._truncate_object(value, level)
        return value

    def _add_length(self, chars: int) -> None:
        self.length_so_far += chars
        if self.length_so_far > self.max_chars:
            raise _LengthExceededError

    def _truncate_string(self, text: str, level: _Level) -> str:
        limit = self.chars
        if self.envelope_chars and level == "envelope":
            limit = self.envelope_chars
        if len(text) > limit + MAX_MARKER_CHARS:
            length = len(text)
            if already_omitted := _get_omitted_count(text, "chars"):
                length = text.rindex(ELLIPSIS) + already_omitted
            text = f"{text[:limit]}…[+{length - limit} chars]"
        self._add_length(len(text))
        return text

    def _truncate_array(self, items: list[Any], level: _Level) -> list[Any]:
        already_omitted = _get_omitted_count(items[-1], "items") if items else 0
        present_count = len(items) - bool(already_omitted)
        limit = self.rows if self.rows and level == "envelope" else self.items
        level = "row" if level == "envelope" else level
        kept = [
            self.truncate_value(item, level) for item in islice(items, min(limit, present_count))
        ]
        total_omitted = present_count + already_omitted - len(kept)
        return [*kept, f"…[+{total_omitted} items]"] if total_omitted else kept

    def _truncate_object(self, fields: dict[str, Any], level: _Level) -> dict[str, Any]:
        already_omitted = _get_omitted_count(fields.get(ELLIPSIS), "keys")
        present_count = len(fields) - bool(already_omitted)
        limit = self.nested_keys if self.nested_keys and level == "nested" else self.keys
        level = "nested" if level == "row" and present_count > MAX_WRAPPER_KEYS else level
        kept = {}
        for name in islice(fields, present_count if limit is None else min(limit, present_count)):
            self._add_length(len(name))
            kept[name] = self.truncate_value(fields[name], level)
        total_omitted = present_count + already_omitted - len(kept)
        return kept | {ELLIPSIS: f"…[+{total_omitted} keys]"} if total_omitted else kept
