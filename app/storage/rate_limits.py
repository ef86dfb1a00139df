"""The rate limit of an API, shared by all workers."""

from app.storage.client import LUA_DIRECTORY, LuaScript, RedisClient
from app.storage.scope import ToolScope

RESERVE_SLOT = LuaScript(LUA_DIRECTORY / "reserve_slot.lua")


class RateLimiter:
    def __init__(self, redis_client: RedisClient) -> None:
        self._redis_client = redis_client

    async def reserve_slot(
        self, scope: ToolScope, rate_per_s: float, max_wait_s: float
    ) -> float | None:
        """Reserve the API's next free slot and return the wait, or None if over `max_wait_s`."""
        keys = [scope.build_key_for_api("pace")]
        wait_ms = await self._redis_client.run_script(
            RESERVE_SLOT, keys, 1000 / rate_per_s, 1000 * max_wait_s
        )
        return None if wait_ms is None else float(wait_ms) / 1000
