"""Derives, from the tools' types, the call that a failed program probably needs."""

import ast
import re
from collections.abc import Sequence

from app.core.events import ResultEvent
from app.core.tool import Tool
from workers.sandbox.errors import ProgramError
from workers.solvers.base import FullResult
from workers.solvers.program.observations import Observations
from workers.tools.pagination.stubs import get_result_shape

MAX_LINE_CHARS = 300
LOOP_IN_ARGUMENT = re.compile(r"(?P<call>\b\w+\([^()]*\w=[^()]+?) for (?P<loop>\w+ in \w+)\)")
NAME_SUFFIXES = ("name", "title", "subject", "label")


def suggest_comprehension(code: str, error: ProgramError) -> ProgramError:
    """Explain a syntax `error` that is a loop inside an argument: `f(id=i for i in ids)`."""
    line = "".join(code.splitlines()[(error.line or 1) - 1 :][:1])[:MAX_LINE_CHARS]
    if match := LOOP_IN_ARGUMENT.search(line):
        rows = f"[row for {match['loop']} for row in {match['call']})]"
        return ProgramError(f"an argument takes one value. Use {rows}", error.line)
    return error


def suggest_filter(tool: Tool, argument: ast.keyword, tools: Sequence[Tool]) -> str:
    """Return a hint for an `argument` that `tool` does not take."""
    for other in tools:
        if other.parameters.get("required") == [argument.arg] and not other.writes:
            return f"Use {other.name}({ast.unparse(argument)})"
    match get_result_shape(tool):
        case [dict(record)] if argument.arg in record:
            condition = f'row["{argument.arg}"] == {ast.unparse(argument.value)}'
            return f"Use [row for row in {tool.name}() if {condition}]"
    return "Get the rows without it and filter them in code, or use another function"


def suggest_name_lookup(
    failure: ResultEvent, tree: ast.Module, tools: Sequence[Tool]
) -> str | None:
    """Return a hint for a call that got a 404 because it was given a name instead of an id."""
    record = next(tool.response for tool in tools if tool.name == failure.tool)
    arguments = (failure.arguments or {}).items()
    literals = [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)]
    names = [
        (key, value) for key, value in arguments if isinstance(value, str) and value in literals
    ]
    if not (isinstance(record, dict) and len(names) == 1):
        return None
    [(parameter, name)] = names
    fields = [field for field in record if field.lower().endswith(NAME_SUFFIXES)]
    if not fields or parameter in fields or any(map(str.isdigit, name)):
        return None
    for tool in tools:
        if get_result_shape(tool) == [record] and not tool.parameters.get("required"):
            lookup = f'next(row for row in {tool.name}() if row["{fields[0]}"] == {name!r})'
            return f"{name!r} is not a valid {parameter}. Get that record with {lookup}"
    return None


def suggest_key_lookup(
    outcomes: Sequence[FullResult], observations: Observations, tools: Sequence[Tool]
) -> str | None:
    """Return a hint for a search that was given a key, which another tool takes directly."""
    for outcome in (outcome for outcome in outcomes if outcome.value == []):
        for value in (outcome.result.arguments or {}).values():
            for tool in tools:
                match tool.parameters.get("required"):
                    case [field] if observations.has_field_value(field, value):
                        return f"{outcome.result.tool} found no rows. Use {tool.name}({field}=...)"
    return None
