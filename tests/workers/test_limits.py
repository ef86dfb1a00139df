import pytest

from tests.support.model import ScriptedResponse, make_call_response
from tests.support.service import filter_steps
from workers import lease


def script_endless_calls(model):
    model.script = lambda _: make_call_response("price_for_shop", item=f"tea {len(model.requests)}")


@pytest.mark.parametrize(
    ("limit", "value", "expected_call_count"),
    [("max_model_calls", 2, 2), ("max_tool_calls", 3, 3), ("max_tokens", 200, 2)],
)
async def test_a_task_at_a_limit_ends_exhausted_with_its_steps(
    shop_service, shop, model, limit, value, expected_call_count
):
    script_endless_calls(model)

    task = await shop_service.solve(solver="dfsdt", limits={limit: value})

    assert (task["status"], task["error"]) == ("exhausted", f"{limit} ({value}) was reached")
    assert len(filter_steps(task, "result")) == len(shop.received) == expected_call_count


async def test_concurrent_calls_cannot_exceed_the_limit(shop_service, shop, model):
    model.script = [
        ScriptedResponse(calls=[("price_for_shop", {"item": item}) for item in "abcde"])
    ]

    task = await shop_service.solve(solver="dfsdt", limits={"max_tool_calls": 2})

    assert task["status"] == "exhausted"
    assert len(shop.received) == task["usage"]["tool_calls"] == 2


async def test_timeout_cancels_the_call_in_flight(shop_service, model):
    model.script = [make_call_response("slow_for_shop", item="tea")]

    task = await shop_service.solve(solver="dfsdt", limits={"timeout_s": 1})

    assert (task["status"], task["error"]) == ("exhausted", "timeout_s (1) was reached")
    assert filter_steps(task, "call")


async def test_journal_cannot_exceed_its_size_limit(shop_service, model, monkeypatch):
    monkeypatch.setattr(lease, "MAX_JOURNAL_BYTES", 2000)
    script_endless_calls(model)

    task = await shop_service.solve(solver="react", limits={"max_depth": 30})

    assert task["status"] == "exhausted"
    assert "journal exceeded its size limit" in task["error"]
    assert 0 < len(filter_steps(task, "result")) < 5


async def test_every_key_that_a_task_creates_expires(shop_service, model, redis_client):
    existing_keys = set(await redis_client.redis.keys())
    model.script = [
        make_call_response("missing_for_shop", item="a"),
        make_call_response("price_for_shop", item="a"),
        "1",
    ]

    await shop_service.solve(solver="dfsdt")

    new_keys = [
        key for key in set(await redis_client.redis.keys()) - existing_keys if b":queue:" not in key
    ]
    assert new_keys
    assert [key for key in new_keys if await redis_client.redis.ttl(key) == -1] == []
