"""The outbound policy, in each component that uses it. Every server here is on loopback."""

from ipaddress import ip_network

import pytest
from aiohttp import web
from yarl import URL

from app.catalog.catalog import Catalog
from app.catalog.errors import SourceError
from app.catalog.spec import SourceSpec
from app.core import http_client
from app.core.credential import Credential
from app.core.http_client import HttpClient, OutboundPolicyError, OutboundRequest, check_address
from tests.support.executor import MockApi, build_document, make_json_handler


@pytest.fixture
async def api(servers):
    return await MockApi().start(servers)


@pytest.fixture
async def catalog(redis_client, settings):
    async with Catalog(redis_client, settings) as catalog:
        yield catalog


async def test_a_public_source_url_cannot_redirect_to_a_private_address(catalog, api, monkeypatch):
    monkeypatch.setattr(http_client, "is_local_url", lambda _: False)
    location = api.url.replace("127.0.0.1", "localhost") + "/internal"
    api.replies["spec"] = [make_json_handler(302, None, {"Location": location})]
    with pytest.raises(SourceError, match="a redirect to a private address"):
        await catalog.put_source("shop", SourceSpec(url=f"{api.url}/spec"))
    assert api.count_requests("internal") == 0


async def test_a_source_credential_follows_a_redirect_within_its_origin_only(catalog, api, servers):
    mirror = await MockApi().start(servers)
    api.replies["spec"] = [make_json_handler(301, None, {"Location": "/moved"})]
    api.replies["moved"] = [make_json_handler(302, None, {"Location": f"{mirror.url}/spec"})]
    mirror.replies["spec"] = [make_json_handler(200, build_document())]
    spec = SourceSpec(url=f"{api.url}/spec", base_url=api.url, auth={"bearer": "bearer-secret"})
    await catalog.put_source("shop", spec)
    assert api.requests["moved"][0].headers["Authorization"] == "Bearer bearer-secret"
    assert "Authorization" not in mirror.requests["spec"][0].headers


@pytest.mark.parametrize("field", ["url", "mcp_url"])
async def test_a_source_at_a_forbidden_address_is_not_contacted(catalog, api, monkeypatch, field):
    monkeypatch.setattr(http_client, "METADATA_NETWORKS", [ip_network("127.0.0.1")])
    with pytest.raises(SourceError, match="cloud metadata address"):
        await catalog.put_source("shop", SourceSpec(**{field: f"{api.url}/spec"}))
    assert api.count_requests("spec") == 0


async def test_an_mcp_server_cannot_redirect_to_another_origin(catalog, api, servers):
    other_api = await MockApi().start(servers)
    api.replies["mcp"] = [make_json_handler(307, None, {"Location": f"{other_api.url}/mcp"})]
    with pytest.raises(SourceError, match="not followed"):
        await catalog.put_source("shop", SourceSpec(mcp_url=f"{api.url}/mcp"))
    assert other_api.count_requests("mcp") == 0


@pytest.mark.parametrize("host", ["127.0.0.1", "::1", "::ffff:127.0.0.1"])
def test_a_private_address_is_allowed_only_where_it_was_configured(host):
    check_address(host, public_only=False)
    with pytest.raises(OutboundPolicyError):
        check_address(host, public_only=True)


async def test_a_credential_cookie_is_joined_with_the_cookies_of_the_request(api):
    api.replies["price"] = [lambda request: web.json_response(dict(request.cookies))]
    credential = Credential(headers={"cookie": "key=secret"}, fingerprint="")
    request = OutboundRequest("GET", URL(f"{api.url}/price"), {"Cookie": "a=1"}, None, credential)
    async with (
        HttpClient() as client,
        client.send_request(request, connect_timeout_s=5) as response,
    ):
        assert await response.json() == {"a": "1", "key": "secret"}
