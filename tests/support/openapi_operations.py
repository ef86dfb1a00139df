"""A document's operations in OpenAPI 3 form, read without the product's code."""

import json

import yaml

from tests.support.openapi_values import resolve

METHODS = ("get", "head", "post", "put", "patch", "delete", "options")
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"
SCHEMA_KEYWORDS = ("type", "format", "items", "enum", "minimum", "maximum")


def load_document(path):
    text = path.read_text(encoding="utf-8")
    return json.loads(text) if path.suffix == ".json" else yaml.load(text, yaml.CSafeLoader)


def list_operations(document):
    """Yield the method, the path and the operation, with its parameters and body resolved."""
    for path, item in document["paths"].items():
        for method in filter(METHODS.__contains__, item):
            declared = [*item.get("parameters", ()), *item[method].get("parameters", ())]
            resolved = (resolve(document, parameter) for parameter in declared)
            # OpenAPI says to ignore a parameter for the Authorization header.
            parameters = [
                repair_enum(parameter)
                for parameter in resolved
                if parameter["name"] != "Authorization"
            ]
            if "swagger" in document:
                yield method, path, convert_swagger_operation(parameters, item[method])
            else:
                body = resolve(document, item[method].get("requestBody", {}))
                yield method, path, {"parameters": parameters, "requestBody": body}


def repair_enum(parameter):
    """Make each value in a string's enum valid: quote the numbers, and allow an empty string."""
    schema = parameter.get("schema", {})
    if schema.get("type") != "string" or "enum" not in schema:
        return parameter
    values = list(map(str, schema["enum"]))
    return parameter | {"schema": schema | {"enum": values}, "allowEmptyValue": "" in values}


def convert_swagger_operation(parameters, operation):
    """Restate an OpenAPI 2.0 operation as 3.0, because openapi-core does not read 2.0."""
    converted, body = [], {}
    form = {"type": "object", "properties": {}, "required": []}
    for parameter in parameters:
        name, required = parameter["name"], parameter.get("required", False)
        schema = {key: parameter[key] for key in SCHEMA_KEYWORDS if key in parameter}
        if parameter["in"] == "body":
            media_type = operation.get("consumes", ["application/json"])[0]
            content = {media_type: {"schema": parameter["schema"]}}
            body = {"required": required, "content": content}
        elif parameter["in"] == "formData":
            is_file = schema["type"] == "file"
            form["properties"][name] = {"type": "string", "format": "binary"} if is_file else schema
            form["required"] += [name] * required
            media_type = MULTIPART if MULTIPART in operation["consumes"] else FORM
            body = {"required": bool(form["required"]), "content": {media_type: {"schema": form}}}
        else:
            explode = parameter.get("collectionFormat") == "multi"
            location = {"name": name, "in": parameter["in"], "required": required}
            converted.append(location | {"schema": schema, "explode": explode})
    return {"parameters": converted, "requestBody": body}
