"""Converts GSM8K's rationales to chains: `48/2 = <<48/2=24>>24` becomes `[48 / 2 = y1]`."""

import re

from toolsolve.lab.questions import CALCULATOR_ANNOTATION, OPERATOR
from workers.solvers.word_problems.abstraction import convert_to_chain

# The text usually repeats the expression before its annotation, and the result after it.
ANNOTATED_EQUATION = re.compile(
    r"(?:(?<![\w.,$])(?P<prose_expression>[$(]*\.?\d[-+*/x×÷–−\d.,$%() ]{0,200})= *)?"
    rf"(?P<currency>\$?) ?{CALCULATOR_ANNOTATION.pattern}\$?-?[\d,]*\.?\d*(?<![.,])"
)
DIGITS = re.compile(r"\d+")
SEPARATOR = "\N{INVISIBLE SEPARATOR}"
"""Keeps the text around an annotated expression from being parsed as part of it."""


def convert_rationale(rationale: str, answer: str) -> str:
    text = ANNOTATED_EQUATION.sub(_rewrite_annotation, rationale)
    text = re.sub(r" +", " ", text).replace("\n ", "\n").strip()
    return convert_to_chain(f"{text}\nThe answer is {answer}.").replace(SEPARATOR, "")


def _rewrite_annotation(match: re.Match[str]) -> str:
    prose_expression, currency, expression, result = match.groups("")
    prefix = f"{prose_expression.rstrip()} = " if prose_expression else ""
    if not OPERATOR.search(expression):
        return f" {prefix}{currency}{result}"
    preceding_text = match.string[: match.start()].rstrip()
    if len(DIGITS.findall(prose_expression)) > 1 and not preceding_text.endswith(tuple("-+*/×÷")):
        prefix = ""
    expression = OPERATOR.sub(lambda operator: f" {operator[0].strip()} ", expression.lstrip("+"))
    return f" {prefix}{SEPARATOR}{expression} = {result}{SEPARATOR}"
