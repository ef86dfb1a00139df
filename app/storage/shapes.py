"""The shapes of each caller's earlier results, for tools that declare no result type."""

from collections.abc import Sequence
from typing import Any

from pydantic_core import from_json, to_json

from app.core.tool import Tool
from app.storage.client import RedisClient, build_key

MAX_SHAPE_BYTES = 8 * 1024


class ShapeStore:
    def __init__(self, redis_client: RedisClient, ttl_s: int) -> None:
        self._redis_client = redis_client
        self._ttl_s = ttl_s

    async def load_shapes(self, owner: str, tools: Sequence[Tool]) -> dict[str, Any]:
        """Return the stored shapes of `tools`, by tool name."""
        keys = [_build_shape_key(owner, tool) for tool in tools]
        records = await self._redis_client.execute_command("MGET", *keys) if keys else []
        pairs = zip(tools, records, strict=True)
        return {tool.name: from_json(record) for tool, record in pairs if record}

    async def save_shape(self, owner: str, tool: Tool, shape: Any) -> None:
        if len(record := to_json(shape)) <= MAX_SHAPE_BYTES:
            key = _build_shape_key(owner, tool)
            await self._redis_client.execute_command("SET", key, record, "EX", self._ttl_s)


def _build_shape_key(owner: str, tool: Tool) -> str:
    return build_key("shape", owner, tool.revision, tool.name)
