"""Cancels a task once no client connection waits for its result.

Chat and MCP clients cannot resume a task by its id, so its model calls would be wasted. A closed
connection still counts for a grace period, in which a retry on any gateway can join the task.
The last connection to be removed cancels the task.
"""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import anyio
from redis.exceptions import RedisError

from app.core.settings import Settings
from app.services.errors import NotFoundError
from app.services.task_watcher import TaskWatcher
from app.services.tasks import TaskService
from app.storage.connections import ConnectionStore
from app.storage.task_record import TaskRecord

RETRY_GRACE_S = 10


@dataclass(frozen=True)
class ConnectionTracker:
    store: ConnectionStore
    tasks: TaskService
    watcher: TaskWatcher
    settings: Settings
    stop_event: asyncio.Event

    @asynccontextmanager
    async def track_connection(
        self, record: TaskRecord, *, allow_retry: bool
    ) -> AsyncIterator[None]:
        """Count the block as a client of the task. On exit, cancel the task if it has no client."""
        connection_id = secrets.token_hex(6)
        ttl_s = self.settings.queue_timeout_s + record.request.limits.timeout_s + RETRY_GRACE_S
        try:
            await self.store.add_connection(record.id, connection_id, int(ttl_s))
            yield
        finally:
            # The MCP SDK reports a disconnect by cancelling the handler.
            with anyio.CancelScope(shield=True), suppress(RedisError):
                if allow_retry:
                    with suppress(NotFoundError):
                        await self.watcher.wait_for_result(record, RETRY_GRACE_S)
                connection_count = await self.store.remove_connection(record.id, connection_id)
                # At shutdown it is the gateway that closes the connection, not the client.
                if connection_count == 0 and not self.stop_event.is_set():
                    await self.tasks.cancel_task(record)
