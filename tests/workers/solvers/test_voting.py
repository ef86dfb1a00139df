import pytest

from tests.support.chains import FakeSolverContext
from workers.solvers import coa, cot
from workers.solvers.voting import normalize_answer


@pytest.mark.parametrize(
    ("first", "second"), [("$1,200.00", "1200 dollars"), ("The Alps.", "alps\n\nSources: Europe")]
)
def test_equivalent_answers_normalize_to_the_same_key(first, second):
    assert normalize_answer(first) == normalize_answer(second)


@pytest.mark.parametrize(
    ("first", "second"), [("-5", "5"), ("1.5", "15"), ("C++", "C"), ("-5 °C", "5 °C")]
)
def test_different_answers_normalize_to_different_keys(first, second):
    assert normalize_answer(first) != normalize_answer(second)


@pytest.mark.parametrize(
    ("values", "answer", "sample_count"),
    [("77711", "7", 3), ("17771", "7", 4), ("12332", "2", 5), ("x4x55", "5", 5)],
)
async def test_a_vote_stops_once_it_is_decided(values, answer, sample_count):
    context = FakeSolverContext(*(f"[{value} + 0 = y1] The answer is y1." for value in values))
    assert (await context.solve(coa, samples=5)).answer == answer
    assert [text_request.sample for text_request in context.text_requests] == list(
        range(sample_count)
    )


async def test_a_vote_with_no_answer_gives_up():
    result = await FakeSolverContext(*["[fail() = y1]"] * 3).solve(coa, samples=3)
    assert (result.status, result.error) == ("gave_up", "[fail() = y1]: fail failed: HTTP 404")


async def test_cot_votes_on_the_final_answers():
    context = FakeSolverContext(
        "2 + 2 = 5\nThe answer is 5.", "The answer is **4**.", "So the answer is: 4.0"
    )
    assert (await context.solve(cot, samples=3)).answer == "4"
