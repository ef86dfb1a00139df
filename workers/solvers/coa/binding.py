"""Binds the arguments of a call step to the parameters of its tool."""

from app.core.tool import JsonObject, Tool
from workers.solvers.coa.arguments import Expression, list_leaves
from workers.solvers.coa.references import PlaceholderError
from workers.solvers.coa.steps import CallStep


def bind_arguments(step: CallStep, tool: Tool | None) -> JsonObject:
    """Return the arguments of `step` by name. Positional ones bind to required parameters first.

    If `tool` is None because it was not offered, a positional argument is named by its index.
    """
    if tool is None:
        return {str(key): value for key, value in step.arguments.items()}
    required = tool.parameters.get("required", ())
    names = sorted(tool.parameters.get("properties", ()), key=lambda name: name not in required)
    try:
        arguments = {
            names[key] if isinstance(key, int) else key: value
            for key, value in step.arguments.items()
        }
    except IndexError:
        raise PlaceholderError(f"{tool.name} takes only {len(names)} arguments") from None
    if len(arguments) < len(step.arguments):
        raise PlaceholderError("an argument is given both by position and by name")
    return arguments


def find_ambiguous_placeholder(arguments: JsonObject, tool: Tool) -> str | None:
    """Return a placeholder that a write quotes, as in `"y1"`, where `tool` also accepts text."""
    for name, value in arguments.items():
        schema = tool.parameters.get("properties", {}).get(name)
        if isinstance(schema, dict) and schema.get("type") in ("integer", "number", "boolean"):
            continue
        for leaf in list_leaves(value):
            if isinstance(leaf, Expression) and leaf.is_ambiguous:
                return leaf.text
    return None
