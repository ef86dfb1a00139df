"""Applies a source's `pagination` rules to its tools."""

from app.catalog.spec import PaginationRule
from app.core.pagination import Pagination
from app.core.tool import HttpEndpoint, McpEndpoint, Parameter, Tool


def apply_rule(tool: Tool, rule: PaginationRule) -> Tool | None:
    """Return `tool` paged by `rule`, or None if the rule cannot apply to it."""
    if tool.writes or not isinstance(tool.endpoint, HttpEndpoint | McpEndpoint):
        return None
    position_type = "integer" if rule.scheme in ("page", "offset") else "string"
    for name, kind in ((rule.parameter, position_type), (rule.size_parameter, "integer")):
        if name and not _has_parameter(tool, name):
            if not rule.tools or not isinstance(tool.endpoint, HttpEndpoint):
                return None
            tool = _add_query_parameter(tool, tool.endpoint, name, kind)
    pagination = Pagination(**rule.model_dump(exclude={"tools"}))
    return tool.model_copy(update={"pagination": pagination})


def _has_parameter(tool: Tool, name: str) -> bool:
    """Check for `name` as an argument, a name on the wire, or `argument.field`."""
    properties = tool.parameters.get("properties", {})
    wires = tool.endpoint.parameters.values() if isinstance(tool.endpoint, HttpEndpoint) else ()
    parent, _, field = name.partition(".")
    is_field = field in properties.get(parent, {}).get("properties", {})
    return is_field or name in properties or any(wire.wire_name == name for wire in wires)


def _add_query_parameter(tool: Tool, endpoint: HttpEndpoint, name: str, kind: str) -> Tool:
    """Add a parameter that the API's document omits."""
    wires = endpoint.parameters | {name: Parameter(wire_name=name, location="query")}
    properties = tool.parameters.get("properties", {}) | {name: {"type": kind}}
    return tool.model_copy(
        update={
            "parameters": tool.parameters | {"properties": properties},
            "endpoint": endpoint.model_copy(update={"parameters": wires}),
        }
    )
