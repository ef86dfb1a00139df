import asyncio
import json
import time

import pytest
from structlog.testing import capture_logs

from app.storage import failures
from app.storage.failures import FailureStore
from tests.support.executor import OK_HANDLER, abort_connection, make_json_handler
from tests.support.servers import find_free_port, wait_until
from workers.tools import admission

UNSUBSCRIBED = make_json_handler(403, {"message": "You are not subscribed to this API."})
MONTHLY = {"message": "You have exceeded the MONTHLY quota for Requests on your current plan"}


def record_times(times, handler):
    return lambda request: times.append(time.monotonic()) or handler(request)


async def test_a_transient_failure_is_retried_and_emits_retry_events(harness, api):
    api.replies["price"] = [make_json_handler(503), make_json_handler(502), OK_HANDLER]
    task = harness.create_task()
    assert (await task.call_operation("price")).ok
    assert [(event.attempt, event.reason) for event in await task.list_events("retry")] == [
        (1, "HTTP 503"),
        (2, "HTTP 502"),
    ]
    assert task.journal.usage.tool_calls == 1


async def test_transport_errors_become_results_after_bounded_retries(harness, api):
    await harness.add_source(policy={"timeout_s": 0.2})
    await harness.add_source("offline", base_url=f"http://127.0.0.1:{find_free_port()}")
    api.replies |= {"price": [lambda _: asyncio.Future()], "stock": [abort_connection]}
    task = harness.create_task()
    results = await asyncio.gather(
        *map(task.call_operation, ["price", "stock", "price_for_offline"])
    )
    assert [result.outcome for result in results] == ["unavailable"] * 3
    assert results[0].error == "no response within timeout_s=0.2"
    assert len(await task.list_events("retry")) == 6


async def test_a_plain_rejection_is_reused_only_for_the_same_call_and_task(harness, api):
    api.replies["price"] = [make_json_handler(404), OK_HANDLER]
    task = harness.create_task()
    first, repeated = (
        await task.call_operation("price", n=1),
        await task.call_operation("price", n=1),
    )
    assert (first.outcome, repeated.outcome, repeated.served) == ("rejected", "rejected", "memory")
    assert (await task.call_operation("price", n=2)).ok
    assert (await harness.create_task().call_operation("price", n=1)).ok


async def test_an_unsubscribed_api_is_called_once_across_all_tasks(harness, api):
    await harness.add_source("other")
    api.replies["price"] = [UNSUBSCRIBED]
    first, later = (
        await harness.create_task().call_operation("price"),
        await harness.create_task().call_operation("stock"),
    )
    assert (first.outcome, first.dead, api.count_requests("price")) == ("dead", "api", 1)
    assert (later.outcome, later.served, api.count_requests("stock")) == ("dead", "memory", 0)
    assert set(await harness.list_dead_tools()) == {
        name for name in harness.tools if name.endswith("_shop")
    }
    assert (await harness.create_task(memory=False).call_operation("stock")).ok


@pytest.mark.parametrize("change", [{"auth": {"bearer": "another-key"}}, {"exclude": ["item*"]}])
async def test_a_new_credential_or_revision_has_no_recorded_failures(harness, api, change):
    api.replies["price"] = [UNSUBSCRIBED, OK_HANDLER]
    await harness.create_task().call_operation("price")
    await harness.add_source(**change)
    assert (await harness.create_task().call_operation("price")).ok


async def test_strikes_accumulate_until_a_call_succeeds(harness, api, redis_client, monkeypatch):
    monkeypatch.setattr(failures, "MIN_HOLD_S", 0.05)
    api.replies["price"] = [UNSUBSCRIBED, UNSUBSCRIBED, OK_HANDLER, UNSUBSCRIBED]
    strikes = []
    for _ in range(4):
        await wait_until(lambda: has_no_dead_tools(harness))
        await harness.create_task().call_operation("price")
        records = [
            await redis_client.redis.get(name)
            for name in await redis_client.redis.keys("*:failure:*")
        ]
        strikes += [failures.Failure.model_validate_json(record).strikes for record in records]
    assert strikes == [1, 2, 1]


async def has_no_dead_tools(harness):
    return not await harness.list_dead_tools()


