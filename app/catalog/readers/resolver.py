"""Resolution of `$ref`, `allOf`, discriminators and `readOnly` in a document's schemas."""

import re
from collections import defaultdict
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from app.catalog.errors import SourceError
from app.catalog.readers.hierarchy import SUBTYPES, Hierarchy, Subtype
from app.catalog.readers.keywords import prepend_description
from app.core.json_schema import list_branches, list_enum_values
from app.core.tool import JsonObject

MAX_REFERENCE_DEPTH = 50
MAX_LISTED_VALUES = 30
REQUIRED_BY_SUBTYPE = "x-toolsolve-required-by-subtype"
"""The names that one part of an `allOf` requires and another part defines."""
PRIMARY_KEY = re.compile(r"[_@]?(id|uuid|guid|uid|key|href)", re.IGNORECASE)
FOREIGN_KEY = re.compile(r".+([_-](id|uuid)|I[dD]|Uuid)s?")


class SchemaResolver:
    def __init__(self, document: JsonObject) -> None:
        self.document = document
        self._targets: dict[str, Any] = {}
        # Each entry references its node, so that the node's `id()` is not reused.
        self._merged: dict[int, tuple[Any, JsonObject]] = {}

    def resolve_reference(self, node: Any) -> JsonObject:
        """Follow the `$ref` chain of `node`. Sibling keywords override those of the target."""
        for _ in range(MAX_REFERENCE_DEPTH):
            if not isinstance(node, dict):
                return {}
            if not isinstance(reference := node.get("$ref"), str):
                return node
            siblings = {key: value for key, value in node.items() if key != "$ref"}
            if reference not in self._targets:
                target = self._follow_pointer(reference)
                self._targets[reference] = self._hierarchy.annotate_subtypes(reference, target)
            node = self._targets[reference]
            if siblings and isinstance(node, dict):
                node = node | siblings
        return {}

    def merge_schema(self, node: Any) -> JsonObject:
        """Return the schema `node` with its `$ref` resolved and its `allOf` merged."""
        if id(node) not in self._merged:
            self._merged[id(node)] = node, {}  # Ends the recursion of a circular `allOf`.
            try:
                self._merged[id(node)] = node, self._merge_all_of(self.resolve_reference(node))
            except Exception:
                del self._merged[id(node)]
                raise
        return self._merged[id(node)][1]

    def list_fields(self, node: Any, *, nested: bool = False) -> JsonObject:
        """Return the properties that a client may send, those of subtypes included.

        A `nested` object may refer to an existing one, so its read-only key is included too.
        """
        fields = self._list_writable(node, nested=nested)
        owners: defaultdict[str, list[tuple[Subtype, Any]]] = defaultdict(list)
        for subtype in (subtypes := self.list_subtypes(node)):
            for name, field in self._list_writable(subtype.node, nested=nested).items():
                if name not in fields:
                    owners[name].append((subtype, field))
        for name, definitions in owners.items():
            condition = _describe_values([subtype for subtype, _ in definitions])
            fields[name] = prepend_description(
                self.build_union([field for _, field in definitions]), f"Only if {condition}."
            )
        if subtypes:
            name = subtypes[0].property_name
            field = self.merge_schema(fields.get(name, {"type": "string"}))
            if not list_enum_values(field):
                fields[name] = prepend_description(field, f"{_describe_values(subtypes)}.")
        return fields

    def list_required(self, node: Any) -> list[str]:
        names = self.merge_schema(node).get("required")
        return list(dict.fromkeys(map(str, names))) if isinstance(names, list) else []

    def list_subtypes(self, node: Any) -> list[Subtype]:
        return list(self.merge_schema(node).get(SUBTYPES) or ())

    def list_tagged_branches(self, schema: JsonObject) -> list[Any]:
        """List the branches of `schema`, each naming the discriminator value that selects it."""
        discriminator = schema.get("discriminator")
        if not isinstance(discriminator, dict) or not (name := discriminator.get("propertyName")):
            return list_branches(schema)
        return [self._tag_branch(branch, name, discriminator) for branch in list_branches(schema)]

    def build_union(self, nodes: list[Any]) -> JsonObject:
        """Return a schema that accepts whatever one of `nodes` accepts."""
        distinct = list({id(schema): schema for schema in map(self.merge_schema, nodes)}.values())
        return (
            distinct[0]
            if all(schema == distinct[0] for schema in distinct)
            else {"anyOf": distinct}
        )

    @cached_property
    def _hierarchy(self) -> Hierarchy:
        return Hierarchy(self.document)

    def _tag_branch(self, branch: Any, name: str, discriminator: JsonObject) -> Any:
        field = self.merge_schema(
            self._list_writable(branch, nested=False).get(name, {"type": "string"})
        )
        if not isinstance(branch, dict) or "$ref" not in branch or list_enum_values(field):
            return branch
        values = self._hierarchy.list_values(discriminator, branch["$ref"])
        # A schema's name is only the default value, which many APIs do not follow.
        keyword = "enum" if discriminator.get("mapping") else "examples"
        return {"allOf": [branch], "properties": {name: field | {keyword: values}}}

    def _list_writable(self, node: Any, *, nested: bool) -> JsonObject:
        schema, fields = self.merge_schema(node), {}
        for name, field in (schema.get("properties") or {}).items():
            if self.merge_schema(field).get("readOnly") is not True:
                fields[name] = field
            elif "readOnly" not in field and FOREIGN_KEY.fullmatch(name):
                fields[name] = field  # `readOnly` is inherited from another object's key.
            elif nested and (
                PRIMARY_KEY.fullmatch(name) or name in schema.get(REQUIRED_BY_SUBTYPE, ())
            ):
                sentence = "Only to refer to an existing object."
                fields[name] = prepend_description(self.merge_schema(field), sentence)
        return fields

    def _follow_pointer(self, reference: str) -> Any:
        if not reference.startswith("#"):
            raise SourceError(f"$ref {reference} is outside the document; bundle it into one file")
        node: Any = self.document
        try:
            for token in unquote(reference).split("/")[1:]:
                key = token.replace("~1", "/").replace("~0", "~")
                node = node[int(key) if isinstance(node, list) else key]
        except LookupError, ValueError, TypeError:
            raise SourceError(f"$ref {reference} cannot be resolved") from None
        return node

    def _merge_all_of(self, schema: JsonObject) -> JsonObject:
        if "allOf" not in schema:
            return schema
        own_keywords = {key: value for key, value in schema.items() if key != "allOf"}
        merged: JsonObject = {}
        properties: JsonObject = {}
        required: list[str] = []
        required_by_subtype: list[str] = []
        for part in map(self.merge_schema, [*schema["allOf"], own_keywords]):
            defined = part.get("properties") or {}
            merged |= part
            properties |= defined
            required += self.list_required(part)
            required_by_subtype += part.get(REQUIRED_BY_SUBTYPE, ())
            required_by_subtype += [
                name for name in self.list_required(part) if name not in defined
            ]
        return merged | {
            "properties": properties,
            "required": list(dict.fromkeys(required)),
            REQUIRED_BY_SUBTYPE: list(dict.fromkeys(required_by_subtype)),
        }


def _describe_values(subtypes: list[Subtype]) -> str:
    values = [value for subtype in subtypes for value in subtype.values]
    listed = values[:MAX_LISTED_VALUES] + ["…"] * (len(values) > MAX_LISTED_VALUES)
    return f"{subtypes[0].property_name} is {' or '.join(listed)}"
