"""Turn a schema and a model's arguments into the request that would be sent."""

import json

from app.core.events import ToolCall
from tests.support.openapi_checks import parse_request
from tests.support.sources import build_openapi_document, read_single_tool
from workers.tools.transports.http.request import build_request
from workers.tools.validation import validate_call


def build_reference(name):
    return {"$ref": f"#/components/schemas/{name}"}


def object_schema(*required, **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def build_body_tool(schema, media_type="application/json", method="post", schemas=None, **media):
    body = {"required": True, "content": {media_type: {"schema": schema, **media}}}
    return build_tool({"requestBody": body}, method, components={"schemas": schemas or {}})


def build_tool(operation, method="get", **document):
    return read_single_tool(build_openapi_document({"/x": {method: operation}}, **document))


def validate_arguments(tool, arguments):
    return validate_call(ToolCall(tool=tool.name, arguments=arguments), tool, skip_validation=False)


def receive_request(tool, arguments):
    """Return the request for `arguments` as a server would parse it."""
    request = build_request(tool.endpoint, validate_arguments(tool, arguments))
    return parse_request(
        request.method, request.url.raw_path_qs, request.headers, request.body or b""
    )


def receive_json(tool, arguments):
    return json.loads(receive_request(tool, arguments).data)
