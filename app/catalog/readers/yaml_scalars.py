"""Typing of unquoted YAML scalars according to the schema that describes them."""

import re
from typing import Any

from pydantic_core import from_json

from app.catalog.errors import MALFORMED_INPUT_ERRORS
from app.catalog.readers.schemas import SchemaSimplifier
from app.core.json_schema import list_types
from app.core.tool import JsonObject

NULLS = ("null", "~", "")
KEYWORD_VALUES = {"true": True, "false": False} | dict.fromkeys(NULLS)
NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,30})(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")

VALUE_KEYS = frozenset({"const", "default", "example", "enum", "examples"})
# OpenAPI itself says that these are strings, or lists of strings.
STRING_KEYS = ("name", "operationId")
STRING_LIST_KEYS = ("required", "tags")
STRING: JsonObject = {"type": "string"}


class UnquotedScalar(str):
    """The source text of a scalar that could be a number, a boolean or null."""

    __slots__ = ()


def mark_scalar(text: str) -> str:
    return (
        UnquotedScalar(text) if NUMBER.fullmatch(text) or text.lower() in KEYWORD_VALUES else text
    )


def convert_scalar(text: str, *, is_string: bool) -> Any:
    if is_string and text not in NULLS:
        return str(text)
    return from_json(str(text)) if NUMBER.fullmatch(text) else KEYWORD_VALUES[text.lower()]


class ScalarResolver:
    """Replaces each `UnquotedScalar` of `document`. With `keep_strings`, all are strings."""

    def __init__(self, document: Any, *, keep_strings: bool) -> None:
        self._schemas = SchemaSimplifier(document)
        self._keep_strings = keep_strings

    def resolve_scalars(self, node: Any, implied_schema: JsonObject | None = None) -> Any:
        """Return a copy of `node`, a part of the document, that holds only JSON's types."""
        if isinstance(node, UnquotedScalar):
            return convert_scalar(node, is_string=self._keep_strings)
        if isinstance(node, list):
            return [self.resolve_scalars(item) for item in node]
        if not isinstance(node, dict):
            return node
        schema = implied_schema or node.get("schema") or node
        return {key: self._resolve_member(key, value, schema) for key, value in node.items()}

    def _resolve_member(self, key: str, value: Any, schema: Any) -> Any:
        if self._keep_strings:
            return self.resolve_scalars(value)
        if key in VALUE_KEYS and self._list_types(schema):
            if key in ("enum", "examples") and isinstance(value, list):
                return [self._resolve_value(item, schema) for item in value]
            return self._resolve_value(value, schema)
        if (key in STRING_KEYS and isinstance(value, str)) or (
            key in STRING_LIST_KEYS and isinstance(value, list)
        ):
            return self._resolve_value(value, STRING)
        if key == "variables" and isinstance(value, dict):  # Of a server URL.
            return {
                name: self.resolve_scalars(variable, STRING) for name, variable in value.items()
            }
        return self.resolve_scalars(value)

    def _resolve_value(self, value: Any, schema: Any) -> Any:
        """Resolve `value`, which is an instance of `schema`."""
        types = set(self._list_types(schema))
        if not types:
            return self.resolve_scalars(value)
        merged = self._schemas.merge_schema(schema)
        if isinstance(value, UnquotedScalar):
            if "array" in types:  # Some documents put the items' `enum` on the array.
                return self._resolve_value(value, merged.get("items"))
            return convert_scalar(value, is_string=types - {"null"} == {"string"})
        if isinstance(value, list):
            return [self._resolve_value(item, merged.get("items", schema)) for item in value]
        if isinstance(value, dict) and isinstance(properties := merged.get("properties"), dict):
            return {key: self._resolve_value(value[key], properties.get(key)) for key in value}
        return self.resolve_scalars(value)

    def _list_types(self, schema: Any) -> list[str]:
        """List the types that `schema` allows. Its reader reports a malformed one."""
        try:
            merged = self._schemas.merge_schema(schema)
            branches = merged.get("oneOf") or merged.get("anyOf") or []
            return list_types(merged) or [
                type_name
                for branch in branches
                for type_name in list_types(self._schemas.merge_schema(branch))
            ]
        except MALFORMED_INPUT_ERRORS:
            return []
