"""Distinguishes word problems from questions that need tools, which a small model cannot do."""

import re
from collections.abc import Sequence
from functools import lru_cache

from app.core.text import QUANTITY_WORDS, contains_quantity, extract_stems
from app.core.tool import Tool
from workers.solvers.word_problems.literals import NUMBER_PATTERN

MAX_SHARED_STEMS = 1
"""A question that shares more stems with one tool is treated as a request for that tool."""
MAX_QUESTION_CHARS = 2000

_QUANTITY = re.compile(rf"{NUMBER_PATTERN}|\b(?:{QUANTITY_WORDS})\b", re.IGNORECASE)
_ARITHMETIC = re.compile(
    rf"(?:[\d\W]|\b(?:{QUANTITY_WORDS}"
    "|one|what|s|is|are|how|much|please|calculate|compute|evaluate|work"
    "|out|solve|find|for|if|[xyn]|a|the|of|and|by|to|from|add|subtract|multiply|divide|plus|minus"
    "|times|multiplied|divided|over|percent|sum|product|difference|between|average|mean|square"
    r"|squared|cube|cubed|root|sqrt|power|value|result|exactly)\b|(?<=\d)[xyn]\b)*+",
    re.IGNORECASE,
)
_AMOUNT_QUESTION = re.compile(
    r"\bhow (many|much|long|far|old|fast|tall)\b|\b(what|calculate|find|work out)\b", re.IGNORECASE
)
# Excludes percentages and multiples, whose base value may have to come from a tool.
_ABSOLUTE_AMOUNT = re.compile(
    rf"(?>{_QUANTITY.pattern})(?<!half)(?<!twice)(?! ?%| percent| times)", re.IGNORECASE
)
_SENTENCE_BOUNDARY = re.compile(r"(?<=[.?!])\s+")
_PREMISE_MARKER = re.compile(r"\b(?:if|when|given)\b|, (?:how|what)\b", re.IGNORECASE)
# Identifiers, dates, URLs and commands, which do not occur in word problems.
_TOOL_REQUEST_MARKER = re.compile(
    r"\b[A-Z]+-?\d|\d{4}-\d\d|[#@_]|://|\b(?:ids?|ID|convert|look up|please|can you|could you)\b"
    r"|\b(?:Convert|Look up|Please|Can you|Could you|Get|Fetch|Show|List|Search|Give|Tell)\b"
)
# Matches "order" in "order 5002".
_NUMBER_LABEL = re.compile(r"(\w+) \d+(?![\d.,]*%)")
_STOP_WORDS = re.compile(
    "the|and|for|with|from|that|thi|are|all|any|one|two|each|per|how|many|much|what|when|get|give"
    "|list|number|total|value|amount|time|day|have|new|now|out|into|not|more|than|left"
)


def is_arithmetic(question: str) -> bool:
    """Return whether `question` consists only of numbers, operators and math vocabulary."""
    return contains_quantity(question) and bool(_ARITHMETIC.fullmatch(question))


def is_word_problem(question: str, tools: Sequence[Tool]) -> bool:
    """Return whether `question` can be answered from the quantities in it, without `tools`."""
    if len(question) > MAX_QUESTION_CHARS:
        return False
    if is_arithmetic(question):
        return True
    *premises, last_sentence = _SENTENCE_BOUNDARY.split(question)
    premise_text = " ".join(
        [*premises, last_sentence if _PREMISE_MARKER.search(last_sentence) else ""]
    )
    if len(_QUANTITY.findall(question)) < 2 or not _ABSOLUTE_AMOUNT.search(premise_text):
        return False
    if _TOOL_REQUEST_MARKER.search(question) or not _AMOUNT_QUESTION.search(question):
        return False
    question_stems = _extract_stems(question)
    label_stems = _extract_stems(" ".join(_NUMBER_LABEL.findall(question)))
    return not any(
        len(question_stems & _extract_tool_stems(tool)) > MAX_SHARED_STEMS
        or label_stems & _extract_stems(tool.name)
        for tool in tools
    )


def _extract_tool_stems(tool: Tool) -> frozenset[str]:
    required_names = tool.parameters.get("required", ())
    return _extract_stems(" ".join([tool.name, tool.description[:80], *required_names]))


@lru_cache(maxsize=1024)
def _extract_stems(text: str) -> frozenset[str]:
    return extract_stems(text, _STOP_WORDS)
