"""The step types of a chain, and the parser for the text of one step."""

import re
from collections.abc import Set
from dataclasses import dataclass

from workers.calculator import MathError
from workers.calculator.parser import FUNCTION_ARITIES, find_unknowns, parse_expression
from workers.solvers.coa.arguments import (
    Arguments,
    ArgumentSyntaxError,
    list_references,
    parse_arguments,
)
from workers.solvers.coa.references import PLACEHOLDER_PATTERN, REFERENCE, find_placeholders

MAX_STEP_CHARS = 8000
ENTITY_KINDS = ("person", "group", "location", "culture", "date", "numeral")

CALL_PREFIX = re.compile(
    rf"\s*(?:(?P<target>{PLACEHOLDER_PATTERN})\s*=\s*)?(?:FUNC\s+)?"
    rf"(?!(?:{'|'.join(FUNCTION_ARITIES)}|{PLACEHOLDER_PATTERN})\()(?P<tool>[^\W\d][\w^]*)\("
)
_TARGET_SUFFIX = re.compile(
    rf"(?P<operator>-wiki->|-ner\((?P<kind>\w*)\)->|->|=)\s*(?P<name>(?-i:{PLACEHOLDER_PATTERN}))\Z",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Step:
    text: str
    """The source text, including the brackets."""
    target: str | None
    """The placeholder that is assigned. None for an equation: other steps decide its unknowns."""
    placeholders: frozenset[str]
    """The placeholders that the step references."""


@dataclass(frozen=True)
class EquationStep(Step):
    """`[3 * y1 + 5 = y2]`"""


@dataclass(frozen=True)
class CallStep(Step):
    """`[get_price(item="tea") = y1]`"""

    tool: str
    arguments: Arguments


@dataclass(frozen=True)
class SearchStep(Step):
    """`[director of Jaws -Wiki-> y1]`"""

    query: str


@dataclass(frozen=True)
class EntityStep(Step):
    """`[y1 -NER(person)-> y2]`"""

    source: str
    kind: str


@dataclass(frozen=True)
class InvalidStep(Step):
    """Text that is intended as a step but has a syntax error."""

    reason: str


def parse_step(text: str, known_names: Set[str], write_tools: Set[str]) -> Step | None:
    """Parse the bracketed `text`, or return None if it is prose.

    `known_names` are the placeholders of earlier steps.
    """
    body = text[1:-1].strip()
    suffix = _TARGET_SUFFIX.search(body)
    target = suffix["name"] if suffix else None
    expression = body[: suffix.start()].strip() if suffix else body
    try:
        if suffix and len(body) > MAX_STEP_CHARS:
            raise ArgumentSyntaxError(f"it is longer than {MAX_STEP_CHARS} characters")
        if suffix and suffix["operator"].lower() == "-wiki->":
            placeholders = frozenset(find_placeholders(expression))
            return SearchStep(text, target, placeholders, expression.strip('"'))
        if suffix and suffix["kind"] is not None:
            return _parse_entity(text, target, expression, suffix["kind"].lower())
        if prefix := CALL_PREFIX.match(expression):
            is_write = prefix["tool"] in write_tools
            return _parse_call(text, target or prefix["target"], prefix, known_names, is_write)
        return _parse_equation(text, body)
    except (ArgumentSyntaxError, MathError) as error:
        return InvalidStep(text, target, frozenset(), str(error)) if target else None


def _parse_entity(text: str, target: str | None, source: str, kind: str) -> Step:
    if kind not in ENTITY_KINDS:
        raise ArgumentSyntaxError(f"NER finds one of {', '.join(ENTITY_KINDS)}")
    return EntityStep(text, target, frozenset(find_placeholders(source)), source, kind)


def _parse_call(
    text: str, target: str | None, prefix: re.Match[str], known_names: Set[str], is_write: bool
) -> Step | None:
    remainder = prefix.string[prefix.end() :]
    if target is None:
        resembles_call = "_" in prefix["tool"] or "=" in remainder
        reason = "a call must end with its placeholder, as in `= y1`"
        return InvalidStep(text, None, frozenset(), reason) if resembles_call else None
    try:
        if not remainder.endswith(")"):
            raise ArgumentSyntaxError("a call must stand alone; work on its result in a later step")
        arguments = parse_arguments(remainder[:-1], known_names, is_write=is_write)
    except ArgumentSyntaxError as error:
        return InvalidStep(text, target, frozenset(), str(error))
    placeholders = frozenset(reference["name"] for reference in list_references(arguments))
    return CallStep(text, target, placeholders, prefix["tool"], arguments)


def _parse_equation(text: str, body: str) -> Step | None:
    placeholders = find_placeholders(body)
    if "=" not in body or not placeholders:
        return None
    unknowns = find_unknowns(parse_expression(REFERENCE.sub(r"\g<name>", body)))
    if invalid_names := unknowns - placeholders:
        raise MathError(f"{', '.join(sorted(invalid_names))} is not a number or a placeholder")
    return EquationStep(text, None, frozenset(placeholders))
