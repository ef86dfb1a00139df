import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolsolve.lab.scoring import compute_f1, is_correct


@pytest.mark.parametrize(
    ("answer", "gold", "match", "expected"),
    [
        ("$1,200.00", "1200", "number", True),
        ("3 + 4 = 7 apples.", "7", "number", True),
        ("The answer is 7 apples in 2 days.", "7", "number", True),
        ("It is 7, or perhaps 8.", "7", "number", False),
        ("-5", "5", "number", False),
        ("10/3", "3.333", "number", True),
        ("0", "0.0005", "number", False),
        ("y3", "3", "number", False),
        ("1921\n\nSources: Apollo 13", "1921", "number", True),
        ("the Chief of Protocol.\n\nSources: A", "Chief of Protocol", "exact", True),
        ("Oslo or Rome", "Oslo", "exact", False),
        ("", "The The", "exact", False),
        ("The capital is Oslo.", "oslo", "contains", True),
        ("It is Oslo's airport, in Oslo/Gardermoen.", "Oslo", "contains", True),
        ("首都是北京。", "北京", "contains", True),
        ("I do not know.", "no", "contains", False),
        ("Rome\n\nSources: Oslo", "Oslo", "contains", False),
    ],
)
def test_answers_are_matched_against_gold(answer, gold, match, expected):
    assert is_correct(answer, [gold], match) is expected


def test_f1_uses_the_closest_gold_answer():
    assert compute_f1("Ovidius", ["Bucharest", "Ovidius University"]) == pytest.approx(2 / 3)
    assert compute_f1("yes it is", ["yes"]) == 0


@given(st.text("0123456789.,/-e$ "), st.sampled_from(["number", "exact", "contains"]))
def test_scoring_accepts_any_answer(answer, match):
    assert is_correct(answer, ["7"], match) in (True, False)
