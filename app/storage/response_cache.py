"""A size-bounded response cache that all tasks share, for sources that set `share_s`."""

import secrets
from dataclasses import dataclass
from math import ceil

from app.core.settings import DAY
from app.storage.client import LUA_DIRECTORY, LuaScript, RedisClient, build_key
from app.storage.scope import ToolScope

MAX_TTL_S = DAY
MAX_RESPONSE_BYTES = 128 * 1024
MAX_CACHE_BYTES = 64 * 2**20
MAX_MEMORY_FRACTION = 0.05
"""The fraction of Redis's `maxmemory` that the cache may use, up to `MAX_CACHE_BYTES`."""

CACHE_RESPONSE = LuaScript(LUA_DIRECTORY / "cache_response.lua")
INDEX_KEYS = [build_key("cache", "expiries"), build_key("cache", "sizes")]


@dataclass(frozen=True)
class CacheLookup:
    key: str
    generation: bytes
    """The source's cache generation at the lookup. Each write to the source changes it."""
    response: bytes | None


class ResponseCache:
    def __init__(self, redis_client: RedisClient) -> None:
        self._redis_client = redis_client

    async def get_response(self, scope: ToolScope, call_digest: str) -> CacheLookup:
        entry_key = f"{scope.build_key_for_tool('shared')}:{call_digest}"
        entry, generation = await self._redis_client.execute_command(
            "MGET", entry_key, build_key("era", scope.tool.source)
        )
        generation = generation or b""
        entry_generation, _, response = (entry or b"").partition(b" ")
        is_current = entry and entry_generation == generation
        return CacheLookup(entry_key, generation, response if is_current else None)

    async def cache_response(self, lookup: CacheLookup, response: bytes, ttl_s: float) -> None:
        """Store `response` for the call of `lookup`, unless it is over `MAX_RESPONSE_BYTES`."""
        if len(response) > MAX_RESPONSE_BYTES:
            return
        await self._redis_client.run_script(
            CACHE_RESPONSE,
            [lookup.key, *INDEX_KEYS],
            lookup.generation + b" " + response,
            ceil(1000 * min(ttl_s, MAX_TTL_S)),
            MAX_TTL_S,
            MAX_CACHE_BYTES,
            MAX_MEMORY_FRACTION,
        )

    async def invalidate_cache(self, source: str) -> None:
        """Invalidate the responses of `source`, including those of reads that are in flight."""
        await self._redis_client.execute_command(
            "SET", build_key("era", source), secrets.token_hex(8), "EX", 2 * MAX_TTL_S
        )
