"""Simplification of a document's schemas into small ones with no references.

Real schemas are circular, or expand to megabytes. Each is therefore truncated at the greatest
depth that fits a node limit, and accepts any value below that depth, which the API validates.
"""

import re
from collections.abc import Callable
from typing import Any

from app.catalog.readers.keywords import extract_keywords
from app.catalog.readers.resolver import SchemaResolver
from app.core.json_schema import (
    allow_null,
    is_marked_nullable,
    list_branches,
    list_enum_values,
    list_types,
)
from app.core.shapes import MAP_KEY
from app.core.tool import JsonObject

MAX_DEPTH = 6
MAX_SCHEMA_NODES = 120
MAX_ENUM_VALUES = 8
ENUM_WORD = re.compile(r"[\w -]{1,30}")
MAX_SHAPE_NODES = 150

type SizedValue = tuple[Any, int]
"""A schema or shape, and its node count."""


class SchemaSimplifier(SchemaResolver):
    def __init__(self, document: JsonObject) -> None:
        super().__init__(document)
        # Each entry references its schema, so that the schema's `id()` is not reused.
        self._cache: dict[tuple[object, int, int], tuple[Any, SizedValue]] = {}

    def simplify_schema(self, node: Any) -> JsonObject:
        """Return a self-contained JSON Schema for the request value that `node` describes."""
        return dict(self._build_deepest(self._simplify_to_depth, node, MAX_SCHEMA_NODES))

    def build_shape(self, node: Any) -> Any:
        """Return the shape of the response value that `node` describes, with types as leaves."""
        return self._build_deepest(self._build_shape_to_depth, node, MAX_SHAPE_NODES, min_depth=1)

    def _build_deepest(
        self, build: Callable[[Any, int], SizedValue], node: Any, max_nodes: int, min_depth: int = 0
    ) -> Any:
        best, _ = self._build_cached(build, node, min_depth)
        for depth in range(min_depth + 1, MAX_DEPTH + 1):
            deeper, size = self._build_cached(build, node, depth)
            if size > max_nodes:
                break
            best = deeper
        return best

    def _build_cached(
        self, build: Callable[[Any, int], SizedValue], node: Any, depth: int
    ) -> SizedValue:
        schema = self.merge_schema(node)
        key = build.__name__, id(schema), depth
        if key not in self._cache:
            self._cache[key] = schema, build(schema, depth)
        return self._cache[key][1]

    def _simplify_to_depth(self, schema: JsonObject, depth: int) -> SizedValue:
        sizes = [1]

        def simplify_child(node: Any) -> Any:
            value, size = self._build_cached(self._simplify_to_depth, node, depth - 1)
            sizes.append(size)
            return value

        simplified = extract_keywords(schema)
        if "array" in list_types(schema):
            simplified["items"] = {}  # Some model servers reject an array without it.
        if depth:
            simplified |= self._map_subschemas(schema, simplify_child)
        return allow_null(simplified) if is_marked_nullable(schema) else simplified, sum(sizes)

    def _map_subschemas(self, schema: JsonObject, convert: Callable[[Any], Any]) -> JsonObject:
        converted: JsonObject = {}
        if fields := self.list_fields(schema, nested=True):
            converted["properties"] = {name: convert(part) for name, part in fields.items()}
            writable = {
                name for name, part in fields.items() if not self.merge_schema(part).get("readOnly")
            }
            if required := [name for name in self.list_required(schema) if name in writable]:
                converted["required"] = required
        elif isinstance(schema.get("additionalProperties"), dict):
            converted["additionalProperties"] = convert(schema["additionalProperties"])
        if isinstance(schema.get("items"), dict):
            converted["items"] = convert(schema["items"])
        if branches := self.list_tagged_branches(schema):
            # Once truncated, the branches of a `oneOf` may overlap.
            converted["anyOf"] = [convert(branch) for branch in branches]
        return converted

    def _build_shape_to_depth(self, schema: JsonObject, depth: int) -> SizedValue:
        type_name = next(
            (type_name for type_name in list_types(schema) if type_name != "null"), "any"
        )
        if literals := _format_enum(schema):
            return literals, 1
        if depth == 0:
            return type_name, 1
        if not schema.get("properties") and isinstance(schema.get("additionalProperties"), dict):
            item, size = self._build_cached(
                self._build_shape_to_depth, schema["additionalProperties"], depth - 1
            )
            return {MAP_KEY: item}, size
        if properties := schema.get("properties"):
            children = {
                key: self._build_cached(self._build_shape_to_depth, part, depth - 1)
                for key, part in properties.items()
            }
            size = sum(size for _, size in children.values())
            return {key: shape for key, (shape, _) in children.items()}, size + 1
        if type_name == "array":
            item, size = self._build_cached(
                self._build_shape_to_depth, schema.get("items"), depth - 1
            )
            return [item], size
        branches = [
            branch
            for branch in list_branches(schema)
            if list_types(self.merge_schema(branch)) != ["null"]
        ]
        return (
            self._build_cached(self._build_shape_to_depth, branches[0], depth - 1)
            if branches
            else (type_name, 1)
        )


def _format_enum(schema: JsonObject) -> str | None:
    """Return the shape of a short enum of words, such as `'open'|'closed'`."""
    values = [value for value in list_enum_values(schema) if value is not None]
    is_words = all(isinstance(value, str) and ENUM_WORD.fullmatch(value) for value in values)
    return "|".join(map(repr, values)) if is_words and len(values) <= MAX_ENUM_VALUES else None
