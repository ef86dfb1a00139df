import asyncio

import pytest

from tests.support.model import make_call_response
from tests.support.servers import wait_until
from tests.support.service import filter_steps, read_events, run_gateway

PRICE_SCRIPT = [make_call_response("price_for_shop", item="tea"), "It costs 3."]
QUESTION = {"query": "What does tea cost?", "solver": "dfsdt"}


async def test_the_response_is_the_finished_task(shop_service, model):
    model.script = list(PRICE_SCRIPT)

    response = await shop_service.post("/solve", json=QUESTION)

    task = response.json()
    assert response.status_code == 200
    assert (task["status"], task["answer"], task["error"]) == ("answered", "It costs 3.", None)
    assert (task["query"], task["solver"]) == ("What does tea cost?", "dfsdt")
    assert filter_steps(task, "result")[0]["value"] == {"item": "tea", "price": 3}
    assert task["usage"] == {
        "model_calls": 2,
        "tool_calls": 1,
        "prompt_tokens": 200,
        "completion_tokens": 20,
        "cached_tokens": 0,
    }
    assert await shop_service.get_task(task["id"]) == task


@pytest.mark.parametrize(
    ("body", "headers"), [({"stream": True}, {}), ({}, {"Accept": "text/event-stream"})]
)
async def test_a_stream_shows_each_step_between_task_and_done(shop_service, model, body, headers):
    model.script = list(PRICE_SCRIPT)

    async with shop_service.stream(
        "POST", "/solve", json=QUESTION | body, headers=headers
    ) as response:
        events = [event async for event in read_events(response)]

    assert response.headers["content-type"].startswith("text/event-stream")
    names = ["task", "status", "tools", "thought", "call", "result", "thought", "done"]
    assert [(event.id, event.name) for event in events] == [
        (str(number), name) for number, name in enumerate(names)
    ]
    assert events[-1].data == await shop_service.get_task(events[0].data["id"])


async def test_steps_are_streamed_while_the_task_still_runs(shop_service, shop, model):
    model.script = [make_call_response("slow_for_shop", item="tea"), "Done."]

    async with shop_service.stream("POST", "/solve", json=QUESTION | {"stream": True}) as response:
        async for event in read_events(response):
            if event.name == "call":
                shop.response_gate.set()

    assert event.data["answer"] == "Done."


async def test_a_dropped_stream_resumes_on_another_gateway(shop_service, shop, model, settings):
    model.script = [make_call_response("slow_for_shop", item="tea"), "Done."]
    received = []
    async with shop_service.stream("POST", "/solve", json=QUESTION | {"stream": True}) as response:
        async for event in read_events(response):
            received.append(event)
            if event.name == "call":
                break
    task_id = received[0].data["id"]

    async with run_gateway(settings) as other_gateway:
        headers = {"Last-Event-ID": received[-1].id}
        async with other_gateway.stream(
            "GET", f"/tasks/{task_id}/events", headers=headers
        ) as response:
            shop.response_gate.set()
            received += [event async for event in read_events(response)]

    assert [int(event.id) for event in received] == list(range(8))
    assert received[-1].data["answer"] == "Done."


async def test_a_finished_task_can_be_resumed_from_any_event_until_it_expires(shop_service, model):
    model.script = list(PRICE_SCRIPT)
    task_id = (await shop_service.solve(**QUESTION))["id"]
    events = await shop_service.list_events(task_id)

    for index, event in enumerate(events[:-1]):
        assert await shop_service.list_events(task_id, after=event.id) == events[index + 1 :]
    response = await shop_service.get(
        f"/tasks/{task_id}/events", headers={"Last-Event-ID": events[-1].id}
    )
    assert response.status_code == 204


@pytest.mark.parametrize("prefer", ["respond-async", "respond-async, wait=1"])
async def test_an_async_response_has_the_location_to_poll(shop_service, shop, model, prefer):
    model.script = [make_call_response("slow_for_shop", item="tea"), "Done."]

    response = await shop_service.post("/solve", json=QUESTION, headers={"Prefer": prefer})
    shop.response_gate.set()
    await shop_service.wait_for_task(response.json()["id"])

    assert response.status_code == 202
    assert (await shop_service.get(response.headers["location"])).json()["answer"] == "Done."


