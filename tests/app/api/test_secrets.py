import json
import logging
import sys

import pytest
from pydantic import SecretStr

from app.core import logs
from tests.support import mcp_server
from tests.support.executor import MockApi, build_document, make_json_handler
from tests.support.keys import ANN_KEY, ROOT_KEY
from tests.support.model import make_call_response
from tests.support.service import filter_steps, run_service

SECRET = "q7Zx91mKp0aB"
ADMIN = {"Authorization": f"Bearer {ROOT_KEY}"}


@pytest.fixture
def settings(settings):
    settings.api_keys = SecretStr(f"admin:{ROOT_KEY},writer:{ANN_KEY}")
    return settings


@pytest.fixture
async def api(servers):
    return await MockApi().start(servers)


@pytest.fixture
def add_source(service, api):
    service.headers["Authorization"] = f"Bearer {ANN_KEY}"

    async def add_source(path="", **options):
        spec = {"document": build_document(), "base_url": api.url + path} | options
        return (await service.put("/sources/shop", json=spec, headers=ADMIN)).raise_for_status()

    return add_source


async def test_a_secret_is_redacted_and_a_setting_is_not(service, add_source, api, model):
    headers = {"Authorization": f"Token token={SECRET}", "Api-Version": "2026-04-01"}
    await add_source(auth={"headers": headers, "query": {"units": "metric"}})
    api.replies["price"] = [
        make_json_handler(200, f"{SECRET}: biometric lock, metric, due 2026-04-01T09:30")
    ]
    model.script = [make_call_response("price_for_shop"), "Done."]
    (result,) = filter_steps(await service.solve(solver="react", tools=["shop"]), "result")
    assert result["value"] == "[redacted]: biometric lock, metric, due 2026-04-01T09:30"


async def test_a_secret_in_the_base_url_is_shown_to_no_caller(service, add_source, api, model):
    openapi_document = build_document()
    openapi_document["paths"]["/price"]["get"]["summary"] = f"Calls /v1/{SECRET}/price"
    response = await add_source(f"/v1/{SECRET}", document=openapi_document)
    api.replies["v1"] = [
        lambda request: make_json_handler(404, f"Cannot GET {request.path}")(request)
    ]
    model.script = [make_call_response("price_for_shop"), make_call_response("pay_for_shop")]
    task = await service.solve(solver="react", tools=["shop"], writes="ask")

    assert api.requests["v1"][0].path == f"/v1/{SECRET}/price"
    assert filter_steps(task, "approval")[0]["request"]["url"] == f"{api.url}/v1/[redacted]/pay"
    paths = ("/sources", "/sources/shop/check", "/tools")
    pages = [(await service.get(path)).raise_for_status().text for path in paths]
    assert SECRET not in str([response.text, task, pages, model.requests])


async def test_only_an_admin_sees_a_base_urls_non_secret_segments(service, add_source, api):
    await add_source("/api/v2/swordfish")
    for headers, segment in ((ADMIN, "swordfish"), ({}, "[redacted]")):
        (source,) = (await service.get("/sources", headers=headers)).json()["items"]
        assert source["base_url"] == f"{api.url}/api/v2/{segment}"


async def test_a_secret_in_a_stdio_servers_environment_is_redacted(settings, model, tmp_path):
    entry = {"command": [sys.executable, "-P", mcp_server.__file__], "env": {"GREETING": SECRET}}
    settings.config = tmp_path / "sources.json"
    settings.config.write_text(json.dumps({"sources": {"plane": entry}}))
    model.script = [make_call_response("greeting_for_plane"), "Done."]
    async with run_service(settings) as service:
        service.headers["Authorization"] = f"Bearer {ANN_KEY}"
        task = await service.solve(solver="react", tools=["plane"])
    assert [result["value"] for result in filter_steps(task, "result")] == ["[redacted]"]


def test_a_librarys_log_record_shows_only_the_origin_of_a_url(capsys, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(logs.structlog, "configure", lambda **_: None)
    logs.configure_logging("info")
    logging.getLogger("library").error("401 for url 'https://a.test/%s/mcp'", SECRET)
    assert json.loads(capsys.readouterr().err)["event"] == "401 for url 'https://a.test/[redacted]'"
