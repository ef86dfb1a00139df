"""Interprets a JSON Schema's types, enums and branches.

Every function takes a schema whose references are already resolved, and reads anything that is
not an object as the schema that accepts every value.
"""

from typing import Any

from app.core.tool import JsonObject

TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
SCALAR_TYPES = ("string", "integer", "number", "boolean", "null")
BRANCH_KEYWORDS = ("oneOf", "anyOf")


def list_branches(schema: JsonObject) -> list[Any]:
    return list(schema.get("oneOf") or schema.get("anyOf") or [])


def list_enum_values(schema: JsonObject) -> list[Any]:
    values = [schema["const"]] if "const" in schema else schema.get("enum")
    return values if isinstance(values, list) else []


def is_marked_nullable(schema: JsonObject) -> bool:
    """Check for the keywords by which OpenAPI 3.0 and 2.0 allow null."""
    return bool(schema.get("nullable") or schema.get("x-nullable"))


def list_types(schema: JsonObject) -> list[str]:
    """List the types that `schema` itself declares or implies. An empty list means any type."""
    declared = schema.get("type")
    if declared is None:
        declared = "object" if schema.get("properties") else "array" if "items" in schema else []
    names = declared if isinstance(declared, list) else [declared]
    names = ["string" if name == "file" else name or "null" for name in names]
    types = [name for name in TYPES if name in names]
    return (
        [*types, "null"] if types and "null" not in types and is_marked_nullable(schema) else types
    )


def list_alternatives(schema: Any) -> list[JsonObject]:
    """Expand `schema` into one or more schemas that each have no branches and at most one type."""
    if not isinstance(schema, dict):
        return [{}]
    shared = {key: value for key, value in schema.items() if key not in BRANCH_KEYWORDS}
    if branches := list_branches(schema):
        return [
            alternative
            for branch in branches
            for alternative in list_alternatives(_apply_branch(shared, branch))
        ]
    return [shared | {"type": name} for name in list_types(shared)] or [shared]


def list_non_null_alternatives(schema: Any) -> list[JsonObject]:
    return [option for option in list_alternatives(schema) if option.get("type") != "null"]


def accepts_null(schema: Any) -> bool:
    return any(
        option.get("type", "null") == "null" and None in (list_enum_values(option) or [None])
        for option in list_alternatives(schema)
    )


def allow_null(schema: JsonObject) -> JsonObject:
    """Return a schema that accepts null as well as what `schema` accepts."""
    if accepts_null(schema):
        return schema
    widened = dict(schema)
    if (types := list_types(schema)) and "null" not in types:
        widened["type"] = [*types, "null"]
    if "enum" in schema and None not in schema["enum"]:
        widened["enum"] = [*schema["enum"], None]
    if "anyOf" in schema:
        widened["anyOf"] = [*schema["anyOf"], {"type": "null"}]
    return widened


def accepts_extra_properties(schema: JsonObject) -> bool:
    """Check whether `schema` explicitly accepts properties that it does not name."""
    return schema.get("additionalProperties", False) is not False


def list_conditionally_required(schema: JsonObject) -> list[str]:
    """List the properties that `schema` requires under any branch or condition."""
    parts = [*schema.get("allOf", ()), *list_branches(schema), schema.get("then")]
    nested = (name for part in parts if part for name in list_conditionally_required(part))
    return [*schema.get("required", ()), *nested]


def _apply_branch(shared: JsonObject, branch: Any) -> JsonObject:
    if not isinstance(branch, dict):
        return shared
    combined = shared | branch
    if "description" in shared:
        combined["description"] = shared["description"]
    if "properties" in shared and "properties" in branch:
        combined["properties"] = shared["properties"] | branch["properties"]
    if "required" in shared and "required" in branch:
        combined["required"] = list(dict.fromkeys([*shared["required"], *branch["required"]]))
    return combined
