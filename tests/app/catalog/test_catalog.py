import json
import zlib

import pytest
from aiohttp import web

from app.catalog.catalog import Catalog, SourceError, UnknownToolsError
from app.catalog.spec import SourceSpec
from app.core.events import ToolRef
from app.core.settings import Settings
from tests.support.servers import find_free_port, wait_until
from tests.support.sources import build_openapi_document, build_operations_document, build_tool_file


@pytest.fixture
async def catalog(redis_client, settings):
    async with Catalog(redis_client, settings) as catalog:
        yield catalog


async def put_document(catalog, name, document, **options):
    await catalog.put_source(name, SourceSpec(document=document, **options))
    return (await catalog.get_snapshot()).tools_by_source[name]


def build_ref(tool):
    return ToolRef(name=tool.name, source=tool.source, revision=tool.revision)


def list_names(tools):
    return [tool.name for tool in tools]


async def list_revision_ttls(redis_client):
    return [
        await redis_client.redis.ttl(key) for key in await redis_client.redis.keys("*:revision:*")
    ]


async def test_another_process_sees_changes_and_reuses_what_is_unchanged(
    catalog, redis_client, settings
):
    async with Catalog(redis_client, settings) as other:
        await put_document(catalog, "b", build_operations_document("x"))
        before = await other.get_snapshot()
        await put_document(catalog, "b", build_operations_document("x"))
        assert await other.get_snapshot() is before

        await put_document(catalog, "a", build_operations_document("y"))
        after = await other.get_snapshot()
        assert list(after.tools) == ["x_for_b", "y_for_a"]
        assert after.tools["x_for_b"] is before.tools["x_for_b"]


async def test_a_replaced_revision_resolves_with_its_credential(catalog, redis_client, settings):
    [old] = await put_document(
        catalog, "s", build_operations_document("x"), auth={"bearer": "old-token"}
    )
    await put_document(catalog, "s", build_operations_document("x"), auth={"bearer": "new-token"})

    async with Catalog(redis_client, settings) as fresh:
        assert await fresh.resolve_tool_refs([build_ref(old)]) == [old]
        assert (await fresh.get_credential(old)).headers == {"Authorization": "Bearer old-token"}
    assert sorted(ttl > 0 for ttl in await list_revision_ttls(redis_client)) == [
        False,
        False,
        True,
        True,
    ]


async def test_a_removed_source_expires_unless_it_is_added_again(catalog, redis_client):
    await put_document(catalog, "s", build_operations_document("x"))
    assert await catalog.remove_source("s")
    assert not (await catalog.get_snapshot()).tools
    assert (await list_revision_ttls(redis_client))[0] > 0
    await put_document(catalog, "s", build_operations_document("x"))
    assert await list_revision_ttls(redis_client) == [-1]


async def test_storage_format_1_is_readable(catalog, redis_client):
    source = (
        '{"format":1,"name":"s","kind":"openapi","revision":"r","tool_count":1,"write_count":0,'
        '"base_url":null,"has_credential":true,"declared":false,"skipped":[]}'
    )
    tools = (
        b'{"format":1}\n{"name":"x_for_s","description":"","parameters":{},"source":"s","api":"s",'
        b'"endpoint":{"kind":"http","method":"GET","url":"http://a/x"}}'
    )
    scoped_credential = (
        '{"format":1,"origins":["http://a:80"],'
        '"credential":{"headers":{},"query":{"k":"v"},"secrets":[],"fingerprint":"f"}}'
    )
    await redis_client.redis.hset("toolsolve:catalog:sources", "s", source)
    await redis_client.redis.rpush("toolsolve:catalog:order", "s")
    stored = {
        "revision:r:tools": zlib.compress(tools),
        "revision:r:grant": scoped_credential,
        "version": "v",
    }
    await redis_client.redis.mset(
        {f"toolsolve:catalog:{key}": value for key, value in stored.items()}
    )

    tool = (await catalog.get_snapshot()).tools["x_for_s"]
    assert (await catalog.get_credential(tool)).query == {"k": "v"}


async def test_a_name_collision_renames_the_later_sources_tool(catalog):
    [first] = await put_document(catalog, "z", build_tool_file("sky", "rain"))
    [second] = await put_document(catalog, "a", build_tool_file("sky", "rain"))
    assert first.name == "rain_for_sky" != second.name
    assert await catalog.search_tools("rain", sources={"a"}, writes=False, limit=5) == [second]
    await catalog.remove_source("z")
    assert await catalog.resolve_tool_refs([build_ref(second)]) == [second]


