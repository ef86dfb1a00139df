import json

import pytest
from pydantic import SecretStr

from tests.support.commands import TOOLSOLVE, build_environment, run_process
from tests.support.executor import OK_HANDLER, MockApi, build_document, make_json_handler
from tests.support.keys import ANN_KEY, ROOT_KEY
from tests.support.model import make_call_response


@pytest.fixture
def settings(settings):
    settings.api_keys = SecretStr(f"admin:{ROOT_KEY}, {ANN_KEY}")
    settings.embedding_model = settings.rerank_model = "none"
    return settings


@pytest.fixture
async def unsubscribed_api(service, servers, model):
    """An API that has returned a missing-subscription error to one task."""
    api = await MockApi().start(servers)
    api.replies["price"] = [
        make_json_handler(403, {"message": "You are not subscribed to this API."}),
        OK_HANDLER,
    ]
    service.headers["Authorization"] = f"Bearer {ROOT_KEY}"
    await service.put("/sources/shop", json={"document": build_document(), "base_url": api.url})
    model.script = [make_call_response("price_for_shop"), "I cannot tell."]
    await service.solve(solver="react", tools=["shop"])
    return api


async def test_a_missing_subscription_is_named_and_its_tools_are_no_longer_offered(
    service, unsubscribed_api, model
):
    (failure,) = (await service.get("/failures")).json()["items"]
    assert (failure["api"], failure["tool"], failure["kind"]) == ("shop", None, "subscription")
    task = await service.solve(solver="react", tools=["shop"])
    assert (task["status"], task["usage"]["model_calls"]) == ("gave_up", 0)
    assert "not subscribed" in task["error"]
    assert unsubscribed_api.count_requests("price") == 1


async def test_only_an_admin_clears_and_only_the_source_named(service, unsubscribed_api, model):
    user_headers = {"Authorization": f"Bearer {ANN_KEY}"}
    assert (await service.delete("/failures", headers=user_headers)).status_code == 403
    assert (await service.delete("/failures", params={"source": "sho"})).status_code == 404
    assert (await service.get("/failures", headers=user_headers)).json()["items"]
    await service.delete("/failures", params={"source": "shop"})
    model.script = [make_call_response("price_for_shop"), "5"]
    await service.solve(solver="react", tools=["shop"])
    assert unsubscribed_api.count_requests("price") == 2


async def test_a_changed_source_lists_no_old_failures(service, unsubscribed_api):
    await service.put(
        "/sources/shop", json={"document": build_document(), "base_url": "http://a.invalid"}
    )
    assert (await service.get("/failures")).json() == {"items": []}


async def test_the_command_lists_and_clears_failures(service, unsubscribed_api):
    env = build_environment(url=service.base_url, api_key=ROOT_KEY)

    async def run_failures_command(*arguments):
        return (await run_process(*TOOLSOLVE, "failures", *arguments, env=env)).stdout

    assert "shop: shop (all its tools)\n  subscription, until" in await run_failures_command()
    assert await run_failures_command("clear") == "Cleared every source\n"
    assert json.loads(await run_failures_command("--json")) == {"items": []}
