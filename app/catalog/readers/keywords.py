"""Normalization of the schema keywords that have no subschema to standard JSON Schema."""

import math
from typing import Any

from app.core.json_schema import list_enum_values, list_types
from app.core.tool import JsonObject

# `pattern` is omitted: regex dialects differ, and one that fails to compile would break the tool.
KEYWORD_TYPES: dict[str, tuple[type, ...]] = {
    "description": (str,),
    "format": (str,),
    "default": (str, int, float, bool, list),
    "examples": (list,),
    **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"), (int, float)),
    **dict.fromkeys(("minLength", "maxLength", "minItems", "maxItems"), (int,)),
}


def extract_keywords(schema: JsonObject) -> JsonObject:
    """Return the keywords of `schema` that have no subschema, omitting mistyped ones."""
    types = list_types(schema)
    keywords: JsonObject = {"type": types[0] if len(types) == 1 else types} if types else {}
    keywords |= {
        key: schema[key] for key in KEYWORD_TYPES if type(schema.get(key)) in KEYWORD_TYPES[key]
    }
    keywords = {key: value for key, value in keywords.items() if is_finite(value)}
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if schema.get(exclusive) is True and bound in keywords:  # The OpenAPI 3.0 form.
            keywords[exclusive] = keywords.pop(bound)
    if isinstance(example := schema.get("example"), str | int | float):
        keywords["examples"] = [example]
    # Some documents put the `enum` of an array's items on the array itself.
    if (values := list_enum_values(schema)) and "array" not in types:
        keywords["enum"] = [_coerce_enum_value(value, types) for value in values]
    return keywords


def prepend_description(schema: JsonObject, sentence: str) -> JsonObject:
    """Put `sentence` first, where a prompt that truncates descriptions still shows it."""
    return schema | {"description": f"{sentence} {schema.get('description') or ''}".strip()}


def is_finite(value: Any) -> bool:
    return not isinstance(value, float) or math.isfinite(value)


def _coerce_enum_value(value: Any, types: list[str]) -> Any:
    """Convert an unquoted `1` or `true` in the `enum` of a string schema to a string."""
    if types in (["string"], ["string", "null"]) and isinstance(value, int | float):
        return str(value).lower()
    return value
