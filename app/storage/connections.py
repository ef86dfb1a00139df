"""The set of client connections, on all gateways, that wait for each task."""

import asyncio

from app.storage.client import RedisClient, build_key


class ConnectionStore:
    def __init__(self, redis_client: RedisClient) -> None:
        self._redis_client = redis_client

    async def add_connection(self, task_id: str, connection_id: str, ttl_s: int) -> None:
        """Add a connection. `ttl_s` removes those that a crashed gateway leaves behind."""
        key = build_key("connections", task_id)
        await asyncio.gather(
            self._redis_client.execute_command("SADD", key, connection_id),
            self._redis_client.execute_command("EXPIRE", key, ttl_s),
        )

    async def remove_connection(self, task_id: str, connection_id: str) -> int:
        """Remove a connection, and return the number that remain."""
        key = build_key("connections", task_id)
        _, connection_count = await asyncio.gather(
            self._redis_client.execute_command("SREM", key, connection_id),
            self._redis_client.execute_command("SCARD", key),
        )
        return int(connection_count)
