"""Renders tools as typed Python stubs, for the prompt of the program solver."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from app.core.json_schema import list_enum_values, list_non_null_alternatives
from app.core.shapes import MAP_KEY
from app.core.tool import JsonObject, Tool
from workers.solvers.program.functions import list_parameter_names, to_identifier
from workers.tools.pagination.stubs import get_result_shape

PYTHON_TYPES = {
    "string": "str",
    "integer": "int",
    "number": "float",
    "boolean": "bool",
    "array": "list",
    "object": "dict",
    "null": "None",
    "any": "Any",
}
RESERVED_TYPE_NAMES = ("None", "True", "False", "Any", "Literal")
LINK_FIELD = re.compile(r"(url|uri|href|link)s?$", re.IGNORECASE)
MAX_ENUM_VALUES = 12
MAX_ENVELOPE_FIELDS = 6


@dataclass(frozen=True)
class StubLimits:
    description_chars: int
    parameter_description_chars: int
    optional_parameters: int
    fields_by_depth: tuple[int, ...]


def render_stubs(
    functions: Mapping[str, Tool], shapes: Mapping[str, Any], limits: StubLimits
) -> str:
    """Render each function after the record types that it is the first to use."""
    renderer = _StubRenderer(limits)
    for name, tool in functions.items():
        renderer.add_function(name, tool, shapes.get(tool.name) or get_result_shape(tool))
    return "\n".join(renderer.lines)


class _StubRenderer:
    def __init__(self, limits: StubLimits) -> None:
        self.lines: list[str] = []
        self._limits = limits
        self._type_names: dict[str, str] = {}

    def add_function(self, name: str, tool: Tool, shape: Any) -> None:
        limits, schemas = self._limits, tool.parameters.get("properties", {})
        required = tool.parameters.get("required", ())
        names = list_parameter_names(tool)[: len(required) + limits.optional_parameters]
        parameters = [
            f"{to_identifier(name)}: {_render_schema(schemas[name], depth=2)}"
            + ("" if name in required else " = None")
            for name in names
        ]
        notes = [
            f"{to_identifier(name)}: {note}"
            for name in names
            if (note := _describe_parameter(schemas[name], limits.parameter_description_chars))
        ]
        result = self._render_shape(shape, name.partition("_for_")[0], depth=0)
        description = _shorten(tool.description, limits.description_chars)
        self.lines.append(f"def {name}({', '.join(parameters)}) -> {result}:")
        self.lines.append(f'    """{" ".join([description, *notes])}"""')

    def _render_shape(self, shape: Any, name: str, depth: int) -> str:
        if isinstance(shape, list):
            return f"list[{self._render_shape(shape[0], name, depth)}]" if shape else "list"
        if not isinstance(shape, dict):
            return " | ".join(PYTHON_TYPES.get(part, part) for part in (shape or "any").split("|"))
        if MAP_KEY in shape:
            return f"dict[str, {self._render_shape(shape[MAP_KEY], name, depth)}]"
        # Envelopes share their few field names. A wider record may be cut at different depths.
        key = repr(shape if len(shape) <= MAX_ENVELOPE_FIELDS else list(shape))
        if key in self._type_names:
            return self._type_names[key]
        if depth == len(self._limits.fields_by_depth):
            return "dict"
        # Links are the fields that a program is least likely to need.
        ranked = sorted(shape, key=lambda field: bool(LINK_FIELD.search(field)))
        kept = ranked[: self._limits.fields_by_depth[depth]]
        fields = [
            f"{_quote(f)}: {self._render_shape(shape[f], f, depth + 1)}" for f in shape if f in kept
        ]
        is_complete = len(kept) == len(shape)
        record = f"{{{', '.join(fields if is_complete else [*fields, '...'])}}}"
        if depth and len(shape) <= 3:
            return record
        type_name = self._choose_type_name(name)
        self._type_names[key if is_complete or not depth else f"{key} nested"] = type_name
        self.lines.append(f"{type_name} = {record}")
        return type_name

    def _choose_type_name(self, name: str) -> str:
        """Derive a type's name from the function or field that holds it."""
        words = re.findall(r"[^\W_]+", re.sub(r"_by_.*", "", name))
        singular = re.sub(r"ies$", "y", words[-1]) if words else "result"
        base = re.sub(r"(?<=ch)es$|(?<![su])s$", "", singular).capitalize()
        base = base if base.isidentifier() and base not in RESERVED_TYPE_NAMES else "Result"
        taken = set(self._type_names.values())
        candidates = (f"{base}{number}" for number in ("", *range(2, len(taken) + 2)))
        return next(candidate for candidate in candidates if candidate not in taken)


def _render_schema(schema: Any, depth: int) -> str:
    options = (_render_alternative(option, depth) for option in list_non_null_alternatives(schema))
    return " | ".join(dict.fromkeys(options)) or "None"


def _render_alternative(schema: JsonObject, depth: int) -> str:
    if values := list_enum_values(schema):
        literals = [*map(repr, values[:MAX_ENUM_VALUES]), *["..."][: len(values) > MAX_ENUM_VALUES]]
        return f"Literal[{', '.join(literals)}]"
    if schema.get("type") == "array" and schema.get("items"):
        return f"list[{_render_schema(schema['items'], depth)}]"
    if depth and (properties := schema.get("properties")):
        fields = (
            f"{_quote(name)}: {_render_schema(part, depth - 1)}"
            for name, part in properties.items()
        )
        return f"{{{', '.join(fields)}}}"
    return PYTHON_TYPES[schema.get("type", "any")]


def _describe_parameter(schema: Any, max_chars: int) -> str:
    if not isinstance(schema, dict):
        return ""
    description = _shorten(schema.get("description", ""), max_chars)
    if schema.get("default") not in (None, "", False):
        return f"{description} Default {_shorten(repr(schema['default']), 40)}".strip()
    return description


def _quote(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)


def _shorten(text: str, max_chars: int) -> str:
    """Return `text` as one sentence that is safe in a docstring."""
    text = " ".join(text.replace('"""', "'").replace("```", "").split())
    return f"{text[:max_chars].rstrip('.')}." if text else ""
