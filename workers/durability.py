"""Ensures that a write's intent survives a Redis restart, so that the write is sent only once."""

from redis.exceptions import ResponseError

from app.storage.client import RedisClient, build_key
from workers.exceptions import TaskFailedError

FSYNC_TIMEOUT_S = 10
OVERRIDE_HINT = "or set TOOLSOLVE_REDIS_DURABLE=true if the server is durable by other means"


async def check_append_only_file(redis_client: RedisClient) -> None:
    """Raise `TaskFailedError` unless Redis reports that its append-only file is enabled."""
    try:
        is_enabled = b"aof_enabled:1" in await redis_client.execute_command("INFO", "persistence")
    except ResponseError:  # Hosted services may forbid INFO.
        is_enabled = False
    if not is_enabled:
        raise TaskFailedError(
            "the write was not sent: Redis reports no append-only file, so a restart could repeat "
            f"it. Run Redis with `appendonly yes`, {OVERRIDE_HINT}"
        )


async def wait_for_fsync(redis_client: RedisClient) -> None:
    """Wait until all earlier commands are on disk, or raise `TaskFailedError`."""
    try:
        # WAITAOF covers only its own connection's writes, so write a key first.
        async with redis_client.redis.pipeline(transaction=False) as pipeline:
            pipeline.set(build_key("synced"), 1, ex=60)
            pipeline.execute_command("WAITAOF", 1, 0, int(FSYNC_TIMEOUT_S * 1000))
            _, (fsync_count, _) = await pipeline.execute()
    except ResponseError as error:
        if "unknown command" in str(error):  # Before Redis 7.2.
            return
        raise TaskFailedError(
            f"the write was not sent: {error}. Allow WAITAOF, {OVERRIDE_HINT}"
        ) from None
    if not fsync_count:
        raise TaskFailedError(
            f"the write was not sent: Redis did not fsync its intent within {FSYNC_TIMEOUT_S} s. "
            f"Check its disk and `appendfsync`, {OVERRIDE_HINT}"
        )
