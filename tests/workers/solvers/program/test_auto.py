"""`auto` tries programs first, and hands writes and unsolved tasks to the other solvers."""

import pytest

from tests.support.model import make_call_response, make_program_response
from tests.support.programs import get_outcome
from tests.support.service import filter_steps

CANCEL_PROGRAM = make_program_response("cancel_order(id=1001)\nanswer = 'Done.'")
CANCEL_CHAIN = "[cancel_order_for_store(id=1001) = y1]"
CANCEL_REQUEST = ("cancel_order", {"id": "1001"})


def list_solvers(task):
    """List the solvers that called the model, in order."""
    roots = (step["path"].partition("/")[0] for step in filter_steps(task, "thought"))
    return list(dict.fromkeys(roots))


async def test_the_search_starts_with_the_results_of_failed_programs(store_service, store, model):
    model.script = [
        make_program_response("answer = list_customers()[0] + 1"),
        make_call_response("get_rates_for_store"),
        "Ada Okafor pays in NGN.",
    ]

    task = await store_service.solve(limits={"max_children": 1})

    assert (task["answer"], list_solvers(task)) == ("Ada Okafor pays in NGN.", ["program", "dfsdt"])
    assert [operation for operation, _ in store.received] == ["list_customers", "get_rates"]
    assert "Ada Okafor" in str(model.requests[1]["messages"])


async def test_an_api_failure_does_not_start_a_search(run_programs, store):
    store.fail_operation("list_customers", 409)

    task = await run_programs("answer = len(list_customers())", solver="auto", conclusion="42")

    assert (get_outcome(task), list_solvers(task)) == (("gave_up", "api_failed", None), ["program"])


async def test_a_read_only_program_runs_when_writes_are_allowed(run_programs):
    task = await run_programs("answer = len(list_customers())", solver="auto", writes="allow")

    assert (task["answer"], list_solvers(task)) == ("3", ["program"])


async def test_a_write_is_handed_to_a_chain_and_sent_once(store_service, store, model):
    model.script = [CANCEL_PROGRAM, CANCEL_CHAIN, "Cancelled."]

    task = await store_service.solve("Cancel order 1001.", writes="allow")

    assert (task["answer"], list_solvers(task)) == ("Cancelled.", ["program", "coa"])
    assert store.received == [CANCEL_REQUEST]


@pytest.mark.parametrize(
    ("dialect", "replies", "solver"),
    [
        ("tools", [CANCEL_CHAIN, "Cancelled."], "coa"),
        (
            "json",
            [
                '{"tool": "cancel_order_for_store", "arguments": {"id": 1001}}',
                '{"answer": "Cancelled."}',
            ],
            "dfsdt",
        ),
    ],
)
async def test_a_task_resumed_after_approval_keeps_its_route(
    store_service, store, model, replies, solver
):
    model.script = [make_program_response("print(get_parcel(id=1001))"), CANCEL_PROGRAM, *replies]
    paused = await store_service.solve("Cancel order 1001.", writes="ask")
    assert (paused["status"], store.list_queries("cancel_order")) == ("awaiting_approval", [])

    await store_service.decide_write(paused["id"], approved=True)
    task = await store_service.wait_for_task(paused["id"])

    assert (task["answer"], list_solvers(task)) == ("Cancelled.", ["program", solver])
    assert task["steps"][: len(paused["steps"])] == paused["steps"]
    assert len(filter_steps(task, "program")) == 2
    assert store.received == [("get_parcel", {"id": "1001"}), CANCEL_REQUEST]
