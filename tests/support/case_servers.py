"""Mock servers that return a case's `api_replies` and record each request that they receive."""

import json
from itertools import chain, repeat

from aiohttp import web

METHOD_NOT_FOUND = -32601


class MockServer:
    def __init__(self, replies):
        self.requests = []
        self._replies = chain(replies, repeat(replies[-1]))

    def record_request(self, request):
        """Record `request` and return its reply. The last reply repeats."""
        self.requests.append(request)
        return next(self._replies)


class MockHttpApi(MockServer):
    def get_routes(self):
        return [web.route("*", "/{path:.*}", self.handle_request)]

    async def handle_request(self, request):
        reply = self.record_request(await describe_request(request))
        options = {"status": reply.get("status", 200), "headers": reply.get("headers")}
        if "json" in reply:
            return web.json_response(reply["json"], **options)
        body = reply.get("text", "").encode(reply.get("encoding", "utf-8"))
        return web.Response(body=body or None, **options)


class MockMcpServer(MockServer):
    """Speak plain JSON-RPC, so that no SDK validates or rewrites the case's tools and replies."""

    def __init__(self, replies, tools):
        super().__init__(replies)
        self._tools = tools

    def get_routes(self):
        return [web.post("/mcp", self.handle_message)]

    async def handle_message(self, request):
        message = await request.json()
        if "id" not in message:
            return web.Response(status=202)
        match message["method"]:
            case "initialize":
                result = {
                    "protocolVersion": "2025-11-25",
                    "capabilities": {"tools": {}},
                    "serverInfo": {"name": "mock", "version": "1"},
                }
                member = {"result": result}
            case "tools/list":
                member = {"result": {"tools": self._tools}}
            case "tools/call":
                member = {"result": self.record_request(message["params"])}
            case method:
                member = {"error": {"code": METHOD_NOT_FOUND, "message": f"no method {method}"}}
        return web.json_response({"jsonrpc": "2.0", "id": message["id"]} | member)


async def describe_request(request):
    """Return the request in the form of an item of `expected.requests`."""
    fields = (await request.post()).items()
    is_json = request.content_type.endswith("json")
    return {
        "method": request.method,
        "path": request.path,
        "query": [list(pair) for pair in request.query.items()],
        "headers": request.headers,
        "json": json.loads(await request.read()) if is_json else None,
        "form": [[name, value] for name, value in fields if not isinstance(value, web.FileField)],
        "files": [
            [name, value.file.read().decode()]
            for name, value in fields
            if isinstance(value, web.FileField)
        ],
    }
