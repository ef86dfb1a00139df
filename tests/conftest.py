import pytest
from hypothesis import settings as hypothesis_settings

from app.core.settings import Settings
from app.storage.client import RedisClient
from tests.support.model import ScriptedModel
from tests.support.servers import RedisServer, Servers
from tests.support.shop import Shop

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


@pytest.fixture(scope="session")
def redis_server():
    with RedisServer() as server:
        yield server


@pytest.fixture
async def redis_client(redis_server):
    """An empty, real Redis."""
    async with RedisClient(redis_server.url) as client:
        await client.redis.flushall()
        yield client


@pytest.fixture
async def servers():
    async with Servers() as mock_servers:
        yield mock_servers


@pytest.fixture
async def model(servers):
    scripted = ScriptedModel()
    scripted.url = await servers.start(scripted.get_routes()) + "/v1"
    return scripted


@pytest.fixture
def settings(redis_client, model, tmp_path):
    return Settings(
        redis_url=redis_client.url,
        model_url=model.url,
        dialect="tools",
        data_dir=tmp_path,
        drain_s=0.1,
        embedding_model="none",
        rerank_model="none",
    )


@pytest.fixture
async def service(settings):
    from tests.support.service import run_service

    async with run_service(settings) as client:
        yield client


@pytest.fixture
async def shop(servers):
    api = Shop()
    api.url = await servers.start(api.get_routes())
    return api


@pytest.fixture
async def shop_service(service, shop):
    """The service, with the shop as a source."""
    await shop.register_source(service)
    return service
