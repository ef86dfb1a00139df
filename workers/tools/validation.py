"""Validation and coercion of a call's arguments. The error messages are written for the model."""

import math
from collections.abc import Collection
from difflib import get_close_matches
from functools import lru_cache
from itertools import islice
from typing import Any

import jsonschema_rs
from pydantic_core import from_json, to_json

from app.core.events import ToolCall
from app.core.json_schema import accepts_extra_properties, accepts_null, list_alternatives
from app.core.tool import HttpEndpoint, JsonObject, Tool
from app.core.truncation import truncate_json

MAX_LISTED_NAMES = 12
MAX_REPORTED_ERRORS = 4
PYTHON_TYPES = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
}


class InvalidArgumentsError(ValueError):
    """A call cannot be sent with its arguments. The message tells the model what to correct."""


def describe_unknown_tool(name: str, offered_names: Collection[str]) -> str:
    name = name[:100]
    completions = [candidate for candidate in offered_names if name and candidate.startswith(name)]
    if suggestions := completions[:3] or get_close_matches(name, offered_names):
        return f"There is no tool named {name!r}. Did you mean {' or '.join(suggestions)}?"
    return f"There is no tool named {name!r}. The tools are: {_format_names(offered_names)}."


def has_unparsed_arguments(call: ToolCall) -> bool:
    """Return whether the model wrote arguments that are not a JSON object."""
    return call.arguments is None and bool((call.written or "").strip())


def validate_call(call: ToolCall, tool: Tool, *, skip_validation: bool) -> JsonObject:
    """Return the arguments to send, in their original order, or raise `InvalidArgumentsError`."""
    if has_unparsed_arguments(call):
        raise InvalidArgumentsError("they must be one complete JSON object")
    if skip_validation:
        return call.arguments or {}
    arguments = coerce_arguments(call.arguments or {}, tool)
    errors = _check_unknown_names(arguments, tool.parameters)
    errors += _check_schema(arguments, tool.parameters)
    if not errors and tool.constraints:
        errors = _check_schema(arguments, tool.constraints)
    if errors:
        raise InvalidArgumentsError("; ".join(errors))
    return arguments


def coerce_arguments(arguments: JsonObject, tool: Tool) -> JsonObject:
    """Apply unambiguous corrections: "5" to 5 or the reverse, wire names, and forbidden nulls."""
    schema, endpoint = tool.parameters, tool.endpoint
    parameters = endpoint.parameters if isinstance(endpoint, HttpEndpoint) else {}
    is_patch = isinstance(endpoint, HttpEndpoint) and endpoint.method == "PATCH"
    coerced = {}
    for name, value in arguments.items():
        if name not in parameters:
            aliases = [
                alias for alias, parameter in parameters.items() if parameter.wire_name == name
            ]
            name = aliases[0] if len(aliases) == 1 and aliases[0] not in arguments else name
        field = _get_property(schema, name)
        # In a PATCH body null clears a field, so a forbidden one is refused, not dropped.
        keep_nulls = is_patch and (
            name not in parameters or parameters[name].location in ("field", "body")
        )
        is_known = field is not None
        if value is not None or keep_nulls or (is_known and accepts_null(field)):
            coerced[name] = _coerce_value(value, field, keep_nulls=keep_nulls)
    return coerced


def _coerce_value(value: Any, schema: Any, *, keep_nulls: bool) -> Any:
    alternatives = list_alternatives(schema)
    types = [option.get("type", "") for option in alternatives]
    if all(types) and value is not None and not _matches_type(value, types):
        coercions = (other for other in _list_coercions(value) if _matches_type(other, types))
        value = next(coercions, value)
    if not isinstance(value, list | dict):
        return value
    matches = [
        option
        for option in alternatives
        if "type" not in option or _matches_type(value, [option["type"]])
    ]
    schema = matches[0] if len(matches) == 1 else schema
    if isinstance(value, list):
        items = schema.get("items") if isinstance(schema, dict) else None
        if not items:
            return value
        return [_coerce_value(item, items, keep_nulls=keep_nulls) for item in value]
    if not isinstance(schema, dict) or not (properties := schema.get("properties")):
        return value
    return {
        name: _coerce_value(field, properties.get(name), keep_nulls=keep_nulls)
        for name, field in value.items()
        if field is not None or keep_nulls or accepts_null(properties.get(name))
    }


def _get_property(schema: JsonObject, name: str) -> Any:
    extra = schema["additionalProperties"] if accepts_extra_properties(schema) else None
    return schema.get("properties", {}).get(name, extra)


def _matches_type(value: Any, types: list[str]) -> bool:
    return any(type(value) in PYTHON_TYPES.get(name, ()) for name in types)


def _list_coercions(value: Any) -> list[Any]:
    """List the conversions of `value` to other JSON types, most likely first."""
    if isinstance(value, str):
        try:
            parsed = from_json(value.lower() if len(value) <= 5 else value)
        except ValueError:
            return [[value]]
        if isinstance(parsed, float) and not math.isfinite(parsed):
            return []
        as_integer = _list_coercions(parsed)[:1] if isinstance(parsed, float) else []
        return [parsed, *as_integer, [value]]
    if isinstance(value, float) and value.is_integer():
        return [int(value), str(int(value)), [value]]
    if isinstance(value, int | float):
        return [to_json(value).decode(), [value]]
    return []


def _check_unknown_names(arguments: JsonObject, schema: JsonObject) -> list[str]:
    """Report names that `schema` lacks. Dropping one would change the call's meaning."""
    properties = schema.get("properties")
    if properties is None or accepts_extra_properties(schema):
        return []
    if unknown_names := [name[:100] for name in arguments if name not in properties]:
        accepted_names = _format_names(properties)
        return [f"unknown argument {_format_names(unknown_names)} (it takes {accepted_names})"]
    return []


def _check_schema(arguments: JsonObject, schema: JsonObject) -> list[str]:
    validator = _compile_validator(to_json(schema))
    if validator is None or validator.is_valid(arguments):
        return []
    return list(map(_describe_error, islice(validator.iter_errors(arguments), MAX_REPORTED_ERRORS)))


def _describe_error(error: jsonschema_rs.ValidationError) -> str:
    if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.AnyOf):
        causes = (_describe_error(errors[0]) for errors in error.kind.context if errors)
        return str(truncate_json(", or ".join(dict.fromkeys(causes)), 600))
    advice = " (the API does not accept null here; omit it)" if error.instance is None else ""
    path = ".".join(map(str, error.instance_path))
    return f"{path}: {truncate_json(error.message, 300)}{advice}".lstrip(": ")


@lru_cache(maxsize=4096)
def _compile_validator(schema: bytes) -> jsonschema_rs.Validator | None:
    try:
        return jsonschema_rs.validator_for(from_json(schema), validate_formats=False, offline=True)
    except ValueError:
        return None  # The API's schema is invalid, so only the API validates the arguments.


def _format_names(names: Collection[str]) -> str:
    return (
        ", ".join(islice(names, MAX_LISTED_NAMES)) + (", …" * (len(names) > MAX_LISTED_NAMES))
        or "none"
    )
