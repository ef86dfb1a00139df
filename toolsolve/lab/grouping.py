"""Grouping of records, rows and tools by a string key."""

from collections import defaultdict
from collections.abc import Callable, Iterable


def group_by[T](items: Iterable[T], get_key: Callable[[T], str | None]) -> dict[str, list[T]]:
    """Group `items` by key, in key order. Items whose key is None or empty are omitted."""
    groups = defaultdict(list)
    for item in items:
        if key := get_key(item):
            groups[key].append(item)
    return dict(sorted(groups.items()))
