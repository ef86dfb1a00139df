"""Which repeated calls are sent, by their position in the search."""

import asyncio
from hashlib import sha256

import pytest

from app.core.events import DecisionEvent
from tests.support.executor import OK_HANDLER, abort_connection, make_json_handler
from workers.exceptions import ApprovalRequired


def parse_steps(script):
    """Turn `0=12 0.0=1` into the (path, n) of each write: two in turn 0, and one in its child."""
    for turn in script.split():
        node, amounts = turn.split("=")
        prefix = node if node == "coa" else f"dfsdt/{node}"
        yield from ((f"{prefix}/call{index}", int(n)) for index, n in enumerate(amounts))


def list_amounts(api):
    return "".join(request.query["n"] for request in api.requests["pay"])


@pytest.mark.parametrize("resumes", [False, True])
@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("coa=121", "121"),
        ("coa=111", "111"),
        ("0=1 0.0=2 0.0.0=1 0.0.0.0=2", "1212"),
        ("0=1 0.0=1", "1"),
        ("0=11 0.0=11", "11"),
        ("0=1 0.0=11", "11"),
        ("0=121 0.0=1", "121"),
        ("0=1 0.0=2 1=1 1.0=2 1.0.0=1", "12"),
        ("0=1 0.0=2 0.1=1", "12"),
        ("0=1 1=2 1.0=1", "12"),
        ("1=1 10=2 10.0=1", "12"),
        ("coa=121 0=121", "121"),
        ("coa=121 0=1 0.0=2 0.0.0=1", "121"),
        ("coa=1 0=1 0.0=2 0.0.0=1", "121"),
    ],
)
async def test_each_occurrence_of_a_write_is_sent_once(harness, api, script, expected, resumes):
    task, past_events, results = harness.create_task(writes="allow"), [], []
    for path, n in parse_steps(script):
        results.append(await task.call_operation("pay", path=path, n=n))
        if resumes:
            past_events = [*past_events, *await task.list_events()]
            task = harness.create_task(past_events, writes="allow")
    keys = {request.headers["Idempotency-Key"] for request in api.requests["pay"]}
    assert (list_amounts(api), len(keys)) == (expected, len(expected))
    assert "".join(str(result.arguments["n"]) for result in results if result.ok) == expected
    assert {result.outcome for result in results} <= {"ok", "duplicate"}


async def test_a_rejected_write_does_not_make_a_repeat_new(harness, api):
    api.replies["pay"] = [OK_HANDLER, make_json_handler(400)]
    task = harness.create_task(writes="allow")
    results = [
        await task.call_operation("pay", path=p, n=n) for p, n in parse_steps("0=1 0.0=2 0.0.0=1")
    ]
    assert [result.outcome for result in results] == ["ok", "rejected", "duplicate"]


async def test_a_write_with_an_unknown_outcome_is_never_repeated(harness, api):
    api.replies["pay"] = [abort_connection, OK_HANDLER]
    task = harness.create_task(writes="allow")
    results = [
        await task.call_operation("pay", path=path, n=n) for path, n in parse_steps("coa=121")
    ]
    assert [result.outcome for result in results] == ["unknown", "ok", "unknown"]
    assert list_amounts(api) == "12"


async def test_a_crash_during_a_second_occurrence_does_not_repeat_it(harness, api):
    task = harness.create_task(writes="allow")
    for path, n in parse_steps("coa=11"):
        await task.call_operation("pay", path=path, n=n)
    resumed = harness.create_task((await task.list_events())[:-1], writes="allow")
    results = [
        await resumed.call_operation("pay", path=path, n=n) for path, n in parse_steps("coa=11")
    ]
    assert ([result.outcome for result in results], list_amounts(api)) == (["ok", "unknown"], "11")


async def test_a_journal_from_the_first_release_repeats_no_write(harness, api):
    task = harness.create_task(writes="allow")
    first = await task.call_operation("pay", path="dfsdt/0/call0", n=1)
    # That release recorded a repeat as a reused success, and gave a call only one key.
    repeat = first.model_copy(update={"path": "dfsdt/0/call1", "served": "reused"})
    key = sha256(f"task {first.signature}".encode()).hexdigest()[:32]
    resumed = harness.create_task([*await task.list_events(), repeat], writes="allow")
    results = [
        await resumed.call_operation("pay", path=p, n=n) for p, n in parse_steps("0=11 0.0=1")
    ]
    assert [result.outcome for result in results] == ["ok", "ok", "duplicate"]
    assert [request.headers["Idempotency-Key"] for request in api.requests["pay"]] == [f'"{key}"']


async def test_calls_after_a_write_wait_for_its_approval(harness, api):
    past_events, approved_keys = [], []
    while True:
        task = harness.create_task(past_events, writes="ask")
        try:
            await task.call_operation("pay", path="dfsdt/0/call0", n=1)
            turn = [task.call_operation("pay", path=path, n=n) for path, n in parse_steps("0.0=21")]
            turn.append(task.call_operation("price", path="dfsdt/0.0/call2"))
            results = await asyncio.gather(*turn, return_exceptions=True)
        except ApprovalRequired as pause:
            results = [pause]
        pause = next((result for result in results if isinstance(result, ApprovalRequired)), None)
        if pause is None:
            break
        assert api.count_requests("price") == 0
        approved_keys.append(pause.request.request["headers"]["Idempotency-Key"])
        decision = DecisionEvent(path=pause.request.path, approved=True)
        past_events = [*past_events, *await task.list_events(), pause.request, decision]
    assert (list_amounts(api), api.count_requests("price")) == ("121", 1)
    assert [request.headers["Idempotency-Key"] for request in api.requests["pay"]] == approved_keys


@pytest.mark.parametrize("resumes", [False, True])
@pytest.mark.parametrize(
    ("solver", "turns", "expected"),
    [
        ("dfsdt", "dfsdt/0 dfsdt/0.0 dfsdt/0.0.0", [0, 1, 2]),
        ("react", "dfsdt/0 dfsdt/0.0", [0, 1]),
        ("dfsdt", "dfsdt/0 dfsdt/0.0 dfsdt/1 dfsdt/1.0", [0, 1, 1, 2]),
        ("auto", "coa coa dfsdt/0 dfsdt/0.0", [0, 0, 0, 1]),
        ("toolbench", "dfsdt/0 dfsdt/0.0", [0, 0]),
    ],
)
async def test_a_read_repeated_on_its_branch_is_sent_again(
    harness, api, solver, turns, expected, resumes
):
    await harness.add_source(policy={"share_s": 60})
    api.replies["price"] = [make_json_handler(200, {"version": version}) for version in range(4)]
    task, past_events, versions = harness.create_task(solver=solver), [], []
    for index, turn in enumerate(turns.split()):
        versions.append(
            (await task.call_operation("price", path=f"{turn}/call{index}")).value["version"]
        )
        if resumes:
            past_events = [*past_events, *await task.list_events()]
            task = harness.create_task(past_events, solver=solver)
    assert versions == expected