async def test_rate_quota_and_subscription_failures_are_distinguished_and_expire(
    harness, api, redis_client
):
    for name in ("rate", "quota"):
        await harness.add_source(name)
    per_second = {"message": "You have exceeded the rate limit per second for your plan"}
    api.replies["price"] = [
        make_json_handler(429, per_second, {"Retry-After": "0.01"}),
        OK_HANDLER,
        make_json_handler(429, MONTHLY, {"x-ratelimit-requests-reset": "86400"}),
        UNSUBSCRIBED,
    ]
    names = ["price_for_rate", "price_for_quota", "price"]
    assert [(await harness.create_task().call_operation(name)).outcome for name in names] == [
        "ok",
        "dead",
        "dead",
    ]
    remaining_by_kind = {
        record.kind: record.remaining_s
        for record in await FailureStore(redis_client).list_failures()
    }
    assert remaining_by_kind == pytest.approx({"quota": 86400, "subscription": 300}, abs=60)


@pytest.mark.parametrize("past_quota", [False, True])
async def test_calls_stop_at_an_exhausted_quota_unless_past_quota_is_set(harness, api, past_quota):
    await harness.add_source(policy={"past_quota": past_quota})
    api.replies["price"] = [
        make_json_handler(200, {"price": 5}, {"X-RateLimit-Requests-Remaining": "0"})
    ]
    assert (await harness.create_task().call_operation("price")).ok
    assert (await harness.create_task(memory=False).call_operation("stock")).ok == past_quota
    assert api.count_requests("stock") == past_quota


async def test_a_removed_endpoint_blocks_only_its_tool(harness, api):
    api.replies["price"] = [make_json_handler(404, {"message": "Endpoint '/price' does not exist"})]
    assert (await harness.create_task().call_operation("price")).dead == "tool"
    assert list(await harness.list_dead_tools()) == ["price_for_shop"]


async def test_an_open_circuit_blocks_only_its_tool(harness, api, monkeypatch):
    monkeypatch.setattr(failures, "MIN_CIRCUIT_HOLD_S", 20)
    api.replies["price"] = [make_json_handler(500)]
    results = [await harness.create_task().call_operation("price", n=n) for n in range(8)]
    assert [result.served for result in results] == ["sent"] * 5 + ["memory"] * 3
    assert (await harness.create_task().call_operation("stock")).ok


async def test_one_argument_that_always_fails_does_not_block_its_tool(harness, api, monkeypatch):
    monkeypatch.setattr(failures, "MIN_CIRCUIT_HOLD_S", 20)
    api.replies["price"] = [
        lambda request: (make_json_handler(500) if request.query["n"] == "0" else OK_HANDLER)(
            request
        )
    ]
    results = [await harness.create_task().call_operation("price", n=0) for _ in range(6)]
    assert results[-1].served == "memory"
    assert (await harness.create_task().call_operation("price", n=1)).ok


async def test_one_probe_closes_a_circuit_for_all_waiting_calls(harness, api, monkeypatch):
    monkeypatch.setattr(failures, "MIN_CIRCUIT_HOLD_S", 0.05)
    monkeypatch.setattr(admission, "MAX_CIRCUIT_WAIT_S", 30)
    api.replies["price"] = [make_json_handler(503)]
    await asyncio.gather(*(harness.create_task().call_operation("price", n=n) for n in range(5)))
    before, during_probe = api.count_requests("price"), []

    async def handle_probe(request):
        await asyncio.sleep(0.3)
        during_probe.append(api.count_requests("price") - before)
        return OK_HANDLER(request)

    api.replies["price"] = [handle_probe, OK_HANDLER]
    results = await asyncio.gather(
        *(harness.create_task().call_operation("price", n=n) for n in range(10))
    )
    assert during_probe == [1]
    assert all(result.ok for result in results)


async def test_retry_after_pauses_every_task(harness, api, redis_client):
    times = []
    api.replies["price"] = [
        record_times(times, make_json_handler(429, None, {"Retry-After": "1"})),
        OK_HANDLER,
    ]
    api.replies["stock"] = [record_times(times, OK_HANDLER)]
    throttled = asyncio.create_task(harness.create_task().call_operation("price"))
    await wait_until(lambda: FailureStore(redis_client).list_failures())
    assert (await harness.create_task().call_operation("stock")).ok
    assert (await throttled).ok
    assert times[1] - times[0] >= 1


