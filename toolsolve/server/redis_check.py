"""Checks at startup that Redis is reachable, with each failure reported as a one-line error."""

import asyncio
from urllib.parse import urlsplit

import structlog
from redis.exceptions import AuthenticationError, RedisError

from app.storage.client import REDIS_CONNECTION_ERRORS, RedisClient
from toolsolve.errors import CommandError, UnreachableError

log = structlog.get_logger()

RETRY_INTERVAL_S = 0.5


async def check_redis(url: str) -> None:
    """Ping Redis. Raise `UnreachableError` if a retry may succeed, and otherwise `CommandError`."""
    try:
        async with RedisClient(url) as redis_client:
            await redis_client.execute_command("PING")
    except AuthenticationError:
        raise CommandError("Redis refused the password; check TOOLSOLVE_REDIS_URL") from None
    except REDIS_CONNECTION_ERRORS as error:
        address = urlsplit(url).netloc.rpartition("@")[2] or urlsplit(url).path
        raise UnreachableError(
            f"cannot connect to Redis at {address} ({error}); "
            "start it, or check TOOLSOLVE_REDIS_URL"
        ) from None
    except RedisError as error:
        raise CommandError(f"Redis returned an error: {error}; check TOOLSOLVE_REDIS_URL") from None
    except ValueError, TypeError:
        # The original message may contain the password.
        raise CommandError("TOOLSOLVE_REDIS_URL must have the form redis://host:6379/0") from None


async def wait_for_redis(url: str | None) -> None:
    """Retry `check_redis` until Redis is reachable, and log the first failure."""
    if url is None:
        raise CommandError("set TOOLSOLVE_REDIS_URL, or use `toolsolve serve`, which embeds Redis")
    has_logged = False
    while True:
        try:
            return await check_redis(url)
        except UnreachableError as error:
            if not has_logged:
                log.warning("waiting for Redis", reason=str(error))
            has_logged = True
        await asyncio.sleep(RETRY_INTERVAL_S)
