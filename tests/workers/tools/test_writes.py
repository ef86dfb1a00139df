import asyncio

import pytest

from app.core.events import DecisionEvent
from tests.support.executor import OK_HANDLER, MockApi, abort_connection, make_json_handler
from tests.support.servers import find_free_port, wait_until
from workers.exceptions import ApprovalRequired
from workers.tools import retry


async def get_approval_event(task, **arguments):
    with pytest.raises(ApprovalRequired) as pause:
        await task.call_operation("pay", **arguments)
    return pause.value.request


@pytest.mark.parametrize("memory", [True, False])
async def test_a_payment_that_succeeded_is_never_sent_again(harness, api, memory):
    task = harness.create_task(writes="allow", memory=memory)
    await asyncio.gather(task.call_operation("pay", n=5), task.call_operation("pay", n="5"))
    resumed = harness.create_task(await task.list_events(), writes="allow", memory=memory)
    repeated = await resumed.call_operation("pay", path="another branch", n=5, q=None)
    assert (repeated.outcome, repeated.served, api.count_requests("pay")) == (
        "duplicate",
        "unsent",
        1,
    )
    assert "Not sent again" in repeated.error
    assert '{"price":5}' in repeated.error


@pytest.mark.parametrize("name", ["pay", "send_sms"])
@pytest.mark.parametrize(
    "reply",
    [
        abort_connection,
        make_json_handler(503),
        make_json_handler(200, {"message": "Too many requests"}),
        make_json_handler(302, None, {"Location": "/stock"}),
    ],
)
async def test_a_write_that_may_have_been_applied_is_unknown(harness, api, name, reply):
    api.replies[name] = [reply]
    task = harness.create_task(writes="allow")
    await task.call_operation("price")  # Leaves an open connection, on which aiohttp would retry.
    outcomes = [(await task.call_operation(name)).outcome for _ in range(2)]
    assert (outcomes, api.count_requests(name), api.count_requests("stock")) == (
        ["unknown"] * 2,
        1,
        0,
    )


async def test_the_intent_is_on_disk_first_and_prevents_a_resend_after_a_crash(harness, api):
    task, on_disk = harness.create_task(writes="allow"), []

    async def sync_to_disk():
        assert api.count_requests("pay") == 0
        on_disk.extend(task._events)

    task.journal._sink.sync_to_disk = sync_to_disk
    api.replies["pay"] = [lambda _: asyncio.Future()]
    payment = asyncio.create_task(task.call_operation("pay", path="a", n=5))
    await wait_until(lambda: api.count_requests("pay"))
    payment.cancel()
    await asyncio.wait([payment])
    assert [result.outcome for result in await task.list_events("result")] == ["unknown"]
    assert [(event.type, event.write) for event in on_disk] == [("call", True)]
    for running_task in (task, harness.create_task(on_disk, writes="allow")):
        assert (await running_task.call_operation("pay", path="a", n=5)).outcome == "unknown"
    assert api.count_requests("pay") == 1


async def test_a_write_is_retried_under_one_key_when_provably_not_applied(
    harness, servers, monkeypatch
):
    port, delayed_api = find_free_port(), MockApi()
    delayed_api.replies["pay"] = [make_json_handler(429), OK_HANDLER]
    await harness.add_source(base_url=f"http://127.0.0.1:{port}")
    task, start_tasks = harness.create_task(writes="allow"), []

    def start_api_during_backoff(_):
        start_tasks[:] = start_tasks or [asyncio.create_task(delayed_api.start(servers, port))]
        return 0.2

    monkeypatch.setattr(retry, "BACKOFF", start_api_during_backoff)
    assert (await task.call_operation("pay", n=1)).ok
    await task.call_operation("pay", n=2)
    first, retried, other = [
        request.headers["Idempotency-Key"] for request in delayed_api.requests["pay"]
    ]
    assert first == retried != other
    assert len(await task.list_events("retry")) == 2


async def test_writes_run_sequentially(harness, api):
    order = []

    async def handle_payment(request):
        order.append("in")
        await asyncio.sleep(0.02)
        order.append("out")
        return OK_HANDLER(request)

    api.replies["pay"] = [handle_payment]
    task = harness.create_task(writes="allow")
    await asyncio.gather(*(task.call_operation("pay", n=n) for n in range(3)))
    assert order == ["in", "out"] * 3


@pytest.mark.parametrize("resumed", [False, True])
async def test_a_write_invalidates_the_reads_of_its_source(harness, api, resumed):
    await harness.add_source(policy={"share_s": 60})
    await harness.add_source("other")
    api.replies["stock"] = [make_json_handler(404), OK_HANDLER]
    task, reads = harness.create_task(writes="allow"), ("price", "stock", "price_for_other")
    for name in (*reads, "pay"):
        await task.call_operation(name)
    task = harness.create_task(await task.list_events(), writes="allow") if resumed else task
    results = [await task.call_operation(name, path=name) for name in reads]
    assert [(result.ok, result.served) for result in results] == [
        (True, "sent"),
        (True, "sent"),
        (True, "reused"),
    ]


async def test_an_approval_applies_only_to_the_call_that_was_shown(harness, api):
    await harness.add_source(auth={"query": {"key": "a-secret"}})
    task = harness.create_task(writes="ask")
    approval_event = await get_approval_event(task, path="a", n=5)
    assert (approval_event.request["method"], approval_event.request["url"]) == (
        "POST",
        f"{api.url}/pay?n=5",
    )
    assert (await task.list_events(), api.count_requests("pay")) == ([], 0)

    past_events = [approval_event, DecisionEvent(path="a", approved=True)]
    other = await get_approval_event(
        harness.create_task(past_events, writes="ask"), path="a", n=500
    )
    await get_approval_event(
        harness.create_task([*past_events, other], writes="ask"), path="a", n=500
    )
    assert (
        await harness.create_task(past_events, writes="ask").call_operation("pay", path="a", n=5)
    ).ok
    (sent,) = api.requests["pay"]
    assert sent.headers["Idempotency-Key"] == approval_event.request["headers"]["Idempotency-Key"]


async def test_a_refused_write_does_not_request_approval_again(harness, api):
    approval_event = await get_approval_event(harness.create_task(writes="ask"), path="a", n=5)
    past_events = [approval_event, DecisionEvent(path="a", approved=False, reason="Too dear.")]
    task = harness.create_task(past_events, writes="ask")
    results = [await task.call_operation("pay", path=path, n=5) for path in "ab"]
    resumed = harness.create_task([*past_events, *await task.list_events()], writes="ask")
    results.append(await resumed.call_operation("pay", path="c", n=5))
    assert {(result.outcome, result.error) for result in results} == {
        ("refused", "The user refused this. Too dear.")
    }
    assert api.count_requests("pay") == 0


async def test_a_request_that_differs_from_the_approved_one_needs_a_new_approval(harness, api):
    current = await get_approval_event(harness.create_task(writes="ask"), path="a", n=5)
    outdated = current.model_copy(update={"request": current.request | {"body": "{}"}})
    approval = DecisionEvent(path="a", approved=True)
    await get_approval_event(harness.create_task([outdated, approval], writes="ask"), path="a", n=5)
    resumed = harness.create_task([outdated, approval, current, approval], writes="ask")
    assert ((await resumed.call_operation("pay", path="a", n=5)).ok, api.count_requests("pay")) == (
        True,
        1,
    )
