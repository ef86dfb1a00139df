"""Data goes through the program, and its `answer` ends the task."""

import pytest

from tests.support.programs import get_outcome, get_prompt, list_program_errors
from tests.support.service import filter_steps
from tests.support.store_api import MANUAL, ORDERS

JOIN = """\
swedes = {c["id"] for c in list_customers() if c["country"] == "Sweden"}
answer = sum(o["total"] for o in list_orders(status="open") if o["customer_id"] in swedes)"""


@pytest.mark.parametrize("dialect", ["tools", "json"])
@pytest.mark.parametrize("solver", ["program", "auto"])
async def test_a_paged_join_takes_one_model_call(run_programs, store, model, solver):
    expected = sum(o["total"] for o in ORDERS if o["status"] == "open" and o["customer_id"] != 700)

    task = await run_programs(JOIN, solver=solver)

    assert get_outcome(task) == ("answered", None, str(expected))
    assert (len(model.requests), task["truncated"]) == (1, False)
    assert task["usage"]["tool_calls"] == len(store.received) > 3
    assert [(s["code"], s["error"]) for s in filter_steps(task, "program")] == [(JOIN, None)]
    assert "tools" not in model.requests[0]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("0.1 + 0.2", "0.3"),
        ("12 / 4", "3"),
        ("2 > 3", "No"),
        ("2 ** 70", "1180591620717411303424"),
        ("[n * 2 for n in range(3)]", "0, 2, 4"),
        ("Counter('aab')", "a: 2\nb: 1"),
        ("Decimal('1.10') + Decimal('2.20')", "3.30"),
        ("date(2026, 1, 31) + timedelta(days=1)", "2026-02-01"),
    ],
)
async def test_a_computed_value_is_rendered_as_text(run_programs, expression, expected):
    assert (await run_programs(f"answer = {expression}"))["answer"] == expected


async def test_an_unusual_value_does_not_fail_the_task(run_programs):
    programs = [
        "answer = 10 ** 5000",
        "answer = float('nan'), float('inf')",
        "answer = {(1, 2): {3}, None: b'\\xff'}",
        "answer = len",
        "answer = []\nanswer.append(answer)",
        "answer = []\nfor _ in range(500):\n    answer = [answer]",
        "answer = 'x' * 5_000_000",
    ]

    tasks = {program: await run_programs(program) for program in programs}

    assert [program for program, task in tasks.items() if task["status"] == "failed"] == []


async def test_max_items_stops_early_and_sets_truncated(run_programs, store):
    task = await run_programs("answer = [o['id'] for o in list_orders(max_items=2)]")

    assert (task["answer"], task["truncated"], len(store.received)) == ("1000, 1001", True, 1)


async def test_the_model_writes_the_answer_from_a_tools_long_text(run_programs, model):
    task = await run_programs("answer = get_manual()['text']", conclusion="30 days.")

    assert task["answer"] == "30 days."
    assert MANUAL.strip() in get_prompt(model)


async def test_printed_output_is_shown_and_its_reads_are_reused(run_programs, store, model):
    task = await run_programs(
        "print(list_orders()[-1]['id'])", "answer = max(o['total'] for o in list_orders())"
    )

    assert task["answer"] == "74"
    assert filter_steps(task, "program")[0]["output"] == "1064\n"
    assert ["1064" in get_prompt(model, index) for index in (0, 1)] == [False, True]
    pages = [query.get("page") for query in store.list_queries("list_orders")]
    assert len(pages) == len(set(pages))


async def test_an_answer_written_from_shortened_output_is_truncated(run_programs):
    task = await run_programs("print(list_orders() * 50)", "answer = 'All of them are small.'")

    assert (task["status"], task["truncated"]) == ("answered", True)


async def test_a_failed_program_is_repaired_without_repeating_its_read(run_programs, store, model):
    task = await run_programs(
        "rows = list_customers()\nanswer = rows[0]['surname']", "answer = len(list_customers())"
    )

    error = list_program_errors(task)[0]
    assert (task["answer"], len(store.received)) == ("3", 1)
    assert "surname" in error
    assert "KeyError" in get_prompt(model)
    assert len(filter_steps(task, "backtrack")) == 1


async def test_samples_vote_on_the_answer(run_programs):
    task = await run_programs(
        "answer = len(list_orders())",
        "answer = len(list_orders(status='paid'))",
        "answer = sum(o['status'] == 'paid' for o in list_orders())",
        samples=3,
    )

    assert (task["answer"], task["usage"]["model_calls"]) == ("17", 3)


async def test_agreeing_samples_stop_early_and_share_their_reads(run_programs, store):
    task = await run_programs("answer = len(list_customers())", samples=5)

    assert (task["answer"], task["usage"]["model_calls"], len(store.received)) == ("3", 3, 1)
