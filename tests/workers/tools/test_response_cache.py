import pytest

from app.storage import response_cache
from tests.support.executor import make_json_handler


async def measure_cache_bytes(redis_client):
    return sum(
        [
            await redis_client.redis.strlen(name)
            for name in await redis_client.redis.keys("*:shared:*")
        ]
    )


@pytest.mark.parametrize(
    "headers",
    [{}, {"Cache-Control": "max-age=21600"}, {"Expires": "Fri, 01 Jan 2100 00:00:00 GMT"}],
)
@pytest.mark.parametrize(("policy", "expected"), [({}, "new"), ({"share_s": 60}, "old")])
async def test_tasks_share_a_read_only_under_share_s(harness, api, headers, policy, expected):
    await harness.add_source(policy=policy)
    api.replies["price"] = [
        make_json_handler(200, "old", headers),
        make_json_handler(200, "new", headers),
    ]
    assert [(await harness.create_task().call_operation("price")).value for _ in range(2)] == [
        "old",
        expected,
    ]


async def test_a_response_that_an_earlier_version_cached_is_not_served(harness, redis_client):
    await harness.add_source(policy={"share_s": 60})
    await harness.create_task().call_operation("price")
    (name,) = await redis_client.redis.keys("*:shared:*")
    await redis_client.redis.set(name, ' ["ok", null, "an unredacted secret", 200]', keepttl=True)
    assert (await harness.create_task().call_operation("price")).value == {"price": 5}


async def test_a_truncated_response_is_not_shared(harness, api):
    await harness.add_source(policy={"share_s": 60})
    api.replies["price"] = [
        make_json_handler(200, [{"id": n, "name": "x" * 100} for n in range(1000)])
    ]
    assert [(await harness.create_task().call_operation("price")).served for _ in range(2)] == [
        "sent",
        "sent",
    ]


async def test_the_cache_evicts_down_to_its_size_limit(harness, api, redis_client, monkeypatch):
    monkeypatch.setattr(response_cache, "MAX_CACHE_BYTES", 50_000)
    await harness.add_source(policy={"share_s": 60})
    api.replies["price"] = [make_json_handler(200, "x" * 10_000)]
    for n in range(12):
        await harness.create_task().call_operation("price", n=n)
    assert 30_000 < await measure_cache_bytes(redis_client) <= 50_000
    assert (await harness.create_task().call_operation("price", n=11)).served == "reused"


async def test_the_cache_takes_only_a_fraction_of_maxmemory(harness, api, redis_client):
    await harness.add_source(policy={"share_s": 60})
    api.replies["price"] = [make_json_handler(200, "x" * 60_000)]
    await redis_client.redis.config_set("maxmemory", 20_000_000)
    try:
        for n in range(25):
            await harness.create_task().call_operation("price", n=n)
    finally:
        await redis_client.redis.config_set("maxmemory", 0)
    assert 900_000 < await measure_cache_bytes(redis_client) <= 1_000_000
