"""MCP results and failures, from a plain JSON-RPC server that no SDK normalizes."""

import json
from itertools import count

import pytest
from aiohttp import web

from app.catalog.errors import SourceError

READ_TOOL = {
    "name": "find",
    "inputSchema": {"type": "object"},
    "annotations": {"readOnlyHint": True},
}
WRITE_TOOL = {"name": "save", "inputSchema": {"type": "object"}}
LINK = {"type": "resource_link", "uri": "files://a.pdf", "name": "a.pdf"}


def make_text(text):
    return {"type": "text", "text": text}


def make_result(*content, **fields):
    return {"result": {"content": list(content), **fields}}


def make_error(code):
    return {"error": {"code": code, "message": "disk full"}}


class SessionServer:
    """`replies` are used in order, and the last repeats. Each is a JSON-RPC member or a status."""

    def __init__(self):
        self.pages = {None: {"tools": [READ_TOOL, WRITE_TOOL]}}
        self.replies = [make_result(make_text("done"))]
        self.handshake_status = 200
        self.sessions = set()
        self.requests = []
        self._session_ids = map(str, count())

    def count_requests(self, method):
        return sum(request["method"] == method for request in self.requests)

    async def handle_message(self, request):
        message = await request.json()
        method, session_id = message["method"], request.headers.get("Mcp-Session-Id")
        if "id" not in message:
            return web.Response(status=202)
        if session_id and session_id not in self.sessions:
            return web.Response(status=404)
        self.requests.append(message)
        if method == "initialize":
            session_id = next(self._session_ids)
            self.sessions.add(session_id)
        reply = self._get_reply(method, message.get("params", {}))
        if isinstance(reply, int):
            return web.Response(
                status=reply,
                text="Invalid API key" * (reply == 401),
                headers={"Retry-After": "600"},
            )
        headers = {"Mcp-Session-Id": session_id} if session_id else None
        return web.json_response({"jsonrpc": "2.0", "id": message["id"]} | reply, headers=headers)

    def _get_reply(self, method, params):
        match method:
            case "initialize" if self.handshake_status != 200:
                return self.handshake_status
            case "initialize":
                server = {"serverInfo": {"name": "mock", "version": "1"}, "capabilities": {}}
                return {"result": {"protocolVersion": "2025-11-25", **server}}
            case "tools/list":
                return {"result": self.pages[params.get("cursor")]}
            case "tools/call":
                return self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        return make_error(-32601)


async def register_server(harness, server):
    await harness.add_source(document=None, base_url=None, mcp_url=server.url)
    server.requests.clear()


@pytest.fixture
async def server(harness, servers):
    server = SessionServer()
    server.url = await servers.start([web.post("/mcp", server.handle_message)]) + "/mcp"
    await register_server(harness, server)
    return server


@pytest.mark.parametrize(
    ("content", "structured", "expected"),
    [
        ([make_text("3.10")], None, "3.10"),
        ([], {"id": 2**64 + 1, "due": None}, {"id": 2**64 + 1, "due": None}),
        ([make_text('{"a": 1}')], None, {"a": 1}),
        ([make_text('{ "a": 1 }')], {"a": 1}, {"a": 1}),
        ([make_text("x"), make_text("2")], {"result": ["x", 2]}, {"result": ["x", 2]}),
        ([make_text("Body.")], {"words": 1}, {"text": "Body.", "words": 1}),
        (
            [make_text("Body.")],
            {"text": "other", "n": 1},
            {"text": "Body.", "structured_content": {"text": "other", "n": 1}},
        ),
        ([LINK], {"n": 1}, {"links": [{"name": "a.pdf", "uri": "files://a.pdf"}], "n": 1}),
        (
            [{"type": "resource", "resource": {"uri": "notes://1", "text": "Hi"}}],
            None,
            {"text": "Hi", "links": [{"uri": "notes://1"}]},
        ),
        ([{"type": "image", "data": "AA==", "mimeType": "image/png"}], None, "[image/png]"),
    ],
)
async def test_a_result_keeps_text_structure_and_links(
    harness, server, content, structured, expected
):
    server.replies = [make_result(*content, structuredContent=structured)]
    assert (await harness.create_task(writes="allow").call_operation("find")).value == expected


