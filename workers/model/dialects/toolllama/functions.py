"""Builds the system turn, which lists tools as Python dicts, as in the training data."""

from collections.abc import Callable, Sequence
from typing import Any

from app.core.json_schema import list_alternatives, list_non_null_alternatives
from app.core.tool import HttpEndpoint, JsonObject, Tool
from workers.model.dialects.toolllama.parser import FINISH, GIVE_ANSWER, GIVE_UP

type TemplateRenderer = Callable[..., str]

MAX_API_DESCRIPTION_CHARS = 512
MAX_DESCRIPTION_CHARS = 256
MAX_ENUM_VALUES = 20
MAX_NESTING = 2
# Limits per tool, so that eight of the largest tools leave space in 8,192 tokens.
MAX_DETAILED_PARAMETERS_CHARS = 1000
MAX_PARAMETERS_CHARS = 1600


def build_system_turn(tools: Sequence[Tool], render: TemplateRenderer) -> str:
    api_descriptions = {tool.api: tool.api_description for tool in tools}
    lines = [
        f"{number}.{api}: {_format_api_description(text)}\n"
        for number, (api, text) in enumerate(api_descriptions.items(), 1)
    ]
    functions = [_format_function(tool, render) for tool in tools]
    functions.append(build_finish_function(render("finish"), render("final_answer")))
    return render("system", tools="".join(lines), functions=str(functions))


def _format_api_description(text: str) -> str:
    return text[:MAX_API_DESCRIPTION_CHARS].replace("\n", "").strip() or "None"


def _format_function(tool: Tool, render: TemplateRenderer) -> JsonObject:
    required = tool.parameters.get("required", [])
    properties = _format_properties(tool.parameters.get("properties", {}), required)
    description = tool.description.strip()
    if isinstance(tool.endpoint, HttpEndpoint) and tool.endpoint.toolbench:
        # As in training, the description uses the function's name, and every number is an integer.
        if tool.operation:
            description = description.replace(tool.operation, tool.name)
        for spec in properties.values():
            spec["type"] = "integer" if spec["type"] == "number" else spec["type"]
    return {
        "name": tool.name,
        "description": render(
            "function", tool=tool.api, description=description[:MAX_DESCRIPTION_CHARS]
        ),
        "parameters": {
            "type": "object",
            "properties": properties,
            "required": required,
            "optional": [name for name in properties if name not in required],
        },
    }


def _format_properties(schemas: JsonObject, required: Sequence[str]) -> JsonObject:
    """Format `schemas`. As size grows, optional ones are reduced to a type, then omitted."""
    properties, used_chars = {}, 0
    for name, schema in schemas.items():
        spec = _format_property(schema)
        if name not in required and used_chars + len(str(spec)) > MAX_DETAILED_PARAMETERS_CHARS:
            spec = {"type": spec["type"]}
        if name in required or used_chars < MAX_PARAMETERS_CHARS:
            properties[name] = spec
            used_chars += len(name) + len(str(spec))
    return properties


def _format_property(schema: Any) -> JsonObject:
    schema = _select_alternative(schema)
    shape = _format_shape(schema, MAX_NESTING)
    description = str(schema.get("description", ""))[:MAX_DESCRIPTION_CHARS]
    spec = {"type": shape["type"], "description": description} | shape
    for example in (*schema.get("examples", ()), schema.get("default")):
        if example not in (None, ""):
            return spec | {"example_value": example}
    return spec


def _format_shape(schema: JsonObject, nesting: int) -> JsonObject:
    """Return the type of `schema`, and the enum and nested fields that OpenAPI may add."""
    shape = {"type": schema.get("type", "string")}
    if schema.get("enum"):
        shape["enum"] = schema["enum"][:MAX_ENUM_VALUES]
    if nesting and schema.get("items"):
        shape["items"] = _format_shape(_select_alternative(schema["items"]), nesting - 1)
    if nesting and schema.get("properties"):
        fields = schema["properties"].items()
        shape["properties"] = {
            name: _format_shape(_select_alternative(field), nesting - 1) for name, field in fields
        }
    return shape


def _select_alternative(schema: Any) -> JsonObject:
    """Return the first non-null alternative of `schema`, or else its first alternative."""
    return (list_non_null_alternatives(schema) or list_alternatives(schema))[0]


def build_finish_function(description: str, answer_description: str | None = None) -> JsonObject:
    """Build the schema of `Finish`, the function with which the model answers or gives up."""
    final_answer = {"type": "string"}
    if answer_description is not None:
        final_answer["description"] = answer_description
    return {
        "name": FINISH,
        "description": description,
        "parameters": {
            "type": "object",
            "properties": {
                "return_type": {"type": "string", "enum": [GIVE_ANSWER, GIVE_UP]},
                "final_answer": final_answer,
            },
            "required": ["return_type"],
        },
    }
