"""Converts reasoning with concrete numbers into a chain with placeholders."""

import re
from decimal import Decimal

from workers import calculator
from workers.solvers.answers import find_stated_answer
from workers.solvers.word_problems.literals import NUMBER_LITERAL, NUMBER_PATTERN, parse_decimal

# Matches the units in "12 crates/day" or "$5 per box".
_UNIT = r"(?:[ /](?!x\b|of )[A-Za-z]+(?:-[A-Za-z]+)?)"
_TERM = rf"\(*-?[$€£]?(?:{NUMBER_PATTERN})%?{_UNIT}{{0,3}}\)*"
_CALCULATION = re.compile(
    rf"(?<![\w.,$€£(])(?P<expression>{_TERM}(?:(?: ?[-+*/x×÷^] ?|(?<=%) of ){_TERM}){{1,40}})"
    rf" ?= ?[$€£]?(?P<result>-?(?:{NUMBER_PATTERN}))"
    r"(?![.,]?\d|[a-z(]|%? ?[-+*/×÷^=:]|%? x |%? \d)"
)
# Text that makes the following match part of a longer expression, as in "half of 10 + 2 = 7".
_EXPRESSION_PREFIX = re.compile(
    r"([-+*/×÷^%\d)–]|\b(x|plus|minus|times|twice|(half|third|quarter) of)) *\Z", re.IGNORECASE
)


def convert_to_chain(reasoning: str) -> str:
    """Turn each calculation into a step, and replace later uses of its result with a placeholder.

    Executing the chain then corrects arithmetic errors and the values derived from them.
    """
    placeholders_by_value: dict[Decimal, str] = {}
    step_count = 0

    def insert_placeholders(text: str) -> str:
        return NUMBER_LITERAL.sub(
            lambda literal: placeholders_by_value.get(parse_decimal(literal[0]), literal[0]), text
        )

    def convert_calculation(match: re.Match[str]) -> str:
        nonlocal step_count
        if _EXPRESSION_PREFIX.search(reasoning[max(match.start() - 12, 0) : match.start()]):
            return match[0]
        expression = re.sub(_UNIT, "", match["expression"])
        units = set(re.findall(_UNIT, match["expression"]))
        if not _is_recomputable(expression, match["result"], len(units)):
            return match[0]
        step_count += 1
        step_text = f"[{insert_placeholders(expression.replace('x', '*'))} = y{step_count}]"
        placeholders_by_value[parse_decimal(match["result"])] = f"y{step_count}"
        return step_text

    chain_text = _CALCULATION.sub(convert_calculation, reasoning)
    prefix, answer, suffix = chain_text.rpartition(find_stated_answer(chain_text) or "\0")
    return prefix + insert_placeholders(answer) + suffix


def _is_recomputable(expression: str, result: str, unit_count: int) -> bool:
    """Return whether `result` is meant as the value of `expression`, not rounded or converted."""
    try:
        actual = calculator.evaluate_expression(expression)
        stated = calculator.evaluate_expression(result)
    except calculator.MathError:
        return False
    if unit_count > 1 and re.search("[-+]", expression):
        return actual == stated  # As in "100 dollars + 5 cents = 100.05".
    if unit_count and abs(actual - stated) > abs(actual) / 10:
        return False  # As in "2 hours + 30 = 150".
    is_rounded = stated.denominator == 1 and 0 < abs(actual - stated) < 1
    return actual == stated or not (is_rounded or stated in (actual * 100, actual / 100))