async def test_a_tool_error_keeps_its_structured_content(harness, server):
    server.replies = [make_result(make_text("No."), structuredContent={"id": 7}, isError=True)]
    result = await harness.create_task(writes="allow").call_operation("find")
    assert (result.outcome, json.loads(result.error)) == ("rejected", {"text": "No.", "id": 7})


async def test_a_write_is_applied_once_after_its_session_expires(harness, server):
    await harness.create_task(writes="allow").call_operation("find")
    server.sessions.clear()
    result = await harness.create_task(writes="allow").call_operation("save")
    assert (result.outcome, server.count_requests("tools/call")) == ("ok", 2)


@pytest.mark.parametrize("during_handshake", [False, True])
@pytest.mark.parametrize("tool_name", ["find", "save"])
@pytest.mark.parametrize(("status", "outcome"), [(401, "dead"), (429, "unavailable")])
async def test_an_http_error_is_classified_and_not_retried(
    harness, server, status, outcome, tool_name, during_handshake
):
    server.replies = [status]
    server.handshake_status = status if during_handshake else 200
    result = await harness.create_task(writes="allow").call_operation(tool_name)
    assert (result.outcome, result.status, server.count_requests("initialize")) == (
        outcome,
        status,
        1,
    )
    assert server.count_requests("tools/call") == (0 if during_handshake else 1)


@pytest.mark.parametrize(
    ("tool_name", "reply", "outcome"),
    [
        ("find", make_error(-32603), "rejected"),
        ("save", make_error(-32603), "unknown"),
        ("save", make_error(-32602), "rejected"),
        ("save", 500, "unknown"),
        ("find", {"result": {"content": 5}}, "rejected"),
    ],
)
async def test_a_server_error_causes_no_resend_or_reconnect(
    harness, server, tool_name, reply, outcome
):
    server.replies = [reply]
    assert (await harness.create_task(writes="allow").call_operation(tool_name)).outcome == outcome
    assert (server.count_requests("tools/call"), server.count_requests("initialize")) == (1, 1)


async def test_a_result_that_violates_its_output_schema_is_kept(harness, server):
    schema = {"type": "object", "required": ["id"]}
    server.pages = {None: {"tools": [WRITE_TOOL | {"outputSchema": schema}]}}
    await register_server(harness, server)
    server.replies = [make_result(structuredContent={"key": 1})]
    assert (await harness.create_task(writes="allow").call_operation("save")).value == {"key": 1}
    assert server.count_requests("tools/list") == 0


@pytest.mark.parametrize("last_cursor", [None, ""])
async def test_an_empty_cursor_is_followed_once(harness, server, last_cursor):
    server.pages = {
        None: {"tools": [READ_TOOL], "nextCursor": ""},
        "": {"tools": [WRITE_TOOL], "nextCursor": last_cursor},
    }
    await register_server(harness, server)
    assert {tool.operation for tool in harness.tools.values()} == {"find", "save"}


async def test_adding_a_server_names_the_http_status(harness, server):
    server.handshake_status = 401
    with pytest.raises(SourceError, match="HTTP 401: Invalid API key"):
        await register_server(harness, server)


async def test_a_large_result_keeps_its_full_value(harness, server):
    server.replies = [make_result(make_text("x" * 2**21))]
    task = harness.create_task(writes="allow")
    assert await task.journal.load_value(await task.call_operation("find")) == "x" * 2**21


async def test_a_result_over_the_size_limit_is_rejected(harness, server):
    server.replies = [make_result(make_text("x" * 2**23))]
    assert (
        await harness.create_task(writes="allow").call_operation("find")
    ).error == "the response exceeds the limit of 8 MiB"
