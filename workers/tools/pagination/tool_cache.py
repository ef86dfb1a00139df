"""Caching of what a tool's definition implies, which every read of that tool needs."""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps

from app.core.tool import Tool

MAX_CACHED_TOOLS = 4096


def cache_by_tool[T](function: Callable[[Tool], T]) -> Callable[[Tool], T]:
    """Cache `function` by the tool's revision and name, since a `Tool` is not hashable."""
    results: dict[tuple[str, str], T] = {}

    @wraps(function)
    def get_result(tool: Tool) -> T:
        if not tool.revision:
            return function(tool)
        key = (tool.revision, tool.name)
        with suppress(KeyError):  # Another thread may clear the cache at any time.
            return results[key]
        if len(results) >= MAX_CACHED_TOOLS:
            results.clear()
        results[key] = result = function(tool)
        return result

    return get_result
