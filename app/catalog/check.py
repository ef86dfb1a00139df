"""Checks for flaws in a tool's definition that make a model select or call it incorrectly."""

from collections.abc import Iterator

from app.catalog.readers.effects import split_words
from app.core.tool import Tool

MIN_DESCRIPTION_BYTES = 12
FILLER_WORDS = frozenset(["a", "an", "api", "endpoint", "get", "test", "the", "this", "todo"])
TYPE_KEYWORDS = frozenset({"type", "enum", "anyOf"})


def find_description_problems(tool: Tool) -> Iterator[str]:
    if not tool.description:
        yield "no description"
    elif is_vague(tool):
        yield "vague description"
    for name, schema in tool.parameters.get("properties", {}).items():
        if TYPE_KEYWORDS.isdisjoint(schema):
            yield f"parameter {name} has no type"
        is_documented = any(schema.get(key) for key in ("description", "examples", "enum"))
        if name in tool.parameters.get("required", ()) and not is_documented:
            yield f"required parameter {name} has no description or example"


def is_vague(tool: Tool) -> bool:
    """Return whether the description of `tool` is too short or only repeats its name."""
    if len(tool.description.encode()) < MIN_DESCRIPTION_BYTES:
        return True
    return tool.description.isascii() and FILLER_WORDS.union(
        split_words(tool.operation)
    ).issuperset(split_words(tool.description))
