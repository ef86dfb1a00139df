"""The names by which a program calls tools."""

import builtins
import keyword
import re
from collections import Counter
from collections.abc import Sequence

from app.core.tool import Tool
from workers.tools.pagination.stubs import list_paging_parameters

BUILT_IN_FUNCTIONS = ("search_tools", "give_up", "ask_user", "sleep")
RESERVED_NAMES = frozenset({*BUILT_IN_FUNCTIONS, *dir(builtins), "answer"})


def to_identifier(name: str) -> str:
    identifier = re.sub(r"\W", "_", name)
    if not identifier.isidentifier():
        identifier = f"_{identifier}"
    return f"{identifier}_" if keyword.iskeyword(identifier) else identifier


def assign_function_names(tools: Sequence[Tool]) -> dict[str, Tool]:
    """Return `tools` by the name that a prompt shows: a short one where that is unambiguous."""
    short_names = list(map(_shorten_name, tools))
    counts = Counter([*short_names, *(tool.name for tool in tools)])
    return {
        name if name and counts[name] == 1 else to_identifier(tool.name): tool
        for name, tool in zip(short_names, tools, strict=True)
    }


def index_functions(tools: Sequence[Tool]) -> dict[str, Tool]:
    """Return `tools` by every name that a program may use."""
    return {to_identifier(tool.name): tool for tool in tools} | assign_function_names(tools)


def list_parameter_names(tool: Tool) -> list[str]:
    """List the parameters of `tool` in the order of its stub: required ones first."""
    required = tool.parameters.get("required", ())
    hidden = list_paging_parameters(tool)
    names = [name for name in tool.parameters.get("properties", ()) if name not in hidden]
    return sorted(names, key=lambda name: name not in required)


def _shorten_name(tool: Tool) -> str | None:
    """Return the tool's name in snake case without `_for_{api}`, unless that is a single word.

    A program is likely to use a single word as a variable.
    """
    name = tool.name.rpartition("_for_")[0]
    snake_case = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|\W+", "_", tool.operation).lower()
    if snake_case.replace("_", "") == name.replace("_", ""):
        name = snake_case.strip("_")
    return to_identifier(name) if "_" in name and name not in RESERVED_NAMES else None
