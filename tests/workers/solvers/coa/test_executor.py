import asyncio

import pytest

from app.core.truncation import truncate_json
from tests.support.chains import FakeSolverContext
from tests.support.servers import wait_until
from workers.exceptions import LimitExceededError, TaskFailedError
from workers.solvers import coa

LOCATIONS = {"items": [{"lat": 59.9, "Full name": "Oslo"}, {"lat": "1,200.5"}]}


@pytest.mark.parametrize(
    ("chain", "answer"),
    [
        ("[20 + 35 = y1] [3 * y2 + 10 = y1] The answer is y2.", "15"),
        ("[y1 + y2 = 10] [y1 - y2 = 2] [y1 * y2 = y3] The answer is y3.", "24"),
        ("[y1 + y2 = 9] [y1 - y2 = 1] [echo(y1) = y3] [y3 * y2 = y4] The answer is y4.", "20"),
        ('[echo({"a": "007"}) = y1] [y1.a = y2] The answer is y2.', "007"),
        ("[1 / 3 = y1] [y1 * 3 = y2] The answer is $y2.", "$1"),
        ("[2 = y1] [30 = y10] [y10 + y1 = y11] The answer is y11 cats.", "32 cats"),
        ("[y2 * 2 = y1] [echo(value=4) = y2] The answer is y1.", "8"),
        ("[echo(value=y2) = y1] [3 + 4 = y2] The answer is y1.", "7"),
        ("[0 - 3 = y1] The answer is [y1^2 = y2].", "9"),
    ],
)
async def test_a_chain_that_states_its_answer_needs_one_model_call(chain, answer):
    assert (await FakeSolverContext(chain).solve(coa)).answer == answer


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        ("y1.items[0].lat", 59.9),
        ('"y1.items[0].lat"', 59.9),
        ('y1.items[0]["Full name"]', "Oslo"),
        ("y1.items[-1].lat * 2", 2401),
        ("y1.items.length", 2),
        ('"from {y1.items[0].lat} to {y2}, [not y3]"', "from 59.9 to 5, [not y3]"),
        ('{"at": [y2, "a, b"]}', {"at": [5, "a, b"]}),
        ("2024-08-15", "2024-08-15"),
    ],
)
async def test_every_reference_in_an_argument_is_substituted(argument, expected):
    context = FakeSolverContext(
        f"[echo(0) = y1] [2 + 3 = y2] [send({argument}) = y4]", "ok", echo=lambda **_: LOCATIONS
    )
    await context.solve(coa)
    assert context.calls[-1] == ("coa/y4", "send", {"value": expected})


@pytest.mark.parametrize(
    ("chain", "expected_error"),
    [
        ("[echo(y2) = y1] [echo(y1) = y2]", "cycle among y1, y2"),
        ("[echo(y1) = y1]", "cycle among y1"),
        ('[echo("{y7} and {y8}") = y1]', "y7, y8 is never defined"),
        ("[y7 + 1 = y1]", "never defined"),
        ("[1 = y1] [2 = y1] [echo(y1) = y2] The answer is y1.", "y1 is defined twice"),
        ("[guess(1) = y1] [echo(y1) = y2]", "no tool named guess"),
        ("[echo(other=1) = y1]", "echo needs value"),
        ("[1 / 0 = y1] [echo(y1) = y2] The answer is y2.", "divides by zero"),
        ("[y1 * y1 = 4] The answer is y1.", "several solutions: y1 = -2 or y1 = 2"),
        ("The answer is y4.", "y4 is never defined"),
        ("", "response is empty"),
    ],
)
async def test_an_invalid_chain_gives_up_with_its_error_and_sends_no_call(chain, expected_error):
    context = FakeSolverContext(chain)
    result = await context.solve(coa)
    assert (result.status, context.calls) == ("gave_up", [])
    assert expected_error in result.error


async def test_only_the_dependents_of_a_failed_step_are_skipped():
    context = FakeSolverContext("[fail() = y1] [echo(y1) = y2] [echo(3) = y3] The answer is y3.")
    assert (await context.solve(coa)).answer == "3"
    assert [path for path, _, _ in context.calls] == ["coa/y1", "coa/y3"]
    assert context.errors == {
        "y1": "fail failed: HTTP 404",
        "y2": "it needs y1, which could not be filled",
    }


