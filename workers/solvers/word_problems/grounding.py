"""Detects numbers that a model invented because it was not shown the tools."""

import re

from app.core.text import QUANTITY_WORDS
from workers.solvers.base import NoAnswerError
from workers.solvers.word_problems.literals import NUMBER_LITERAL, NUMBER_PATTERN, parse_decimal

_QUANTITY_WORD = re.compile(rf"\b(?:{QUANTITY_WORDS})\b", re.IGNORECASE)
_CURRENCY = re.compile(r"[$€£]|\b(?:dollar|cent|euro|dime|nickel|quarter)s?\b", re.IGNORECASE)
_COMMON_CONSTANTS = {0, 0.25, 0.5, 1, 2, 3, 4, 5, 7, 12, 16, 24, 30, 52, 60, 100, 365, 1000}
"""Numbers that need not occur in the question, such as the number of weeks in a year."""


def check_numbers_grounded(question: str, reasoning: str, chain_text: str) -> None:
    """Raise `NoAnswerError` if the model used a price or number not derived from `question`."""
    if _CURRENCY.search(reasoning) and not _CURRENCY.search(question):
        raise NoAnswerError("the reasoning uses a price, but the question contains none")
    provided = {parse_decimal(literal) for literal in re.findall(NUMBER_PATTERN, question)}
    # Any number may be a percentage: a 20% change leads to 80, 120, 0.2, 0.8 or 1.2.
    percentages = {value for number in provided for value in (number, 100 - number, 100 + number)}
    ratios = {percentage / 100 for percentage in percentages}
    results = set(map(parse_decimal, re.findall(rf"= ?\$?({NUMBER_PATTERN})", reasoning)))
    allowed = _COMMON_CONSTANTS | percentages | ratios | results
    if _QUANTITY_WORD.search(question):
        allowed |= {*range(20), *range(20, 100, 10)}
    for step_text in re.findall(r"\[.*?\]", chain_text):
        for literal in NUMBER_LITERAL.findall(step_text):
            if parse_decimal(literal) not in allowed:
                raise NoAnswerError(f"the reasoning uses {literal}, which is not in the question")
