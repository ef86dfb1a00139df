"""Reduces JSON Schema to the subset that every model server can enforce."""

from collections.abc import Collection
from typing import Any

from app.core.json_schema import (
    SCALAR_TYPES,
    accepts_extra_properties,
    list_conditionally_required,
    list_enum_values,
    list_non_null_alternatives,
)
from app.core.tool import JsonObject, Tool

MAX_OPTIONAL_PROPERTIES = 6


def simplify_parameters(tool: Tool) -> JsonObject:
    conditional = list_conditionally_required(tool.constraints or {})
    return _simplify_object({"properties": {}} | tool.parameters, conditional)


def build_closed_object(**properties: JsonObject) -> JsonObject:
    closed = {"type": "object", "additionalProperties": False}
    return closed | {"properties": properties, "required": list(properties)}


def _simplify_schema(schema: Any) -> JsonObject:
    options = list(map(_simplify_alternative, list_non_null_alternatives(schema)))
    if not options:
        return {"type": "null"}
    if all(option == options[0] for option in options):
        return options[0]
    return {"type": "object"} if all(option.get("type") == "object" for option in options) else {}


def _simplify_alternative(schema: JsonObject) -> JsonObject:
    if values := list_enum_values(schema):
        return {"enum": values}
    schema_type = schema.get("type")
    if schema_type == "array":
        return {"type": "array", "items": _simplify_schema(schema.get("items"))}
    if schema_type == "object":
        return _simplify_object(schema)
    return {"type": schema_type} if schema_type in SCALAR_TYPES else {}


def _simplify_object(schema: JsonObject, conditional: Collection[str] = ()) -> JsonObject:
    """Keep the required properties, the `conditional` ones, and a few of the rest."""
    if "properties" not in schema:
        return {"type": "object"}
    properties = schema["properties"]
    required = [name for name in properties if name in schema.get("required", ())]
    mandatory = dict.fromkeys(required + [name for name in properties if name in conditional])
    optional = [name for name in properties if name not in mandatory][:MAX_OPTIONAL_PROPERTIES]
    simplified = {name: _simplify_schema(properties[name]) for name in [*mandatory, *optional]}
    return {
        "type": "object",
        "additionalProperties": accepts_extra_properties(schema),
        "properties": simplified,
        "required": required,
    }
