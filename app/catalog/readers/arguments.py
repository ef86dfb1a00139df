"""Flattening of an operation's parameters into one object of tool arguments."""

import re

from app.catalog.errors import SourceError
from app.catalog.names import make_unique_name
from app.catalog.readers.keywords import prepend_description
from app.catalog.readers.parsed_source import ParsedSource
from app.catalog.readers.url_templates import PLACEHOLDER
from app.core.tool import JsonObject, Parameter

MAX_PARAMETERS = 1000
OPERATOR = re.compile(r"[<>=!~]")


class ArgumentsBuilder:
    """Builds a tool's flat argument schema, and maps each argument to its HTTP parameter."""

    def __init__(self, source: ParsedSource) -> None:
        self.source = source
        self.parameters: dict[str, Parameter] = {}
        self.properties: JsonObject = {}
        self.required: list[str] = []
        self._colliding_names: set[str] = set()

    def add_argument(
        self, name: str, parameter: Parameter, schema: JsonObject, *, required: bool
    ) -> None:
        if self.source.is_hidden(name, parameter):
            return
        if len(self.parameters) == MAX_PARAMETERS:
            raise SourceError(f"the operation has more than {MAX_PARAMETERS} parameters")
        preferred, name = name, make_unique_name(name or "parameter", self.parameters)
        self.parameters[name] = parameter
        self.properties[name] = schema
        if required:
            self.required.append(name)
        if preferred and name != preferred:
            self._colliding_names |= {name, preferred}
            if parameter.wire_name == preferred != self.parameters[preferred].wire_name:
                # An argument that is named exactly as a parameter must set that parameter.
                self._swap_arguments(name, preferred)

    def prioritize_fields(self, wire_names: list[str]) -> None:
        """List these body fields before the optional arguments, which a short prompt truncates."""
        for name, parameter in self.parameters.items():
            is_prioritized = parameter.location == "field" and parameter.wire_name in wire_names
            if not is_prioritized and name not in self.required:
                self.properties[name] = self.properties.pop(name)

    def list_unbound_placeholders(self, url: str) -> list[str]:
        """List the placeholders of `url` that have no path parameter."""
        bound_names = {
            parameter.wire_name
            for parameter in self.parameters.values()
            if parameter.location == "path"
        }
        return [name for name in dict.fromkeys(PLACEHOLDER.findall(url)) if name not in bound_names]

    def build_schema(self) -> JsonObject:
        properties = {name: self._build_property(name) for name in self.properties}
        return {"type": "object", "properties": properties, "required": self.required}

    def _build_property(self, name: str) -> JsonObject:
        """Return the schema of the argument `name`, stating its wire name if that is ambiguous."""
        schema: JsonObject = self.properties[name]
        parameter = self.parameters[name]
        is_ambiguous = name in self._colliding_names or OPERATOR.search(parameter.wire_name)
        if name == parameter.wire_name or not is_ambiguous:
            return schema
        kind = "body field" if parameter.location == "field" else f"{parameter.location} parameter"
        return prepend_description(schema, f"The {kind} `{parameter.wire_name}`.")

    def _swap_arguments(self, first: str, second: str) -> None:
        self.parameters[first], self.parameters[second] = (
            self.parameters[second],
            self.parameters[first],
        )
        properties = self.properties
        properties[first], properties[second] = properties[second], properties[first]
        self.required = [{first: second, second: first}.get(name, name) for name in self.required]
