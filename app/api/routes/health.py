"""The liveness, readiness and Prometheus routes."""

import asyncio
from contextlib import suppress

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from redis.exceptions import RedisError

from app.api.dependencies import ServicesDependency
from app.api.errors import ApiError
from app.core import metrics
from app.storage.health import read_health

router = APIRouter(tags=["probes"])

HEALTH_TIMEOUT_S = 2


@router.get("/healthz")
async def alive() -> dict[str, str]:
    """Return 200 while this process serves requests."""
    return {"status": "ok"}


@router.get("/readyz")
async def ready(services: ServicesDependency) -> dict[str, str]:
    """Return 200 if a task can be solved, or else 503 with the reason."""
    health = await read_health(services.redis_client)
    if health.unready_reason:
        raise ApiError(503, health.unready_reason, {"Retry-After": "2"})
    return {"status": "ready", **health.model_info}


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def scrape(services: ServicesDependency) -> Response:
    with suppress(RedisError, TimeoutError):
        async with asyncio.timeout(HEALTH_TIMEOUT_S):
            metrics.observe_health(await read_health(services.redis_client))
    return Response(generate_latest(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
