"""Strict automatic grading of free-text answers.

A number must be the answer's first quantity. Identifiers, dates, denominators and the question's
own numbers are not quantities. Names must all appear, with no other candidate. Either kind of
answer is wrong if it is long, dumps records or lists alternatives.
"""

import re

from bench.exam.question import Names, Question

MAX_CHARACTERS = 300
MAX_CHARACTERS_PER_VALUE = 100
MAX_EXTRA_VALUES = 2
NUMBER = re.compile(r"(?<![\w#.-])-?\d+(?:\.\d+)?(?![\d-]|\.\d)")
NON_QUANTITY = re.compile(
    r"(?:\bid\b\W{0,3}|\bout of (?:the )?|^of (?:the |all )?)\d+", re.IGNORECASE
)
ALTERNATIVES = re.compile(r"\d,? (?:or|to) (?:maybe )?\$?\d|^\W*(?:[\d.]+[\s,;]+)+\d[\d.]*\W*$")
RECORD_FIELD = re.compile(r"""\w["']\s*:|\w=""")
NUMBER_WORDS = (
    *("zero", "one", "two", "three", "four", "five", "six"),
    *("seven", "eight", "nine", "ten", "eleven", "twelve"),
)


def grade_answer(question: Question, status: str, answer: str | None) -> bool:
    expected = question.expected
    if expected is None:
        return status != "answered"
    if status != "answered" or not answer:
        return False
    answer = re.sub(r"(?<=\d),(?=\d{3}\b)", "", answer.strip())
    value_count = len(expected.expected) if isinstance(expected, Names) else 1
    quantities = extract_quantities(answer, question.text)
    if (
        len(answer) > MAX_CHARACTERS + MAX_CHARACTERS_PER_VALUE * value_count
        or len(RECORD_FIELD.findall(answer)) > 2 * value_count
        or len(quantities) > 2 * value_count - 1 + MAX_EXTRA_VALUES
    ):
        return False
    if isinstance(expected, Names):
        ignored = find_names(question.text, expected.candidates) - expected.expected
        return find_names(answer, expected.candidates) - ignored == expected.expected
    return not ALTERNATIVES.search(answer) and matches_number(quantities, expected)


def matches_number(quantities: list[float], expected: float) -> bool:
    if not expected.is_integer():
        # A row count may precede an amount, as in "7 orders totaling 120.50".
        fractional = [value for value in quantities if not value.is_integer()]
        return len(fractional) == 1 and abs(fractional[0] - expected) < 0.0051
    return bool(quantities) and abs(quantities[0] - expected) < 1e-6


def extract_quantities(answer: str, question_text: str) -> list[float]:
    ignored = set(map(float, NUMBER.findall(question_text)))
    numbers = map(float, NUMBER.findall(NON_QUANTITY.sub("", answer)))
    quantities = [number for number in numbers if number not in ignored]
    if not quantities:
        words = re.findall(r"\w+", answer.lower())
        quantities = [float(NUMBER_WORDS.index(word)) for word in words if word in NUMBER_WORDS]
    return list(dict.fromkeys(quantities))


def find_names(text: str, candidates: frozenset[str]) -> set[str]:
    """Match the longest candidates first, so that a name inside another is not counted."""
    found = set()
    for name in sorted(candidates, key=len, reverse=True):
        text, count = re.subn(rf"(?<!\w){re.escape(name)}(?!\w)", " ", text, flags=re.IGNORECASE)
        if count:
            found.add(name)
    return found
