"""The exam's composition and grading. Failures name held-out questions only by id."""

from collections import Counter

import pytest

from bench.exam.grading import grade_answer
from bench.exam.parts import PARTS, get_questions
from bench.exam.question import Names, Question, expect_name

QUESTIONS = {key: value for part in PARTS for key, value in get_questions(part).items()}
NAME = expect_name("Tom Berg", ["Tom Berg", "Nina Kim", "Omar Sato"])


def format_answer(expected):
    return ", ".join(expected.expected) if isinstance(expected, Names) else str(expected)


def generate_wrong_answers(expected):
    if expected is None:
        return ["42", "None", "Probably Denver"]
    if isinstance(expected, Names):
        other = min(expected.candidates - expected.expected)
        return [other, f"{format_answer(expected)} or {other}", ", ".join(expected.candidates)]
    return [str(expected + 1), f"{expected} or {expected + 1}", str([expected, *range(900, 909)])]


def is_graded_correctly(question):
    if question.expected is None:
        accepts_expected = grade_answer(question, "gave_up", None)
    else:
        answer = format_answer(question.expected)
        accepts_expected = grade_answer(question, "answered", answer)
        if grade_answer(question, "gave_up", answer):
            return False
    return accepts_expected and not any(
        grade_answer(question, "answered", answer)
        for answer in generate_wrong_answers(question.expected)
    )


def test_expected_answers_pass_and_wrong_dumped_or_guessed_answers_fail():
    failed_ids = [key for key, question in QUESTIONS.items() if not is_graded_correctly(question)]
    assert failed_ids == []


def test_parts_are_balanced_by_kind():
    tuning = Counter(question.kind for question in PARTS["tuning"] if question.api != "gitea")
    held_out = Counter(question.kind for question in PARTS["held-out"])
    counts = {part: len(questions) for part, questions in PARTS.items()}
    assert list(tuning.values()) == [4] * 7
    assert list(held_out.values()) == [5] * 7
    assert counts == {"tuning": 35, "held-out": 35, "held-out-gitea": 20}


@pytest.mark.parametrize(
    ("expected", "answer", "is_right"),
    [
        (62, "There are 62 branches for order 5077.", True),
        (62, "Of the 118 issues, 62 are open.", True),
        (62, "Customer id 305 has 62.0", True),
        (3, "There are three.", True),
        (1234.5, "7 orders, totaling $1,234.50.", True),
        (1234.5, "1234.4999999999998", True),
        (1234.5, "1234", False),
        (1234.5, "12.25 and 1234.50", False),
        (62, "50 of 62", False),
        (62, "162", False),
        (62, "-62", False),
        (62, "62, 50", False),
        (62, '{"stock": 62, "name": "Kettle", "category": "kitchen"}', False),
        (NAME, "It is tom berg, with 9 orders.", True),
        (NAME, "Tom Bergman", False),
        (NAME, "Tom Berg and Nina Kim", False),
        (NAME, "{'id': 3, 'name': 'Tom Berg', 'city': 'Austin'}", False),
        (NAME, "", False),
    ],
)
def test_free_text_is_graded_strictly(expected, answer, is_right):
    question = Question("store", "look-up", "What about order 5077?", expected)
    assert grade_answer(question, "answered", answer) == is_right
