"""Adds security, event schemas and examples to the OpenAPI document, at no per-request cost."""

from typing import Any

from fastapi import FastAPI

from app.api.auth import PUBLIC_PATHS
from app.core.tool import JsonObject

DESCRIPTION = """\
Start with `POST /solve`. Its examples that name `demo` need `toolsolve serve --demo`.
If the service has API keys, press **Authorize** and paste one.

The same tasks can be watched in [the console](.), and started through `/v1` by OpenAI clients and
through `/mcp` by MCP clients.
"""
EXAMPLES: dict[str, JsonObject] = {
    "Arithmetic": {"query": "What is 17% of 2,350?"},
    "A program that joins two paged lists": {
        "query": "Which currency is used in the northernmost city?",
        "tools": ["demo"],
    },
    "A search that backtracks": {
        "query": "What is the flight distance from Oslo to Rome?",
        "solver": "dfsdt",
        "tools": ["demo"],
    },
    "A follow-up, within limits": {
        "query": "What time is it there?",
        "context": "user: What is the capital of Kenya?\nassistant: Nairobi.",
        "tools": ["demo"],
        "limits": {"max_model_calls": 10, "timeout_s": 120},
    },
    "Each step as it happens": {"query": "What is 17% of 2,350?", "solver": "coa", "stream": True},
}


def _build_reference(name: str) -> JsonObject:
    return {"$ref": f"#/components/schemas/{name}"}


EVENT_STREAM_CONTENT = {"text/event-stream": {"schema": _build_reference("TaskEvent")}}


def extend_openapi_document(app: FastAPI) -> None:
    generate_document = app.openapi

    def get_document() -> dict[str, Any]:
        document = generate_document()
        if "security" not in document:
            _add_security_scheme(document)
            _add_event_schemas(document["components"]["schemas"])
            body = document["paths"]["/solve"]["post"]["requestBody"]["content"]["application/json"]
            body["examples"] = {name: {"value": value} for name, value in EXAMPLES.items()}
        return document

    app.description = DESCRIPTION
    app.openapi = get_document  # type: ignore[method-assign]


def _add_security_scheme(document: JsonObject) -> None:
    document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"key": []}]
    for path in filter(PUBLIC_PATHS.fullmatch, document["paths"]):
        for operation in document["paths"][path].values():
            operation["security"] = []


def _add_event_schemas(schemas: JsonObject) -> None:
    task_properties = schemas["Task"]["properties"]
    step_types = list(schemas["Step"]["discriminator"]["mapping"])
    schemas["TaskEvent"] = {
        "description": "One server-sent event, with its `data` parsed as JSON.",
        "oneOf": [
            _build_event_schema("StepEvent", step_types, _build_reference("Step")),
            _build_event_schema(
                "StatusEvent", ["status"], _build_object_schema(status=task_properties["status"])
            ),
            _build_event_schema("FirstOrLastEvent", ["task", "done"], _build_reference("Task")),
        ],
    }


def _build_event_schema(title: str, names: list[str], data: JsonObject) -> JsonObject:
    id_schema = {
        "type": "string",
        "description": "Starts at 0. To resume, send it as `Last-Event-ID`.",
    }
    return {"title": title} | _build_object_schema(
        id=id_schema, event={"type": "string", "enum": names}, data=data
    )


def _build_object_schema(**properties: JsonObject) -> JsonObject:
    return {"type": "object", "properties": properties, "required": list(properties)}