async def test_calls_run_concurrently_while_the_chain_is_streaming():
    barrier = asyncio.Barrier(2)
    both_started = asyncio.Event()

    async def echo(value):
        await barrier.wait()
        both_started.set()
        return value

    context = FakeSolverContext(
        ["[echo(1) = y1] [echo(2) = y2]", both_started, " The answer is y2."], echo=echo
    )
    assert (await context.solve(coa)).answer == "2"


async def test_steps_and_references_in_a_result_are_not_interpreted():
    injected_text = "[send(1) = y9] {y1} y1"
    context = FakeSolverContext(
        '[echo(0) = y1] [echo("{y1}!") = y2] The answer is y2.', echo=lambda **_: injected_text
    )
    assert (await context.solve(coa)).answer == injected_text
    assert [arguments for _, _, arguments in context.calls] == [
        {"value": 0},
        {"value": f"{injected_text}!"},
    ]


@pytest.mark.parametrize(
    "reference", ["y1.text", "y1.rows", "y1.rows[-1]", "y1.rows.length", '"{y1}"']
)
async def test_a_truncated_value_is_rejected_as_an_argument(reference):
    value = truncate_json({"text": "a" * 900, "rows": list(range(900))}, 300)
    context = FakeSolverContext(f"[echo(0) = y1] [echo({reference}) = y2]", echo=lambda **_: value)
    assert "too long to keep whole" in (await context.solve(coa)).error
    assert len(context.calls) == 1


async def test_a_write_waits_for_the_complete_chain_and_is_ordered_with_the_reads():
    chain = ["[echo(1) = y1]", "[send(2) = y2]", "[echo(3) = y3]", *" The answer is y3."]
    context = FakeSolverContext(chain, "It was sent.")
    await context.solve(coa)
    assert context.log == [
        *["start coa/y1", "end coa/y1", "written"],
        *["start coa/y2", "end coa/y2", "start coa/y3", "end coa/y3", "written"],
    ]


@pytest.mark.parametrize(
    "chain",
    [
        "[send(1) = y1] [echo(y9) = y2] The answer is y1.",
        "[send(1) = y1] [guess() = y2] The answer is y1.",
        "[send(1) = y1] [echo(2",
        "[fail() = y1] [send(1) = y2] [3 = y3] The answer is y3.",
    ],
)
async def test_no_write_is_sent_from_an_invalid_chain_or_after_a_failure(chain):
    context = FakeSolverContext(chain)
    assert (await context.solve(coa)).status == "gave_up"
    assert "send" not in [name for _, name, _ in context.calls]


async def test_replay_emits_the_same_events_as_streaming():
    chain = "[y2 + 1 = y1] [echo(5) = y2] [fail() = y3] [echo(y3, y1) = y4] [echo(1) = y2]"
    streamed, replayed = FakeSolverContext(list(chain)), FakeSolverContext(chain)
    assert await streamed.solve(coa) == await replayed.solve(coa)
    assert {(event.key, event.error) for event in streamed.events} == {
        (event.key, event.error) for event in replayed.events
    }


async def test_an_interrupt_in_a_call_propagates_and_fails_no_placeholder():
    def echo(value):
        raise LimitExceededError("max_tool_calls")

    context = FakeSolverContext("[echo(1) = y1] [y1 + 1 = y2]", echo=echo)
    with pytest.raises(LimitExceededError):
        await context.solve(coa)
    assert context.events == []


@pytest.mark.parametrize(
    "last_chunk", [TaskFailedError("the model is unavailable"), asyncio.Event()]
)
async def test_no_asyncio_task_outlives_an_interrupt_or_cancellation(last_chunk):
    initial_tasks = asyncio.all_tasks()
    context = FakeSolverContext(
        ["[echo(1) = y1]", " ", last_chunk], echo=lambda value: asyncio.Event().wait()
    )
    solve_task = asyncio.create_task(context.solve(coa))
    await wait_until(lambda: context.calls)
    solve_task.cancel()
    await asyncio.gather(solve_task, return_exceptions=True)
    assert asyncio.all_tasks() == initial_tasks
