"""Built-in functions, the clock, and the tools that are not HTTP operations."""

import json
from datetime import datetime

import pytest

from tests.support.model import make_program_response
from tests.support.programs import get_prompt, list_program_errors
from tests.support.service import run_service
from tests.support.store_api import ORDERS

POLLING = """
import time
while get_export()["state"] != "done":
    {sleep}(0.01)
answer = get_export()["state"]
"""


@pytest.mark.parametrize("sleep", ["sleep", "time.sleep"])
async def test_reads_are_fresh_after_a_sleep(run_programs, store, sleep):
    task = await run_programs(POLLING.format(sleep=sleep))

    assert (task["answer"], len(store.received)) == ("done", 3)


async def test_a_repeated_read_without_a_sleep_is_sent_once(run_programs, store):
    task = await run_programs("answer = [get_export()['state'] for _ in range(3)]")

    assert (task["answer"], len(store.received)) == ("running, running, running", 1)


async def test_the_task_timeout_ends_a_sleep(run_programs):
    task = await run_programs("sleep(50)\nanswer = 1", limits={"timeout_s": 1})

    assert (task["status"], task["error_code"]) == ("exhausted", "limit_exceeded")


@pytest.mark.parametrize(
    "ending",
    [
        "answer = sum(get_parcel(id=o['id'])['weight_grams'] for o in orders)",
        "answer = 0\nfor o in orders:\n    answer += get_parcel(o['id'])['weight_grams']",
    ],
)
async def test_independent_reads_are_concurrent(run_programs, store, ending):
    store.require_concurrency("get_parcel", 10)

    task = await run_programs(f"orders = list_orders()[:10]\n{ending}", limits={"timeout_s": 25})

    assert task["answer"] == str(sum(2 * order["id"] for order in ORDERS[:10]))
    assert len(store.list_queries("get_parcel")) == 10


async def test_search_tools_adds_stubs_to_the_next_prompt(settings, store, model):
    settings.max_tools = 1
    model.script = list(
        map(make_program_response, ["search_tools('rates')", "answer = get_rates()['SEK']"])
    )
    async with run_service(settings) as service:
        await store.register_source(service)

        task = await service.solve("Get the manual.", solver="program")

    assert task["answer"] == "11.5"
    assert ["def get_rates(" in get_prompt(model, index) for index in (0, 1)] == [False, True]


async def test_the_calculator_is_a_function(run_programs):
    task = await run_programs("answer = calculator(expression='3x + 5 = 20')")

    assert (task["answer"], list_program_errors(task)) == ("x = 5", [None])


async def test_an_answer_from_documents_cites_its_passages(store_service, run_programs, model):
    articles = [
        {"title": "Tea", "text": "Tea was first grown in Yunnan."},
        {"title": "Oslo", "text": "A city on a fjord."},
    ]
    response = await store_service.put("/sources/notes", json={"articles": articles})
    response.raise_for_status()

    task = await run_programs(
        "answer = search_for_notes(query='tea')", conclusion="Yunnan [1]", tools=["notes"]
    )

    assert task["answer"] == "Yunnan\n\nSources: Tea"
    assert "first grown in Yunnan" in json.dumps(model.requests[-1])


@pytest.mark.parametrize(
    ("timezone", "expected"),
    [(None, "2026-03-01 23:30"), ("Asia/Tokyo", "2026-03-02 08:30")],
)
async def test_the_prompt_and_the_program_see_the_requested_time(
    run_programs, model, timezone, expected
):
    task = await run_programs(
        "answer = datetime.now().strftime('%Y-%m-%d %H:%M')",
        now="2026-03-01T23:30:00Z",
        timezone=timezone,
    )

    assert task["answer"] == expected
    assert expected in get_prompt(model)
    assert (timezone or "UTC") in get_prompt(model)


async def test_the_default_clock_is_the_tasks_creation_time(run_programs):
    task = await run_programs("answer = datetime.now(timezone.utc).timestamp()")

    created_at = datetime.fromisoformat(task["created_at"])
    assert float(task["answer"]) == pytest.approx(created_at.timestamp(), abs=0.01, rel=0)


async def test_an_invalid_timezone_or_time_is_refused(service):
    for fields in ({"timezone": "Mars/Olympus"}, {"timezone": ""}, {"now": "2026-03-01T12:00:00"}):
        response = await service.post("/solve", json={"query": "When?"} | fields)

        assert response.status_code == 422, fields
