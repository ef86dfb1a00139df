"""Records worker heartbeats, and reads the cluster's health from Redis."""

import asyncio
import re
from typing import NamedTuple

from pydantic_core import from_json, to_json
from redis.exceptions import ResponseError

from app.core.health import Health, RedisMemory
from app.storage.client import RedisClient, build_key

WORKERS_KEY = build_key("workers")
QUEUED_KEY = build_key("queued")
HEARTBEAT_INTERVAL_S = 2
HEARTBEAT_TIMEOUT_S = 8


class Heartbeat(NamedTuple):
    timestamp: int
    unready_reason: str | None
    model_info: dict[str, str]


async def record_heartbeat(
    redis_client: RedisClient, name: str, unready_reason: str | None, model_info: dict[str, str]
) -> None:
    now, _ = await redis_client.execute_command("TIME")
    heartbeat = Heartbeat(int(now), unready_reason, model_info)
    await asyncio.gather(
        redis_client.execute_command("HSET", WORKERS_KEY, name, to_json(heartbeat)),
        redis_client.execute_command("EXPIRE", WORKERS_KEY, HEARTBEAT_TIMEOUT_S),
    )


async def remove_workers(redis_client: RedisClient, *names: str) -> None:
    await redis_client.execute_command("HDEL", WORKERS_KEY, *names)


async def read_health(redis_client: RedisClient) -> Health:
    """Read the cluster's health, and remove the workers whose heartbeat has timed out."""
    (seconds, _), worker_fields, queue_depth, oldest_task, memory = await asyncio.gather(
        redis_client.execute_command("TIME"),
        redis_client.execute_command("HGETALL", WORKERS_KEY),
        redis_client.execute_command("ZCARD", QUEUED_KEY),
        redis_client.execute_command("ZRANGE", QUEUED_KEY, 0, 0, "WITHSCORES"),
        read_memory(redis_client),
    )
    now = int(seconds)
    heartbeats = {
        name.decode(): Heartbeat(*from_json(value))
        for name, value in zip(worker_fields[::2], worker_fields[1::2], strict=True)
    }
    workers = {
        name: heartbeat.unready_reason
        for name, heartbeat in heartbeats.items()
        if now - heartbeat.timestamp < HEARTBEAT_TIMEOUT_S
    }
    if timed_out_workers := heartbeats.keys() - workers.keys():
        await remove_workers(redis_client, *timed_out_workers)
    queue_age_s = max(0, now - float(oldest_task[1])) if oldest_task else 0
    model_infos = [heartbeats[name].model_info for name, reason in workers.items() if not reason]
    return Health(workers, queue_depth, queue_age_s, memory, _merge_model_infos(model_infos))


async def read_memory(redis_client: RedisClient) -> RedisMemory:
    try:
        info = await redis_client.execute_command("INFO", "memory")
    except ResponseError:  # Hosted services may forbid INFO.
        return RedisMemory()
    return RedisMemory(*map(int, re.findall(rb"\n(?:used_memory|maxmemory):(\d+)", info)))


def _merge_model_infos(model_infos: list[dict[str, str]]) -> dict[str, str]:
    fields = model_infos[0] if model_infos else ()
    return {field: ", ".join(sorted({info[field] for info in model_infos})) for field in fields}
