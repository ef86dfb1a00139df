"""Polling for a server to become ready."""

import asyncio
from collections.abc import Awaitable, Callable

POLL_INTERVAL_S = 0.05


async def wait_until(predicate: Callable[[], Awaitable[bool]]) -> None:
    while not await predicate():  # noqa: ASYNC110
        await asyncio.sleep(POLL_INTERVAL_S)
