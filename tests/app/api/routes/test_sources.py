import pytest
from aiohttp import web

from tests.support.service import run_gateway
from tests.support.sources import build_openapi_document, build_operations_document, build_parameter

SECRET = "hunter2-hunter2"


@pytest.fixture
async def client(settings):
    async with run_gateway(settings) as client:
        yield client


async def test_a_source_is_added_searched_and_removed_without_showing_its_secret(client):
    spec = {
        "document": build_operations_document("rain", "tide", "delete"),
        "auth": {"bearer": SECRET},
    }
    added = await client.put("/sources/sea", json=spec)
    sources = await client.get("/sources")
    matches = await client.get("/tools", params={"q": "tide", "source": "sea", "limit": 1})

    assert sources.json()["items"] == [added.json()]
    assert (added.json()["tool_count"], added.json()["write_count"]) == (3, 1)
    assert [tool["name"] for tool in matches.json()["items"]] == ["tide_for_sea"]
    page = (await client.get("/tools?offset=2&limit=1")).json()["items"]
    assert [tool["name"] for tool in page] == ["delete_for_sea"]
    assert SECRET not in added.text + matches.text
    assert (await client.delete("/sources/sea")).status_code == 204
    assert (await client.delete("/sources/sea")).status_code == 404
    assert (await client.get("/tools?source=sea")).status_code == 404


async def test_a_bad_source_is_refused_and_the_previous_one_is_kept(client):
    await client.put("/sources/s", json={"document": build_operations_document("x")})
    for spec, expected_detail in [
        ({}, "exactly one"),
        ({"path": "api.json"}, "path"),
        ({"command": ["true"]}, "command"),
        ({"url": "file:///api.json"}, "http"),
        ({"url": f"http://ada:{SECRET}@127.0.0.1:1/"}, "auth"),
        ({"url": f"http://127.0.0.1:1/?key={SECRET}"}, "cannot fetch"),
        ({"document": "<html>"}, "HTML"),
        ({"document": build_operations_document("y"), "policy": {"timeout": 5}}, "policy.timeout"),
        ({"document": build_operations_document("y"), "policy": {"timeout_s": "inf"}}, "finite"),
        (
            {"document": build_operations_document("y"), "auth": {"bearer": f"{SECRET}\nX: 1"}},
            "one line",
        ),
    ]:
        response = await client.put("/sources/s", json=spec)
        assert response.status_code == 422
        assert expected_detail in response.json()["detail"]
        assert SECRET not in response.text
    assert [tool["name"] for tool in (await client.get("/tools")).json()["items"]] == ["x_for_s"]


async def test_a_document_is_fetched_with_the_credential_only_from_the_apis_origin(client, servers):
    received_keys = []

    async def serve_document(request):
        received_keys.append(request.headers.get("X-Key"))
        return web.json_response(build_operations_document("x"))

    url = await servers.start([web.get("/", serve_document)])
    spec = {"url": url, "auth": {"headers": {"X-Key": SECRET}}}
    await client.put("/sources/s", json=spec)
    await client.put("/sources/s", json=spec | {"base_url": f"{url}/v1"})
    assert received_keys == [None, SECRET]


async def test_check_reports_unusable_descriptions(client):
    untyped = build_parameter("q", schema={}, required=True)
    paths = {
        "/good": {"get": {"summary": "Today's tides at a harbour"}},
        "/vague": {"get": {"operationId": "listHarbours", "summary": "List the harbours"}},
        "/bare": {"get": {"parameters": [untyped]}},
        "/broken": {"get": {"servers": [{"url": "https://a b"}]}},
    }
    await client.put("/sources/s", json={"document": build_openapi_document(paths)})
    items = (await client.get("/sources/s/check")).json()["items"]
    assert [tuple(item.values()) for item in items] == [
        ("GET /broken", "skipped: its URL is malformed: https://a b"),
        ("listharbours_for_s", "vague description"),
        ("get_bare_for_s", "no description"),
        ("get_bare_for_s", "parameter q has no type"),
        ("get_bare_for_s", "required parameter q has no description or example"),
    ]
