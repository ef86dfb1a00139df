"""Detects that a client has disconnected while its request is being handled."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio
from fastapi import Request


@asynccontextmanager
async def abort_on_disconnect(request: Request) -> AsyncIterator[None]:
    """Skip the rest of the block if the client disconnects. The body must have been read."""

    async def watch_connection() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        scope.cancel()

    with anyio.CancelScope() as scope:
        watcher = asyncio.create_task(watch_connection())
        try:
            yield
        finally:
            watcher.cancel()
