"""Checks on a program that ran without an error, for mistakes that Python does not report."""

import ast
import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from app.core.json_schema import list_alternatives, list_enum_values
from app.core.tool import Tool
from workers.sandbox.errors import ProgramError
from workers.solvers.base import FullResult
from workers.solvers.program.checks import find_constant_variables, is_whole_token
from workers.solvers.program.observations import Observations

MAX_LISTED_VALUES = 8
MAX_LISTED_FIELDS = 30


def find_unknown_field(tree: ast.Module, observations: Observations) -> ProgramError | None:
    """Return a finding for a `.get("name")` of a field that no result has."""
    own_keys = {
        key.value
        for node in ast.walk(tree)
        for key in _list_defined_keys(node)
        if isinstance(key, ast.Constant)
    }
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        # A value of a result counts too, since it may be the key of a map that the program built.
        field = _get_field(call)
        if field and field not in own_keys and not observations.contains_value(field):
            return ProgramError(f"no result has a field {field!r}", call.lineno)
    return None


def find_misspelled_literal(tree: ast.Module, observations: Observations) -> ProgramError | None:
    """Return a finding for a comparison that fails only by case or punctuation."""
    for line, field, literal, values in _iter_unmatched_comparisons(tree, observations):
        for value in values:
            if _normalize(value) == _normalize(literal):
                return ProgramError(f"{field} is {value!r} in the data, not {literal!r}", line)
    return None


def find_omitted_condition(
    question: str, code: str, outcomes: Sequence[FullResult]
) -> ProgramError | None:
    """Return a finding for a boolean field that `question` names and `code` never tests."""
    for outcome in outcomes:
        match outcome.value:
            case [dict(row), *_]:
                for field, value in row.items():
                    word = re.sub(r"^(is|has)(_|(?=[A-Z]))", "", field).replace("_", " ")
                    if type(value) is bool and is_whole_token(word, question) and field not in code:
                        return ProgramError(f'the request says "{word}": test row["{field}"]')
    return None


def find_ambiguous_next(tree: ast.Module, outcomes: Sequence[FullResult]) -> ProgramError | None:
    """Return a finding for a `next()` that takes one of several rows with the same value."""
    for node in ast.walk(tree):
        match node:
            case ast.Call(
                ast.Name("next"),
                [ast.GeneratorExp(_, [ast.comprehension(ifs=[ast.Compare() as test])]), *_],
            ) if (field := _get_field(test.left)) and isinstance(test.ops[0], ast.Eq):
                value = getattr(test.comparators[0], "value", None)
                for outcome in outcomes if isinstance(value, str) else ():
                    rows = outcome.value if isinstance(outcome.value, list) else []
                    count = sum(isinstance(row, dict) and row.get(field) == value for row in rows)
                    if count > 1:
                        advice = "use a list of them all, not next()"
                        return ProgramError(f"{count} rows have {field} {value!r}: {advice}")
    return None


def find_unmatched_literal(
    tree: ast.Module, observations: Observations, tools: Sequence[Tool]
) -> ProgramError | None:
    """Return a finding for a field that is compared with a literal which it never equals."""
    for line, field, literal, values in _iter_unmatched_comparisons(tree, observations):
        if _is_enum_value(field, literal, tools):
            continue
        similar = [value for value in values if _normalize(literal) in _normalize(value)]
        count = MAX_LISTED_VALUES if similar or len(values) <= MAX_LISTED_VALUES else 2
        listed = ", ".join(map(repr, islice(similar or values, count)))
        return ProgramError(f"no row has {field} {literal!r}; some values are {listed}", line)
    return None


def find_empty_lookup(
    tree: ast.Module, outcomes: Sequence[FullResult], tools: Sequence[Tool]
) -> ProgramError | None:
    """Return a finding for a read that found nothing for a name which the program spells out."""
    for outcome in outcomes:
        for name, value in (outcome.result.arguments or {}).items():
            is_name = isinstance(value, str) and value[:1].isalpha() and is_literal_of(value, tree)
            if is_name and outcome.value == [] and not _is_enum_value(name, value, tools):
                return ProgramError(
                    f"{outcome.result.tool} has no rows for {name}={value!r}. If that is a "
                    f"condition and not a name, omit {name} and test the rows' fields in code"
                )
    return None


def describe_fields(outcomes: Sequence[FullResult]) -> str:
    """List the field names of the records that each tool returned."""
    fields_by_tool = {}
    for outcome in outcomes:
        value = outcome.value
        if isinstance(record := value[0] if value and isinstance(value, list) else value, dict):
            fields_by_tool[outcome.result.tool] = ", ".join(islice(record, MAX_LISTED_FIELDS))
    return "; ".join(f"{tool} has only {fields}" for tool, fields in fields_by_tool.items())


def is_literal_of(value: Any, tree: ast.Module) -> bool:
    """Return whether `value` is text that the program itself spells out."""
    literals = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return isinstance(value, str) and value in literals


def is_constant_answer(value: Any, tree: ast.Module) -> bool:
    """Return whether the program's only assignment to `answer` spells out `value`."""
    node = find_constant_variables(tree).get("answer")
    with suppress(ValueError, TypeError):
        return node is not None and bool(value) and ast.literal_eval(node) == value
    return False


def _is_enum_value(field: str, literal: str, tools: Sequence[Tool]) -> bool:
    """Return whether a tool documents `literal` for `field`, so that no rows is no mistake."""
    schemas = (tool.parameters.get("properties", {}).get(field) for tool in tools)
    options = (option for schema in schemas for option in list_alternatives(schema))
    declaration = re.compile(f'"{re.escape(field)}": "[^"]*{re.escape(repr(literal))}')
    return any(literal in list_enum_values(option) for option in options) or any(
        declaration.search(json.dumps(tool.response, ensure_ascii=False)) for tool in tools
    )


def _iter_unmatched_comparisons(
    tree: ast.Module, observations: Observations
) -> Iterator[tuple[int, str, str, Collection[Any]]]:
    constants = find_constant_variables(tree)
    for node in ast.walk(tree):
        match node:
            case ast.Compare(left, [operator], [right]) if field := _get_field(left):
                right = constants.get(right.id, right) if isinstance(right, ast.Name) else right
                values = observations.values_by_field.get(field, ())
                for literal in _list_compared_strings(operator, right) if values else ():
                    if literal not in values:
                        yield node.lineno, field, literal, values


def _list_compared_strings(operator: ast.cmpop, right: ast.expr) -> list[str]:
    match operator, right:
        case ast.Eq() | ast.NotEq(), ast.Constant(str(literal)):
            return [literal]
        case ast.In() | ast.NotIn(), ast.List(items) | ast.Tuple(items) | ast.Set(items):
            values = [item.value for item in items if isinstance(item, ast.Constant)]
            return [value for value in values if isinstance(value, str)]
    return []


def _normalize(value: Any) -> str:
    return re.sub(r"[\W_]", "", str(value).casefold())


def _get_field(node: ast.AST) -> str | None:
    match node:
        case (
            ast.Subscript(slice=ast.Constant(str(field)))
            | ast.Call(ast.Attribute(attr="get"), [ast.Constant(str(field)), *_])
            | ast.Attribute(attr=field)
        ):
            return field
    return None


def _list_defined_keys(node: ast.AST) -> list[ast.expr | None]:
    if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
        return [node.slice]
    return node.keys if isinstance(node, ast.Dict) else []
