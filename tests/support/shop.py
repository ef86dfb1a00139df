"""A mock API that records its requests, so that tests can assert on what was sent."""

import asyncio

from aiohttp import web

ITEM = {"name": "item", "in": "query", "required": True, "schema": {"type": "string"}}
OPERATIONS = {
    "price": "get",
    "stock": "get",
    "missing": "get",
    "slow": "get",
    "order": "post",
}
DOCUMENT = {
    "openapi": "3.1.0",
    "info": {"title": "Shop", "version": "1"},
    "paths": {
        f"/{name}": {method: {"operationId": name, "summary": name, "parameters": [ITEM]}}
        for name, method in OPERATIONS.items()
    },
}


class Shop:
    """A request for one of `blocked_operations` waits until `response_gate` is set."""

    def __init__(self):
        self.url = ""
        self.received = []
        self.abandoned = []
        self.response_gate = asyncio.Event()
        self.blocked_operations = {"slow"}

    def get_routes(self):
        return [web.route("*", "/{operation}", self.handle_request)]

    async def handle_request(self, request):
        operation, item = request.match_info["operation"], request.query["item"]
        self.received.append((operation, item))
        if operation in self.blocked_operations:
            try:
                await self.response_gate.wait()
            except asyncio.CancelledError:
                self.abandoned.append((operation, item))
                raise
        if operation == "missing":
            return web.json_response({"message": f"no {item} here"}, status=404)
        return web.json_response({"item": item, operation: len(item)})

    async def register_source(self, service, **options):
        source = {"document": DOCUMENT, "base_url": self.url}
        response = await service.put("/sources/shop", json=source, **options)
        assert response.is_success, response.text
