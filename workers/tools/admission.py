"""Admission of one call's attempts by the response cache, circuit breaker and rate limiter."""

import asyncio
import random
import time
from contextlib import suppress
from hashlib import sha256

from redis.exceptions import RedisError

from app.core.failure import Failure
from app.storage.client import RedisClient
from app.storage.failures import FailureStore
from app.storage.rate_limits import RateLimiter
from app.storage.response_cache import ResponseCache
from app.storage.scope import ToolScope
from workers.tools.attempt import AttemptResult
from workers.tools.call_cache import CallCache
from workers.tools.circuit_breaker import CircuitBreaker
from workers.tools.rate_limit_headers import MAX_API_PAUSE_S

MAX_CIRCUIT_WAIT_S = 2
MAX_QUEUE_WAIT_S = 120
POLL_INTERVAL_S = 0.1


class AdmissionController:
    def __init__(
        self,
        redis_client: RedisClient,
        scope: ToolScope,
        call_key: str,
        *,
        memory: bool,
        fresh: bool,
    ) -> None:
        """`memory` enables the cache and the circuit breaker; `fresh` skips reading the cache."""
        call_digest = sha256(call_key.encode()).hexdigest()[:32]
        self._scope = scope
        self._cache = CallCache(
            ResponseCache(redis_client), scope, call_digest, enabled=memory, fresh=fresh
        )
        self._breaker = CircuitBreaker(
            FailureStore(redis_client), scope, call_digest, enabled=memory
        )
        self._limiter = RateLimiter(redis_client)
        self._last_attempt: AttemptResult | None = None

    async def admit_call(self) -> AttemptResult | None:
        """Wait until an attempt may be sent and return None, or return a substitute result."""
        started_at = time.monotonic()
        has_slot = False
        while True:
            if cached_result := await self._cache.get_result():
                return cached_result
            is_retry = self._last_attempt is not None
            if failure := await self._breaker.find_blocking_failure(is_retry=is_retry):
                if (wait_s := _get_wait_s(failure, time.monotonic() - started_at)) is None:
                    return self._build_blocked_result(failure)
                has_slot = False
            elif (rate_per_s := self._scope.tool.policy.rate_per_s) and not has_slot:
                wait_s = await self._limiter.reserve_slot(self._scope, rate_per_s, MAX_QUEUE_WAIT_S)
                if wait_s is None:
                    error = f"the wait for rate_per_s={rate_per_s:g} exceeds {MAX_QUEUE_WAIT_S} s"
                    return AttemptResult("throttled", error, served="unsent")
                has_slot = True
            else:
                wait_s = 0
            if not wait_s:
                # `record_attempt` does this too, but a crash may prevent it.
                await self._cache.invalidate_if_write()
                return None
            await asyncio.sleep(wait_s)

    async def record_attempt(self, attempt: AttemptResult, *, is_last: bool) -> None:
        """Record `attempt` for other tasks. Redis errors are ignored, to keep the call's result."""
        self._last_attempt = attempt
        with suppress(RedisError):
            await self._cache.invalidate_if_write()
            await self._breaker.record_attempt(attempt, is_last=is_last)
            await self._cache.store_result(attempt)

    def _build_blocked_result(self, failure: Failure) -> AttemptResult:
        reason = failure.reason
        if self._last_attempt:
            reason = f"{reason}; the last attempt failed with: {self._last_attempt.error}"
        if failure.kind == "paused" or failure.kind == "failing":
            error = f"not sent because of recent failures: {reason}"
            return AttemptResult("throttled", error, served="memory")
        return AttemptResult(
            failure.kind, reason, dead="tool" if failure.tool else "api", served="memory"
        )


def _get_wait_s(failure: Failure, elapsed_s: float) -> float | None:
    """Return how long to wait before checking `failure` again, or None if it lasts too long."""
    timeout_s = MAX_API_PAUSE_S if failure.kind == "paused" else MAX_CIRCUIT_WAIT_S
    remaining_s = max(failure.remaining_s, 0)
    if failure.is_permanent or elapsed_s + remaining_s > timeout_s:
        return None
    return remaining_s + random.uniform(POLL_INTERVAL_S / 2, POLL_INTERVAL_S)
