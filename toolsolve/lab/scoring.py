"""Scores an answer against the gold answers, as a number or as text."""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from typing import Literal

from workers import calculator
from workers.solvers.answers import find_stated_answer

type MatchMode = Literal["number", "exact", "contains"]

NUMBER = re.compile(
    r"(?:(?<![\w)])[-−])?[$€£]?(?<![\w.])"
    r"(?:\d+/\d+|(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?=\.\d))(?:\.\d+)?(?:[eE][-+]?\d+)?)"
)
# A word character of a script that separates words with spaces.
WORD_CHARACTER = r"[^\W\u0e00-\u109f\u3000-\ud7af]"
CITATION = re.compile(r"\[\d+(?:, *\d+)*\]")
STRIP_PUNCTUATION = str.maketrans("", "", string.punctuation + "‘“”")
TOLERANCE = Fraction(1, 1000)


def is_correct(answer: str, gold: Sequence[str], match_mode: MatchMode) -> bool:
    answer = answer.partition("\n\nSources: ")[0]
    if match_mode == "number":
        actual = extract_final_number(answer)
        return any(is_close(actual, parse_number(expected)) for expected in gold)
    if match_mode == "exact":
        return _normalize_answer(_extract_short_answer(answer)) in map(_normalize_answer, gold)
    return any(
        _contains_phrase(answer, expected.removesuffix(".") or expected) for expected in gold
    )


def compute_f1(answer: str, gold: Sequence[str]) -> float:
    """Return the best token F1 over the `gold` answers, as SQuAD and HotpotQA compute it."""
    actual = _normalize_answer(_extract_short_answer(answer))
    return max(_compute_token_f1(actual, _normalize_answer(expected)) for expected in gold)


def parse_number(text: str) -> Fraction | None:
    """Return the value of `text` if it is exactly one number, and otherwise None."""
    try:
        return calculator.evaluate_expression(text) if NUMBER.fullmatch(text) else None
    except calculator.MathError:
        return None


def extract_final_number(answer: str) -> Fraction | None:
    """Return the number after `The answer is`, or else the last number in `answer`."""
    answer = CITATION.sub("", answer)
    stated_answer = (find_stated_answer(answer) or "").rpartition("=")[2]
    numbers = NUMBER.findall(stated_answer)[:1] or NUMBER.findall(answer)
    return parse_number(numbers[-1]) if numbers else None


def is_close(actual: Fraction | None, expected: Fraction | None) -> bool:
    """Compare within `TOLERANCE`, because gold answers are rounded, as in 3.333."""
    if actual is None or expected is None:
        return False
    return abs(actual - expected) <= min(TOLERANCE, TOLERANCE * abs(expected))


def _contains_phrase(text: str, phrase: str) -> bool:
    pattern = f"(?<!{WORD_CHARACTER}){re.escape(_fold_text(phrase))}(?!{WORD_CHARACTER})"
    return bool(re.search(pattern, _fold_text(text)))


def _extract_short_answer(answer: str) -> str:
    """Return `answer` without its reasoning and citations."""
    return CITATION.sub("", find_stated_answer(answer) or answer.strip().partition("\n")[0]).strip()


def _normalize_answer(text: str) -> str:
    """Apply SQuAD's normalization, unless it would empty `text`, as for the band The The."""
    words = _fold_text(text).translate(STRIP_PUNCTUATION).split()
    return " ".join(word for word in words if word not in ("a", "an", "the")) or _fold_text(text)


def _fold_text(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("’", "'").split())


def _compute_token_f1(actual: str, expected: str) -> float:
    if {actual, expected} & {"yes", "no"}:
        return float(actual == expected)
    actual_tokens, expected_tokens = Counter(actual.split()), Counter(expected.split())
    shared_count = (actual_tokens & expected_tokens).total()
    return shared_count and 2 * shared_count / (actual_tokens.total() + expected_tokens.total())
