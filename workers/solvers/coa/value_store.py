"""The values of a chain's placeholders. A large one is loaded in full only while it is read."""

import asyncio
from collections.abc import Iterable
from typing import Any

from app.core.events import ResultEvent
from app.core.truncation import is_truncated, truncate_json
from workers.solvers.base import Tools
from workers.solvers.coa.paged_lists import PagedLists
from workers.solvers.coa.references import (
    PlaceholderError,
    Reference,
    ReferenceValues,
    resolve_path,
)
from workers.tools.journal_values import MAX_JOURNAL_VALUE_CHARS


class ValueStore:
    def __init__(self, tools: Tools) -> None:
        self.previews: dict[str, Any] = {}
        """The value of each placeholder, possibly truncated, for events and prompts."""
        self.paged_lists = PagedLists(tools)
        self._tools = tools
        self._sources: dict[str, ResultEvent | Reference] = {}
        """The source of the full value of each truncated preview."""
        self._cache: dict[str, Any] = {}
        self._lock = asyncio.Lock()

    def add_result(self, name: str, result: ResultEvent) -> None:
        self.previews[name] = result.value
        self.paged_lists.add_result(name, result)
        if result.value_id:
            self._sources[name] = result

    async def add_alias(self, name: str, reference: Reference) -> None:
        value = await self.load_value(reference)
        if reference["name"] in self._sources or self.paged_lists.classify_reference(reference):
            self._sources[name] = reference
            value = await asyncio.to_thread(truncate_json, value, MAX_JOURNAL_VALUE_CHARS)
        self.previews[name] = value

    async def load_value(self, reference: Reference) -> Any:
        """Return the value of `reference`. It is truncated only if no full value was stored."""
        if self.paged_lists.classify_reference(reference):
            return resolve_path(reference, await self.paged_lists.load_response(reference["name"]))
        match self._sources.get(reference["name"]):
            case None:
                root = self.previews[reference["name"]]
            case ResultEvent() as result:
                root = await self._load_result(result)
            case alias:
                root = await self.load_value(alias)
        return resolve_path(reference, root)

    async def load_inputs(self, references: Iterable[Reference]) -> ReferenceValues:
        """Return the full value of each of `references`, or raise `PlaceholderError`."""
        inputs = {reference[0]: await self.load_value(reference) for reference in references}
        for text, value in inputs.items():
            if is_truncated(value):
                raise PlaceholderError(f"{text} was too long to keep whole")
        return inputs

    async def extend_preview(self, name: str, *, is_stale: bool) -> None:
        """Add the later pages of the list `name` to its preview, for the conclusion prompt."""
        response = await self.paged_lists.load_prompt_response(name, is_stale=is_stale)
        self.previews[name] = await asyncio.to_thread(
            truncate_json, response, MAX_JOURNAL_VALUE_CHARS
        )

    async def _load_result(self, result: ResultEvent) -> Any:
        # Cache only one value, so that memory use does not grow with the number of large results.
        async with self._lock:
            if result.path not in self._cache:
                self._cache.clear()
                self._cache[result.path] = await self._tools.load_value(result)
            return self._cache[result.path]
