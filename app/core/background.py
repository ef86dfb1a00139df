"""Background tasks that last as long as a process."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any

from app.core import metrics

LAG_PROBE_INTERVAL_S = 0.1


@asynccontextmanager
async def run_in_background(*coroutines: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    """Run `coroutines` until the block exits. An exception in one cancels the block."""
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(coroutine) for coroutine in coroutines]
        yield
        for task in tasks:
            task.cancel()


async def monitor_loop_lag() -> None:
    """Measure how late the event loop runs a timer, until cancelled."""
    loop = asyncio.get_running_loop()
    while True:
        expected_time = loop.time() + LAG_PROBE_INTERVAL_S
        await asyncio.sleep(LAG_PROBE_INTERVAL_S)
        metrics.LOOP_LAG_SECONDS.observe(max(loop.time() - expected_time, 0))
