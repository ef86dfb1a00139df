import re

import pytest

from app.core.text import contains_quantity, extract_stems, extract_terms

STOP_WORDS = re.compile("list|doe")


def test_terms_match_those_in_stored_indexes():
    terms = extract_terms("The getHTTPStatus of Cafés_2024 京都へ")
    assert terms == ["get", "http", "status", "cafe", "2024", "京都", "都へ", "京", "都"]


def test_stems_exclude_stop_words_and_short_words():
    assert extract_stems("Does listCities return IDs?", STOP_WORDS) == {"citi", "return"}


def test_stems_are_truncated_to_max_length():
    assert extract_stems("employee, employer", STOP_WORDS, max_length=5) == {"emplo"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [("room 7", True), ("Twelve eggs", True), ("half of it", True), ("which one, often", False)],
)
def test_a_quantity_is_a_digit_or_a_number_word(text, expected):
    assert contains_quantity(text) == expected