async def test_an_idempotency_key_identifies_one_task(service, model):
    model.script = ["Once."]

    def post_with_key(body):
        return service.post("/solve", json=body, headers={"Idempotency-Key": '"order-1"'})

    first, second = await asyncio.gather(post_with_key(QUESTION), post_with_key(QUESTION))
    changed = await post_with_key({"query": "Something else?"})

    assert first.json() == second.json() == (await post_with_key(QUESTION)).json()
    assert len(model.requests) == 1
    assert changed.status_code == 422
    assert "Idempotency-Key" in changed.json()["detail"]


async def test_tasks_are_listed_newest_first_in_pages(service, model):
    model.script = lambda _: "Yes."
    ids = [(await service.solve(**QUESTION))["id"] for _ in range(4)]
    await service.delete(f"/tasks/{ids.pop(1)}")

    first = (await service.get("/tasks", params={"limit": 2})).json()
    second = (await service.get("/tasks", params={"limit": 2, "before": first["next"]})).json()

    assert [task["id"] for task in first["items"] + second["items"]] == ids[::-1]
    assert second["next"] is None


async def test_deleting_a_running_task_stops_it_and_deletes_its_keys(
    shop_service, shop, model, redis_client
):
    model.script = [make_call_response("slow_for_shop", item="tea")]
    task_id = await shop_service.submit_task(**QUESTION)
    event_reader = asyncio.create_task(shop_service.list_events(task_id))
    await wait_until(lambda: shop.received)

    assert (await shop_service.delete(f"/tasks/{task_id}")).status_code == 204

    await event_reader
    await wait_until(lambda: shop.abandoned)
    assert (await shop_service.get(f"/tasks/{task_id}")).status_code == 404
    assert await redis_client.redis.keys(f"toolsolve:task:{task_id}*") == []


BAD_REQUESTS = [
    (b"{}", "query"),
    (b'{"query": " "}', "query"),
    (b'{"query": "\\ud800"}', "query"),
    (b'{"query": "x", "solver": "magic"}', "solver"),
    (b'{"query": "x", "tools": ["nowhere"]}', "nowhere"),
    (b'{"query": "x", "tools": "shop"}', "tools"),
    (b'{"query": "x", "colour": 1}', "colour"),
    (b'{"query": "x", "limits": {"max_depth": 0}}', "limits.max_depth"),
    (b'{"query": "x", "limits": {"max_tokens": true}}', "limits.max_tokens"),
    (b'{"query": "x", "limits": {"timeout_s": NaN}}', "limits.timeout_s"),
    (b'{"query": "x", "samples": 3, "writes": "allow"}', "samples"),
    (b'{"query": ', "not valid JSON"),
    (b"[" * 100_000, "body"),
    (b'{"query": "%b"}' % (b"x" * 2**20), "1 MiB"),
]


async def test_bad_input_gets_a_problem_that_names_the_cause_and_queues_nothing(service):
    for body, expected_detail in BAD_REQUESTS:
        headers = {"Content-Type": "application/json"}
        response = await service.post("/solve", content=body, headers=headers)

        assert response.is_client_error, body[:60]
        assert response.headers["content-type"] == "application/problem+json"
        assert response.json()["status"] == response.status_code
        assert expected_detail in response.json()["detail"]
    assert (await service.get("/tasks")).json()["items"] == []


async def test_a_body_sent_as_a_form_gets_an_error_that_names_the_content_type(service):
    headers = {"Content-Type": "application/x-www-form-urlencoded"}

    response = await service.post("/solve", content=b'{"query": "x"}', headers=headers)

    assert "Content-Type: application/json" in response.json()["detail"]


async def test_a_body_without_content_length_is_limited_too(service):
    async def iter_chunks():
        for _ in range(17):
            yield b" " * 2**16

    assert (await service.post("/solve", content=iter_chunks())).status_code == 413


async def test_a_full_queue_returns_retry_after(settings):
    settings.max_open_tasks = 1
    async with run_gateway(settings) as client:
        await client.submit_task()
        response = await client.post("/solve", json=QUESTION)

    assert (response.status_code, response.headers["retry-after"]) == (429, "5")
