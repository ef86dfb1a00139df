"""Checks on a program before it runs. Each finding becomes a hint for the next program."""

import ast
import builtins
import re
from collections.abc import Callable, Iterator, Mapping
from difflib import get_close_matches

from app.core.json_schema import accepts_extra_properties, list_alternatives, list_enum_values
from app.core.tool import Tool
from workers.sandbox.errors import ProgramError
from workers.sandbox.imports import IMPLICIT_IMPORTS
from workers.sandbox.nodes import list_bound_names
from workers.solvers.program.functions import (
    BUILT_IN_FUNCTIONS,
    list_parameter_names,
    to_identifier,
)
from workers.solvers.program.suggestions import suggest_filter
from workers.tools.pagination.stubs import list_paging_parameters

NAME = re.compile(r"\S+( \S+)+|[A-Z][a-z]{2,}")
"""Several words, or one capitalized word, which ids rarely are."""
IDENTIFIER_PARAMETER = re.compile(r"(?i:(^|_)(ids?|uuid|e_?mail))$|[a-z]Ids?$")


def list_unknown_functions(tree: ast.Module, functions: Mapping[str, Tool]) -> list[str]:
    known = {*functions, *BUILT_IN_FUNCTIONS, *IMPLICIT_IMPORTS, *dir(builtins)}
    names = dict.fromkeys(name for name, _ in iter_calls(tree))
    return [name for name in names if name not in known | list_bound_names(tree)]


def check_calls(tree: ast.Module, functions: Mapping[str, Tool]) -> None:
    """Raise `ProgramError` for a redefined tool, or an unknown function or argument."""
    called_names = {name for name, _ in iter_calls(tree)}
    for node in ast.walk(tree):
        match node:
            case (
                ast.FunctionDef(name=name)
                | ast.AsyncFunctionDef(name=name)
                | ast.Name(id=name, ctx=ast.Store())
            ) if name in called_names and (name in functions or name in BUILT_IN_FUNCTIONS):
                raise ProgramError(f"{name} is already defined: only call it", node.lineno)
    for name in list_unknown_functions(tree, functions):
        suggestions = "".join(
            f"; is it {match}?" for match in get_close_matches(name, functions, 1)
        )
        raise ProgramError(f"there is no function named {name}{suggestions}")
    for name, call in iter_calls(tree):
        if name in functions and not accepts_extra_properties(functions[name].parameters):
            _check_keywords(name, call, functions)


def find_invented_identifier(
    tree: ast.Module, functions: Mapping[str, Tool], is_known: Callable[[str | int], bool]
) -> ProgramError | None:
    """Return a finding for a literal id or email address that is a name, or is not known."""
    constants = find_constant_variables(tree)
    for name, call in iter_calls(tree):
        if tool := functions.get(name):
            for parameter, node in _iter_arguments(call, tool):
                node = constants.get(node.id, node) if isinstance(node, ast.Name) else node
                for literal in _list_literals(node) if _takes_identifier(tool, parameter) else ():
                    is_name = NAME.fullmatch(str(literal))
                    if is_name or not is_known(literal):
                        problem = "a name, not an id" if is_name else "a guess"
                        advice = "Find the record in a list, and pass its field"
                        return ProgramError(
                            f"{parameter}={literal!r} is {problem}. {advice}", call.lineno
                        )
    return None


def is_whole_token(literal: str | int, text: str) -> bool:
    pattern = rf"(?<![^\W_])(?<!\d[.,]){re.escape(str(literal))}(?![^\W_]|[.,]\d)"
    return re.search(pattern, text, re.IGNORECASE) is not None


def iter_calls(tree: ast.AST) -> Iterator[tuple[str, ast.Call]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            yield node.func.id, node


def _check_keywords(name: str, call: ast.Call, functions: Mapping[str, Tool]) -> None:
    tool = functions[name]
    parameters = list(map(to_identifier, list_parameter_names(tool)))
    paging_parameters = list(map(to_identifier, list_paging_parameters(tool)))
    for keyword in call.keywords:
        if keyword.arg in paging_parameters:
            message = f"{name}() returns all its rows at once: remove {keyword.arg}"
            raise ProgramError(message, call.lineno)
        if keyword.arg not in (None, "max_items", *parameters):
            message = f"{name}() has no argument {keyword.arg}"
            advice = suggest_filter(tool, keyword, list(functions.values()))
            raise ProgramError(f"{message}. {advice}", call.lineno)


def _iter_arguments(call: ast.Call, tool: Tool) -> Iterator[tuple[str, ast.expr]]:
    yield from zip(list_parameter_names(tool), call.args, strict=False)
    yield from ((keyword.arg, keyword.value) for keyword in call.keywords if keyword.arg)


def _takes_identifier(tool: Tool, parameter: str) -> bool:
    schema = tool.parameters.get("properties", {}).get(parameter)
    is_enum = any(map(list_enum_values, list_alternatives(schema)))
    return bool(IDENTIFIER_PARAMETER.search(parameter)) and not is_enum


def _list_literals(node: ast.expr) -> list[str | int]:
    elements = node.elts if isinstance(node, ast.List | ast.Tuple) else [node]
    values = [element.value for element in elements if isinstance(element, ast.Constant)]
    return [value for value in values if isinstance(value, str | int)]


def find_constant_variables(tree: ast.Module) -> dict[str, ast.expr]:
    """Return the value of each variable that is assigned exactly once."""
    stores = [n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and type(n.ctx) is ast.Store]
    return {
        target.id: node.value
        for node in ast.walk(tree)
        if isinstance(node, ast.Assign)
        for target in node.targets
        if isinstance(target, ast.Name) and stores.count(target.id) == 1
    }
