"""Recovers the tasks that the queue alone would lose, such as those of a crashed worker.

Every process runs the sweep loop, so it needs no leader and does not wait behind the backlog.
"""

import asyncio

import structlog
from redis.exceptions import RedisError

from app.core import metrics
from app.storage.client import RedisClient
from app.storage.health import HEARTBEAT_INTERVAL_S
from app.storage.tasks import TaskStore

log = structlog.get_logger()


async def run_sweep_loop(store: TaskStore) -> None:
    """Requeue or end overdue tasks every `HEARTBEAT_INTERVAL_S`, until cancelled."""
    while True:
        try:
            for status in await store.sweep_overdue_tasks():
                if status != "queued":
                    metrics.TASKS.labels("unknown", status).inc()
        except RedisError as error:
            log.warning("Redis is unavailable", error=str(error))
            await _wait_for_redis(store.redis_client)
            # No lease could be renewed during the outage, so give live workers time to renew.
            await asyncio.sleep(HEARTBEAT_INTERVAL_S)
        await asyncio.sleep(HEARTBEAT_INTERVAL_S)


async def _wait_for_redis(redis_client: RedisClient) -> None:
    while True:
        try:
            await redis_client.execute_command("PING")
        except RedisError:
            await asyncio.sleep(HEARTBEAT_INTERVAL_S / 4)
        else:
            log.info("Redis is available again")
            return
