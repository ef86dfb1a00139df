"""Turns the GET operations of an OpenAPI or Swagger document into callable tools."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import quote

import httpx

type Schema = dict[str, Any]

MAX_OBJECT_DEPTH = 2
PAGING_HEADERS = ("Link", "X-Total-Count")
SCHEMA_KEYWORDS = ("type", "enum", "items", "default", "minimum", "maximum", "description")


class ApiError(Exception):
    """An API call failed. The model is shown the message."""


@dataclass(frozen=True)
class Operation:
    name: str
    description: str
    """Ends with the result type, which as JSON Schema would overflow a small context window."""
    parameters: dict[str, Schema]
    required: list[str]
    call: Callable[[dict[str, Any]], Any]


class ApiClient:
    def __init__(self, base_url: str, headers: dict[str, str]) -> None:
        self.client = httpx.Client(base_url=base_url, headers=headers, timeout=30)
        self.paging_headers: dict[str, str] = {}

    def send_request(self, path: str, names: list[str], arguments: dict[str, Any]) -> Any:
        if unknown := arguments.keys() - set(names):
            raise ApiError(f"unknown arguments {sorted(unknown)}; the parameters are {names}")
        query = {name: value for name, value in arguments.items() if value is not None}
        for name in names:
            if f"{{{name}}}" in path:
                if name not in query:
                    raise ApiError(f"the argument {name} is required")
                path = path.replace(f"{{{name}}}", quote(str(query.pop(name)), safe=""))
        response = self.client.get(path, params=query)
        if not response.is_success:
            raise ApiError(f"HTTP {response.status_code}: {response.text[:500]}")
        headers = response.headers
        self.paging_headers = {name: headers[name] for name in PAGING_HEADERS if name in headers}
        is_json = "json" in headers.get("Content-Type", "")
        return response.json() if is_json else response.text


def build_operations(api: dict[str, Any]) -> list[Operation]:
    """`api` holds the fields of a `HostedApi`."""
    document, client = api["document"], ApiClient(api["base_url"], api["headers"])
    operations = [
        build_operation(document, path, item["get"], client)
        for path, item in document["paths"].items()
        if "get" in item and (not api["include"] or item["get"]["operationId"] in api["include"])
    ]
    description = "Returns the Link and X-Total-Count headers of the latest API response, if any."
    get_headers = Operation(
        "get_paging_headers", description, {}, [], lambda _: client.paging_headers
    )
    return [*operations, get_headers]


def build_operation(document: Schema, path: str, spec: Schema, client: ApiClient) -> Operation:
    parameters, required = {}, []
    for parameter in spec.get("parameters", []):
        schema = parameter | parameter.get("schema", {})
        schema |= schema.get("anyOf", [{}])[0]
        parameters[parameter["name"]] = {
            key: schema[key] for key in SCHEMA_KEYWORDS if key in schema
        }
        if parameter.get("required"):
            required.append(parameter["name"])
    response = resolve_reference(document, spec["responses"].get("200", {}))
    result = response.get("content", {}).get("application/json", response).get("schema", {})
    lines = [
        spec.get("summary"),
        spec.get("description"),
        f"Returns: {render_type(document, result)}",
    ]
    call = partial(client.send_request, path, list(parameters))
    return Operation(
        spec["operationId"], "\n".join(filter(None, lines)), parameters, required, call
    )


def resolve_reference(document: Schema, node: Schema) -> Schema:
    if "$ref" not in node:
        return node
    target = document
    for key in node["$ref"].split("/")[1:]:
        target = target[key]
    return target


def render_type(document: Schema, schema: Schema, depth: int = 0) -> str:
    schema = resolve_reference(document, schema)
    if "anyOf" in schema:
        return " | ".join(render_type(document, option, depth) for option in schema["anyOf"])
    if "enum" in schema:
        return " | ".join(map(json.dumps, schema["enum"])).replace('"', "'")
    if "items" in schema:
        return f"list[{render_type(document, schema['items'], depth)}]"
    if "properties" not in schema or depth == MAX_OBJECT_DEPTH:
        return schema.get("type", "any")
    fields = [
        f"{name}: {render_type(document, field, depth + 1)}"
        + (f" ({field['description']})" if "description" in field else "")
        for name, field in schema["properties"].items()
    ]
    return f"{{{', '.join(fields)}}}"
