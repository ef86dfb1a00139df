"""Conversion of OpenAPI 2.0 operations to OpenAPI 3.0."""

from app.catalog.readers.openapi.media_types import FORM, MULTIPART
from app.catalog.readers.schemas import SchemaSimplifier
from app.core.tool import JsonObject

STYLES = {"ssv": "spaceDelimited", "pipes": "pipeDelimited", "tsv": "tabDelimited"}


def upgrade_operation(operation: JsonObject, schemas: SchemaSimplifier) -> JsonObject:
    consumes = operation.get("consumes") or schemas.document.get("consumes") or []
    upgraded: JsonObject = operation | {"parameters": []}
    fields = []
    for parameter in operation["parameters"]:
        if parameter.get("in") == "body":
            content = dict.fromkeys(consumes or ["application/json"], parameter)
            upgraded["requestBody"] = parameter | {"content": content}
        elif parameter.get("in") == "formData":
            fields.append(parameter)
        else:
            upgraded["parameters"].append(
                {"schema": parameter} | parameter | _convert_collection_format(parameter)
            )
    if fields:
        upgraded["requestBody"] = _build_form_body(fields, consumes)
    return upgraded


def _convert_collection_format(parameter: JsonObject) -> JsonObject:
    if parameter.get("type") != "array":
        return {}
    collection_format = parameter.get("collectionFormat", "csv")
    return {"style": STYLES.get(collection_format), "explode": collection_format == "multi"}


def _build_form_body(fields: list[JsonObject], consumes: list[str]) -> JsonObject:
    has_file = any((field.get("items") or field).get("type") == "file" for field in fields)
    is_multipart = has_file or (MULTIPART in consumes and FORM not in consumes)
    schema = {
        "properties": {field["name"]: field for field in fields},
        "required": [field["name"] for field in fields if field.get("required")],
    }
    encoding = {field["name"]: _convert_collection_format(field) for field in fields}
    content = {MULTIPART if is_multipart else FORM: {"schema": schema, "encoding": encoding}}
    return {"content": content, "required": bool(schema["required"])}
