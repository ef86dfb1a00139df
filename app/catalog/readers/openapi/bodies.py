"""An operation's request body as arguments."""

from typing import Any

from app.catalog.readers.arguments import ArgumentsBuilder
from app.catalog.readers.keywords import prepend_description
from app.catalog.readers.openapi.media_types import (
    MEDIA_TYPE,
    MERGE_PATCH,
    MULTIPART,
    OPAQUE_RANK,
    is_json,
    rank_media_type,
    strip_parameters,
)
from app.catalog.readers.openapi.parameters import build_argument_name, describe_argument
from app.catalog.readers.schemas import SchemaSimplifier
from app.core.json_schema import allow_null, list_branches, list_types
from app.core.tool import JsonObject, Parameter

MAX_FILE_NESTING = 2
"""Enough to find the file in a nullable array of files."""


class RequestBody:
    def __init__(self, node: Any, schemas: SchemaSimplifier) -> None:
        self._schemas = schemas
        self._body = schemas.resolve_reference(node)
        self._required = bool(self._body.get("required"))
        declared = self._body.get("content") or {}
        content = {key: schemas.resolve_reference(media) for key, media in declared.items()}
        self._declared_type = self._choose_media_type(content) if content else ""
        self._media = content.get(self._declared_type, {})
        is_structured = rank_media_type(self._declared_type) < OPAQUE_RANK
        self._node = self._media.get("schema") if is_structured else {"type": "string"}
        self._schema = schemas.merge_schema(self._node)
        has_branches = bool(list_branches(self._schema))
        self._fields = {} if has_branches else schemas.list_fields(self._node)
        self._required_fields = [
            name for name in schemas.list_required(self._node) if name in self._fields
        ]
        is_closed = self._schema.get("additionalProperties") is False
        self._is_empty = is_closed and not self._fields and not has_branches

    @property
    def media_type(self) -> str | None:
        """The `Content-Type` to send, which is never a range."""
        if not self._declared_type or (self._is_empty and not self._required):
            return None
        if "*" not in self._declared_type:
            return self._declared_type
        if self._declared_type.startswith("text/"):
            return "text/plain"
        is_bytes = self._find_file(self._media.get("schema")) or not self._declared_type.startswith(
            ("*", "application/*")
        )
        return "application/octet-stream" if is_bytes else "application/json"

    @property
    def omit_when_empty(self) -> bool:
        return bool(self._required_fields) and not self._required

    def add_arguments(self, arguments: ArgumentsBuilder) -> None:
        """Add an argument for each body field, or one `body` argument if it has no fields."""
        if not self._declared_type or self._is_empty:
            return
        if not self._fields:
            wire_parameter = Parameter(
                wire_name="body", location="body", fields=self._list_branch_fields()
            )
            schema = describe_argument(self._schemas, self._node, self._body)
            arguments.add_argument(
                "body", wire_parameter, self._apply_merge_patch(schema), required=self._required
            )
            return
        properties = {
            name: describe_argument(self._schemas, field) for name, field in self._fields.items()
        }
        body_schema = self._apply_merge_patch(
            {"properties": properties, "required": self._required_fields}
        )
        for name, schema in body_schema["properties"].items():
            required = name in self._required_fields
            if required and not self._required:
                schema = prepend_description(schema, "Required with any other body field.")
            wire_parameter = self._build_field(name, self._fields[name])
            arguments.add_argument(
                build_argument_name(name),
                wire_parameter,
                schema,
                required=required and self._required,
            )
        if self.omit_when_empty:
            arguments.prioritize_fields(self._required_fields)

    def build_constraints(self, arguments: ArgumentsBuilder) -> JsonObject | None:
        """Require the fields that are required only with a body, or only for one subtype."""
        names = {
            parameter.wire_name: name
            for name, parameter in arguments.parameters.items()
            if parameter.location == "field"
        }

        def build_required(wire_names: list[str]) -> JsonObject:
            return {"required": [names[name] for name in wire_names if name in names]}

        rules = []
        if self.omit_when_empty and names:
            has_body = {"anyOf": [build_required([name]) for name in names]}
            rules.append({"if": has_body, "then": build_required(self._required_fields)})
        for subtype in self._schemas.list_subtypes(self._node):
            if name := names.get(subtype.property_name):
                is_selected = {"properties": {name: {"enum": subtype.values}}, "required": [name]}
                required = self._schemas.list_required(subtype.node)
                rules.append({"if": is_selected, "then": build_required(required)})
        return {"allOf": rules} if rules else None

    def _choose_media_type(self, content: JsonObject) -> str:
        preferred = min(content, key=rank_media_type)
        fields = self._schemas.list_fields(content[preferred].get("schema"))
        # Only a multipart body can carry a file.
        multipart = [key for key in content if strip_parameters(key) == MULTIPART]
        return (
            multipart[0] if multipart and any(map(self._find_file, fields.values())) else preferred
        )

    def _apply_merge_patch(self, schema: JsonObject) -> JsonObject:
        is_merge_patch = strip_parameters(self._declared_type) == MERGE_PATCH
        return _allow_removal(schema) if is_merge_patch else schema

    def _list_branch_fields(self) -> tuple[Parameter, ...]:
        """List how a form that is passed as one argument encodes each of its fields."""
        if is_json(self.media_type or ""):
            return ()
        fields: JsonObject = dict.fromkeys(self._media.get("encoding") or ())
        for node in (self._node, *list_branches(self._schema)):
            fields |= self._schemas.list_fields(node)
        return tuple(self._build_field(name, node) for name, node in fields.items())

    def _build_field(self, name: str, node: Any) -> Parameter:
        encoding = (self._media.get("encoding") or {}).get(name) or {}
        file = self._find_file(node)
        declared = str(encoding.get("contentType") or (file or {}).get("contentMediaType") or "")
        options = (option.strip() for option in declared.split(","))
        media_type = next(
            (option for option in options if MEDIA_TYPE.fullmatch(option) and "*" not in option),
            None,
        )
        schema = self._schemas.merge_schema(node)
        # OpenAPI 3.1 describes raw bytes by a schema with no type.
        is_untyped = not list_types(schema) and not list_branches(schema)
        if file or (declared and is_untyped and not is_json(declared)):
            return Parameter(wire_name=name, location="field", style="file", media_type=media_type)
        style = encoding.get("style")
        return Parameter(
            wire_name=name,
            location="field",
            style=style or ("json" if is_json(declared) else None),
            explode=encoding.get("explode"),
            media_type=media_type,
        )

    def _find_file(self, node: Any, nesting: int = MAX_FILE_NESTING) -> JsonObject | None:
        """Return the schema of the file that `node` is, or is an array or a union of."""
        schema = self._schemas.merge_schema(node)
        media_type = str(schema.get("contentMediaType") or "")
        is_raw = media_type and not is_json(media_type) and "contentEncoding" not in schema
        if is_raw or schema.get("type") == "file" or schema.get("format") == "binary":
            return schema
        children = [schema.get("items"), *list_branches(schema)] if nesting and schema else []
        return next(filter(None, (self._find_file(child, nesting - 1) for child in children)), None)


def _allow_removal(schema: JsonObject) -> JsonObject:
    """Accept null for each optional property, which a JSON Merge Patch then removes."""
    patched = dict(schema)
    if properties := schema.get("properties"):
        required = schema.get("required", ())
        patched["properties"] = {
            name: _allow_removal(field) if name in required else allow_null(_allow_removal(field))
            for name, field in properties.items()
        }
    if isinstance(values := schema.get("additionalProperties"), dict):
        patched["additionalProperties"] = allow_null(_allow_removal(values))
    return patched