async def test_a_long_retry_after_fails_fast_and_blocks_only_its_tool(harness, api):
    api.replies["price"] = [make_json_handler(429, None, {"Retry-After": "600"})]
    results = [
        await harness.create_task().call_operation(name) for name in ("price", "price", "stock")
    ]
    assert [result.outcome for result in results] == ["unavailable", "unavailable", "ok"]
    assert api.count_requests("price") == 1


async def test_a_rate_limit_spaces_the_calls_of_all_tasks(harness, api):
    await harness.add_source(policy={"rate_per_s": 20})
    times, start_time = [], time.monotonic()
    api.replies["price"] = [record_times(times, OK_HANDLER)]
    await asyncio.gather(*(harness.create_task().call_operation("price") for _ in range(5)))
    assert [sent_at - start_time >= index / 20 - 0.005 for index, sent_at in enumerate(times)] == [
        True
    ] * 5


async def test_an_hourly_limit_is_remembered_for_less_than_the_monthly_reset(
    harness, api, redis_client
):
    message = "You have exceeded the rate limit per hour for your plan, BASIC, by the API provider"
    api.replies["price"] = [
        make_json_handler(429, {"message": message}, {"x-ratelimit-requests-reset": "9999"})
    ]
    for n in range(3):
        await harness.create_task().call_operation("price", n=n)
    (failure,) = await FailureStore(redis_client).list_failures()
    assert (api.count_requests("price"), failure.remaining_s) == (1, pytest.approx(300, abs=60))


@pytest.mark.parametrize(
    "handler",
    [
        make_json_handler(404, {"message": "User is not subscribed"}),
        make_json_handler(422, {"message": "Mailbox quota exceeded"}),
        make_json_handler(
            429, {"message": "Too many codes sent to this number"}, {"Retry-After": "600"}
        ),
        make_json_handler(200, {"timestamp": 1, "message": "Invalid API key"}),
        make_json_handler(200, {"timestamp": 1, "message": "Internal server error"}),
        make_json_handler(200, {"timestamp": 1, "message": "Too many requests"}),
    ],
)
async def test_errors_about_one_record_store_no_failure(harness, api, redis_client, handler):
    api.replies["price"] = [handler]
    results = [await harness.create_task().call_operation("price", n=n) for n in range(6)]
    assert [result.served for result in results] == ["sent"] * 6
    assert await FailureStore(redis_client).list_failures() == []


@pytest.mark.parametrize(
    ("status", "message", "headers"),
    [(429, "Slow down", {"Retry-After": "600"}), (401, "Invalid API key", {})],
)
async def test_only_the_task_that_received_an_error_sees_its_text(
    harness, api, redis_client, status, message, headers
):
    api.replies["price"] = [make_json_handler(status, f"{message}. Ann has a diagnosis.", headers)]
    with capture_logs() as logs:
        own, other = (
            await harness.create_task().call_operation("price"),
            await harness.create_task().call_operation("price"),
        )
    stored = [
        await redis_client.redis.get(name) for name in await redis_client.redis.keys("*:failure:*")
    ]
    assert "diagnosis" in own.error
    assert (other.served, f"HTTP {status}" in other.error) == ("memory", True)
    assert "diagnosis" not in str([other, stored, logs, await harness.list_dead_tools()])


async def test_a_reason_stored_by_an_earlier_version_is_not_shown(harness, api, redis_client):
    api.replies["price"] = [UNSUBSCRIBED]
    await harness.create_task().call_operation("price")
    (name,) = await redis_client.redis.keys("*:failure:*")
    record = json.loads(await redis_client.redis.get(name)) | {"reason": "Ann has a diagnosis"}
    record.pop("status", None)
    await redis_client.redis.set(name, json.dumps(record), keepttl=True)
    result, (failure,) = (
        await harness.create_task().call_operation("price"),
        await FailureStore(redis_client).list_failures(),
    )
    assert result.outcome == "dead"
    assert "diagnosis" not in str([result, failure.model_dump(), await harness.list_dead_tools()])
