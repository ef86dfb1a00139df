"""An operation's path, query, header and cookie parameters as arguments."""

import re
from typing import Any

from app.catalog.errors import SourceError
from app.catalog.readers.arguments import ArgumentsBuilder
from app.catalog.readers.openapi.media_types import (
    FORM,
    MEDIA_TYPE,
    rank_media_type,
    strip_parameters,
)
from app.catalog.readers.schemas import SchemaSimplifier
from app.core.json_schema import list_alternatives, list_enum_values
from app.core.tool import JsonObject, Parameter

MAX_DESCRIPTION_CHARS = 1000
LOCATIONS = ("path", "query", "querystring", "header", "cookie")
# These control the connection, the credential or the method, so no argument may set them.
RESERVED_HEADERS = re.compile(
    r"accept(-encoding)?|authorization|connection|content-(type|length|encoding)|cookie|expect"
    r"|forwarded|host|idempotency-key|te|transfer-encoding|upgrade"
    r"|(proxy|x-forwarded|x-rapidapi|x-http-method|x-method)(-.*)?|x-(original|rewrite)-url",
    re.IGNORECASE,
)


def add_parameter(
    arguments: ArgumentsBuilder, parameter: JsonObject, url: str, schemas: SchemaSimplifier
) -> None:
    name, location = str(parameter["name"]), parameter["in"]
    if location not in LOCATIONS:
        raise SourceError(f"parameter {name!r} has an unknown location, {location!r}")
    if location == "header" and RESERVED_HEADERS.fullmatch(name):
        return
    if location == "header" and not re.fullmatch(r"[\w.$-]+", name, re.ASCII):
        raise SourceError(f"{name!r} is not a valid header name")
    if location == "path" and f"{{{name}}}" not in url:
        return
    style, node = parameter.get("style"), parameter.get("schema", {"type": "string"})
    required = location == "path" or parameter.get("required") is True
    if content := parameter.get("content"):
        media_type, media = next(iter(content.items()))
        media = schemas.resolve_reference(media)
        style, node = "json", media.get("schema")
        if location == "querystring" and strip_parameters(media_type) == FORM:
            if fields := _list_form_parameters(media, schemas):
                for field in fields:
                    add_parameter(arguments, field, url, schemas)
                return
            location, style = "query", "form"
    wire_parameter = Parameter(
        wire_name=name, location=location, style=style, explode=parameter.get("explode")
    )
    schema = describe_argument(schemas, node, parameter)
    arguments.add_argument(build_argument_name(name), wire_parameter, schema, required=required)


def find_accept_header(parameters: list[JsonObject], schemas: SchemaSimplifier) -> str | None:
    """Return the value that an `Accept` parameter documents, if there is one."""
    for parameter in parameters:
        if parameter["in"] == "header" and str(parameter["name"]).lower() == "accept":
            schema = describe_argument(schemas, parameter.get("schema"), parameter)
            allowed = [
                value for option in list_alternatives(schema) for value in list_enum_values(option)
            ]
            named_examples = parameter.get("examples")
            examples = map(
                schemas.resolve_reference,
                named_examples.values() if isinstance(named_examples, dict) else (),
            )
            candidates = [
                schema.get("default"),
                *sorted(map(str, allowed), key=rank_media_type),
                *schema.get("examples", ()),
                *(example.get("value") for example in examples),
            ]
            return next(filter(_is_accept_header, candidates), None)
    return None


def describe_argument(
    schemas: SchemaSimplifier, node: Any, owner: JsonObject | None = None
) -> JsonObject:
    """Return the simplified schema of `node`, with the description and example of its `owner`."""
    schema = schemas.simplify_schema(node)
    owner = owner or {}
    if description := format_description(
        owner.get("description") or schema.pop("description", None)
    ):
        schema["description"] = description
    if isinstance(owner.get("example"), str | int | float):
        schema["examples"] = [owner["example"]]
    return schema


def _list_form_parameters(media: JsonObject, schemas: SchemaSimplifier) -> list[JsonObject]:
    """Convert the fields of a `querystring` form to query parameters."""
    required, parameters = schemas.list_required(media.get("schema")), []
    for name, field in schemas.list_fields(media.get("schema")).items():
        encoding = (media.get("encoding") or {}).get(name) or {}
        if "style" not in encoding and "explode" not in encoding:
            is_object = schemas.simplify_schema(field).get("type") == "object"
            encoding = {"style": "json"} if is_object else {}
        parameters.append(
            encoding | {"name": name, "in": "query", "schema": field, "required": name in required}
        )
    return parameters


def _is_accept_header(value: Any) -> bool:
    return isinstance(value, str) and all(
        MEDIA_TYPE.fullmatch(part.strip(" ")) for part in value.split(",")
    )


def build_argument_name(wire_name: str) -> str:
    """Convert `wire_name` to a valid Python identifier, if it is not one already."""
    name = wire_name if wire_name.isidentifier() else re.sub(r"\W+", "_", wire_name).strip("_")
    return f"_{name}" if name[:1].isdigit() else name


def format_description(*parts: Any) -> str:
    """Join a summary and a description as one line, without markup or repetition."""
    truncated = (str(part)[: 4 * MAX_DESCRIPTION_CHARS] for part in parts if part)
    untagged = (
        re.sub(r"</?(p|a|br|code|em|strong|ul|li)\b[^<>]*>", " ", part) for part in truncated
    )
    lines = [" ".join(part.split()) for part in untagged]
    if len(lines) == 2:
        summary = lines[0].rstrip(".")
        lines = lines[1:] if lines[1].lower().startswith(summary.lower()) else [summary, lines[1]]
    return ". ".join(lines)[:MAX_DESCRIPTION_CHARS]
