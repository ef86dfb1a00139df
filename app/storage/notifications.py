"""Task change notifications, over one pub/sub subscription for each process.

A notification holds only a task id and may be lost, so listeners must also poll the store.
"""

import asyncio
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from redis.exceptions import RedisError

from app.storage.client import RedisClient, build_key

RECONNECT_DELAY_S = 0.5


class TaskNotifier:
    def __init__(self, redis_client: RedisClient) -> None:
        self.channel = build_key("doorbell", secrets.token_hex(6))
        self._redis_client = redis_client
        self._listeners: dict[str, list[Callable[[], object]]] = {}

    @contextmanager
    def subscribe_task(self, task_id: str, listener: Callable[[], object]) -> Iterator[None]:
        """Call `listener` for each notification of `task_id` until the block exits."""
        listeners = self._listeners.setdefault(task_id, [])
        listeners.append(listener)
        try:
            yield
        finally:
            listeners.remove(listener)
            if not listeners:
                del self._listeners[task_id]

    def notify_all_listeners(self) -> None:
        for task_id in self._listeners:
            self._notify_listeners(task_id)

    async def run(self) -> None:
        """Receive notifications until cancelled, and reconnect after an error."""
        while True:
            with suppress(RedisError, OSError):
                await self._receive_notifications()
            await asyncio.sleep(RECONNECT_DELAY_S)

    async def _receive_notifications(self) -> None:
        async with self._redis_client.redis.pubsub() as subscription:
            await subscription.subscribe(self.channel)
            async for message in subscription.listen():
                if message["type"] == "message":
                    self._notify_listeners(message["data"].decode())
                else:
                    # The subscription is new, so notifications may have been missed.
                    self.notify_all_listeners()

    def _notify_listeners(self, task_id: str) -> None:
        for listener in self._listeners.get(task_id, ()):
            listener()
