import asyncio
import json
import socket
import sys
from contextlib import asynccontextmanager, closing

import pytest
import uvicorn

from app.catalog.catalog import Catalog, SourceError
from app.catalog.spec import SourceSpec
from app.core.http_client import HttpClient
from app.core.settings import Settings
from tests.support import mcp_server
from tests.support.model import make_call_response
from tests.support.service import filter_steps
from workers.tools.transports.errors import NotConnectedError
from workers.tools.transports.mcp.transport import McpTransport
from workers.tools.transports.parse_queue import ParseQueue
from workers.tools.transports.prepared_call import PreparedCall


@asynccontextmanager
async def run_http_server(received_credentials):
    application = mcp_server.build_server().streamable_http_app()

    async def record_credentials(scope, receive, send):
        if scope["type"] == "http":
            received_credentials.add(
                (dict(scope["headers"]).get(b"authorization"), scope["query_string"])
            )
        await application(scope, receive, send)

    config = uvicorn.Config(record_credentials, log_config=None, lifespan="on")
    server = uvicorn.Server(config)
    config.load()
    server.lifespan = config.lifespan_class(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        await server.startup([listener])
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        finally:
            await server.shutdown()


@asynccontextmanager
async def open_transport(catalog):
    async def call_tool(tool, arguments, credential):
        attempt = await transport.send_call(PreparedCall(tool, arguments, credential))
        return attempt.error or attempt.value

    with closing(ParseQueue()) as parse_queue:
        async with HttpClient() as http_client:
            transport = McpTransport(catalog, http_client, parse_queue)
            try:
                yield call_tool
            finally:
                await transport.close()


async def test_a_server_over_http_is_listed_and_called_with_its_credential(redis_client, settings):
    received_credentials = set()
    async with Catalog(redis_client, settings) as catalog:
        async with (
            run_http_server(received_credentials) as url,
            open_transport(catalog) as call_tool,
        ):
            auth = {"bearer": "token", "query": {"k": "v"}}
            await catalog.put_source("plane", SourceSpec(mcp_url=url, auth=auth))
            mirror, _, crash = (await catalog.get_snapshot()).tools.values()
            credential = await catalog.get_credential(mirror)
            calls = [call_tool(mirror, {"point": {"x": x, "y": 0}}, credential) for x in (1, 2)]
            assert await asyncio.gather(*calls) == [{"x": 0, "y": 1}, {"x": 0, "y": 2}]
            assert "point" in await call_tool(mirror, {}, credential)

        async with open_transport(catalog) as call_tool:
            with pytest.raises(NotConnectedError):
                await call_tool(mirror, {}, credential)
        with pytest.raises(SourceError, match="MCP server failed"):
            await catalog.put_source("plane", SourceSpec(mcp_url=url))

    assert received_credentials == {(b"Bearer token", b"k=v")}
    assert (mirror.name, mirror.writes, crash.writes) == ("mirror_for_plane", False, True)
    assert mirror.parameters["properties"]["point"]["required"] == ["x", "y"]
    assert mirror.response == {"x": "integer", "y": "integer"}


async def test_a_stdio_server_is_started_and_restarted_after_it_exits(redis_client, tmp_path):
    entry = {"command": [sys.executable, "-P", mcp_server.__file__], "env": {"GREETING": "hei"}}
    config = tmp_path / "sources.json"
    config.write_text(json.dumps({"sources": {"plane": entry}}))
    settings = Settings(data_dir=tmp_path, config=config)

    async with Catalog(redis_client, settings) as catalog, open_transport(catalog) as call_tool:
        _, greeting, crash = (await catalog.get_snapshot()).tools.values()
        with pytest.raises(ConnectionError) as raised:
            await call_tool(crash, {}, None)
        assert not isinstance(raised.value, NotConnectedError)
        assert await call_tool(greeting, {}, None) == "hei"


async def test_a_task_uses_an_mcp_tool(service, model):
    model.script = [make_call_response("mirror_for_plane", point={"x": 1, "y": 2}), "At 2, 1."]
    async with run_http_server(set()) as url:
        await service.put("/sources/plane", json={"mcp_url": url})
        task = await service.solve(solver="dfsdt", tools=["plane"])
    assert [result["value"] for result in filter_steps(task, "result")] == [{"x": 2, "y": 1}]
