"""The idempotency keys that are generated for first attempts, by caller and request body."""

from hashlib import sha256

from app.storage.client import RedisClient, build_key

ATTEMPT_TTL_S = 1800
"""Three attempts at the OpenAI SDKs' default timeout of ten minutes."""


class AttemptStore:
    def __init__(self, redis_client: RedisClient) -> None:
        self._redis_client = redis_client

    async def get_idempotency_key(self, caller_id: str, body: bytes) -> str | None:
        reply = await self._redis_client.execute_command("GET", _build_attempt_key(caller_id, body))
        return reply.decode() if reply else None

    async def record_attempt(self, caller_id: str, body: bytes, idempotency_key: str) -> None:
        key = _build_attempt_key(caller_id, body)
        await self._redis_client.execute_command("SET", key, idempotency_key, "EX", ATTEMPT_TTL_S)

    async def delete_attempt(self, caller_id: str, body: bytes) -> None:
        await self._redis_client.execute_command("DEL", _build_attempt_key(caller_id, body))


def _build_attempt_key(caller_id: str, body: bytes) -> str:
    return build_key("attempt", caller_id, sha256(body).hexdigest())
