"""An immutable snapshot of the catalog, and a task's selection of tools from it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

from app.catalog.errors import UnknownToolsError
from app.catalog.names import add_hash_suffix
from app.catalog.spec import Source
from app.core.tool import Tool


@dataclass(frozen=True)
class CatalogSelection:
    named: Sequence[Tool]
    """The tools requested by name."""
    sources: frozenset[str] | None
    """The sources requested by name, or None for all sources."""
    candidates: Sequence[Tool]
    """The tools of `sources`, excluding `named`."""


class CatalogSnapshot:
    def __init__(self, sources: list[Source], revisions: Mapping[str, Mapping[str, Tool]]) -> None:
        self.sources = {source.name: source for source in sources}
        self.tools: dict[str, Tool] = {}
        self.tools_by_source = {
            source.name: [self._register_tool(tool) for tool in revisions[source.revision].values()]
            for source in sources
        }
        self._get_cached_selection = lru_cache(maxsize=256)(self._build_selection)

    def select_tools(self, names: list[str] | None, *, writes: bool) -> CatalogSelection:
        """Select the sources and tools in `names`, or all of them if it is None.

        Raises `UnknownToolsError` for an unknown name, or for a write tool unless `writes` is set.
        """
        return self._get_cached_selection(None if names is None else tuple(names), writes)

    def list_source_names(self, sources: Collection[str] | None) -> list[str]:
        """List the names in `sources`, or all names if it is None, in catalog order."""
        return [name for name in self.sources if sources is None or name in sources]

    def get_registered_tool(self, tool: Tool) -> Tool:
        """Return `tool` under its catalog-wide name, which has a suffix after a collision."""
        registered = self.tools[tool.name]
        return (
            registered
            if registered.source == tool.source
            else self.tools[_add_source_suffix(tool).name]
        )

    def _register_tool(self, tool: Tool) -> Tool:
        if tool.name in self.tools:
            tool = _add_source_suffix(tool)
        self.tools[tool.name] = tool
        return tool

    def _build_selection(self, names: tuple[str, ...] | None, writes: bool) -> CatalogSelection:
        sources = None if names is None else frozenset(names).intersection(self.sources)
        tool_names = dict.fromkeys(name for name in names or () if name not in self.sources)
        if unknown := [name for name in tool_names if name not in self.tools]:
            raise UnknownToolsError(f"no source or tool is named {', '.join(map(repr, unknown))}")
        named = tuple(self.tools[name] for name in tool_names)
        if denied := [tool.name for tool in named if tool.writes and not writes]:
            raise UnknownToolsError(
                f'{", ".join(denied)}: a write needs "writes": "allow" or "ask"'
            )
        source_tools = (self.tools_by_source[name] for name in self.list_source_names(sources))
        candidates = (
            tool for tool in chain.from_iterable(source_tools) if tool.name not in tool_names
        )
        return CatalogSelection(
            named, sources, tuple(tool for tool in candidates if writes or not tool.writes)
        )


def _add_source_suffix(tool: Tool) -> Tool:
    """Rename `tool`, whose name collides with that of a tool in an earlier source."""
    return tool.model_copy(update={"name": add_hash_suffix(tool.name, tool.source)})


def find_tool(tools: Mapping[str, Tool], name: str) -> Tool:
    """Return the tool in `tools` that is called `name`, with or without a collision suffix."""
    if name in tools:
        return tools[name]
    for tool in tools.values():
        if add_hash_suffix(tool.name, tool.source) == name:
            return _add_source_suffix(tool)
    raise UnknownToolsError(f"no tool is named {name!r}")
