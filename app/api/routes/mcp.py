"""The /mcp route. The SDK takes a second to import, so the first request does so in a thread."""

import asyncio
from importlib import import_module

from fastapi import APIRouter
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send


class _LazyEndpoint:
    _app: ASGIApp | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._app is None:
            module = await asyncio.to_thread(import_module, "app.api.routes.mcp_server")
            self._app = module.handle_request
        await self._app(scope, receive, send)


router = APIRouter(routes=[Route("/mcp", _LazyEndpoint(), methods=["POST"])])
