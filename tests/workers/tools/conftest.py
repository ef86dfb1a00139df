import pytest

from app.catalog.catalog import Catalog
from tests.support.executor import ExecutorHarness, MockApi
from workers.tools import retry
from workers.tools.runtime import ToolRuntime


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(retry, "BACKOFF", lambda _: 0.001)


@pytest.fixture
async def api(servers):
    return await MockApi().start(servers)


@pytest.fixture
def settings_overrides():
    return {}


@pytest.fixture
async def harness(redis_client, settings, api, settings_overrides):
    settings = settings.model_copy(update={"embedding_model": "none", "rerank_model": "none"})
    settings = settings.model_copy(update=settings_overrides)
    async with (
        Catalog(redis_client, settings) as catalog,
        ToolRuntime(redis_client, catalog, settings) as runtime,
    ):
        harness = ExecutorHarness(api, catalog, runtime)
        await harness.add_source()
        yield harness
    for name in await redis_client.redis.keys("toolsolve:*"):
        if name.split(b":")[1] in b"failure failures tally probe pace shared era".split():
            assert await redis_client.redis.ttl(name) != -1, name