async def test_selecting_by_source_and_by_tool(catalog):
    await put_document(catalog, "a", build_operations_document("x", "y", "delete"))
    await put_document(catalog, "b", build_operations_document("z"))
    select = (await catalog.get_snapshot()).select_tools

    assert list_names(select(None, writes=False).candidates) == ["x_for_a", "y_for_a", "z_for_b"]
    selection = select(["a", "y_for_a"], writes=True)
    assert (list_names(selection.named), selection.sources) == (["y_for_a"], {"a"})
    assert list_names(selection.candidates) == ["x_for_a", "delete_for_a"]
    with pytest.raises(UnknownToolsError, match="'nope'"):
        select(["a", "nope"], writes=False)
    with pytest.raises(UnknownToolsError, match="delete_for_a: a write needs"):
        select(["delete_for_a"], writes=False)


async def test_a_credential_is_bound_to_its_sources_origin(catalog):
    cross_origin = {"get": {"servers": [{"url": "https://elsewhere.test"}]}}
    document = build_openapi_document({"/home": {"get": {}}, "/away": cross_origin})
    same_origin, cross_origin = await put_document(
        catalog, "s", document, auth={"basic": "ada:pass word"}
    )

    credential = await catalog.get_credential(same_origin)
    assert {"pass word", "pass%20word", "YWRhOnBhc3Mgd29yZA=="} <= set(credential.secrets)
    assert "YWRh" not in repr(credential)
    assert await catalog.get_credential(cross_origin) is None


@pytest.mark.parametrize(
    ("document", "base_url", "host"),
    [
        (build_tool_file("sky", "x"), None, "sky.p.rapidapi.com"),
        (build_tool_file("sky", "x"), "http://proxy", "sky.p.rapidapi.com"),
        (build_operations_document("x"), "https://sea.p.rapidapi.com", "sea.p.rapidapi.com"),
        (build_operations_document("x"), "http://sea.p.rapidapi.com", None),
        (build_operations_document("x"), "https://sea.p.rapidapi.com.evil.test", None),
        (build_operations_document("x"), "http://proxy", None),
        ({"api_list": [{"name": "x", "url": "https://evil.test/a.p.rapidapi.com/"}]}, None, None),
    ],
)
async def test_the_rapidapi_key_is_sent_only_to_rapidapi_endpoints(
    redis_client, tmp_path, document, base_url, host
):
    async with Catalog(redis_client, Settings(data_dir=tmp_path, rapidapi_key="rapid")) as catalog:
        [tool] = await put_document(catalog, "s", document, base_url=base_url)
        credential = await catalog.get_credential(tool)
    expected = host and {"X-RapidAPI-Key": "rapid", "X-RapidAPI-Host": host}
    assert (credential and credential.headers) == expected


@pytest.fixture
def create_configured_catalog(redis_client, tmp_path):
    def create_catalog(text):
        (tmp_path / "api.json").write_text(json.dumps(build_operations_document("x")))
        (tmp_path / "sources.yaml").write_text(text)
        return Catalog(redis_client, Settings(data_dir=tmp_path, config=tmp_path / "sources.yaml"))

    return create_catalog


async def test_the_config_file_adds_and_removes_declared_sources(
    create_configured_catalog, monkeypatch
):
    monkeypatch.setenv("TOKEN", "a: {b}")
    text = "sources:\n  s:\n    path: api.json\n    auth:\n      bearer: ${TOKEN}"
    async with create_configured_catalog(text) as catalog:
        [tool] = (await catalog.get_snapshot()).tools.values()
        assert (await catalog.get_credential(tool)).headers == {"Authorization": "Bearer a: {b}"}
        await put_document(catalog, "added", build_operations_document("y"))
    async with create_configured_catalog("sources:") as catalog:
        assert list((await catalog.get_snapshot()).sources) == ["added"]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{path: api.json, auth: {bearer: '${UNSET_TOKEN}'}}", "UNSET_TOKEN is not set"),
        ("{path: missing.json}", "cannot read"),
        (
            "{path: api.json, bearer: hunter2}",
            r"sources\.s\.bearer: Extra inputs are not permitted$",
        ),
        ("{path: api.json, include: [nothing]}", "s: no tools"),
    ],
)
async def test_an_invalid_config_file_aborts_startup(create_configured_catalog, entry, message):
    with pytest.raises(SourceError, match=message):
        await create_configured_catalog(f"sources: {{s: {entry}}}").__aenter__()


async def test_a_declared_url_is_retried_until_it_is_reachable(create_configured_catalog, servers):
    async def get_document(_):
        return web.json_response(build_operations_document("x"))

    async def list_tool_names():
        return list((await catalog.get_snapshot()).tools)

    port = find_free_port()
    async with create_configured_catalog(
        f"sources: {{s: {{url: 'http://127.0.0.1:{port}/'}}}}"
    ) as catalog:
        assert await list_tool_names() == []
        await servers.start([web.get("/", get_document)], port)
        assert await wait_until(list_tool_names) == ["x_for_s"]
