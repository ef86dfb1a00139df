"""The circuit breaker of one call: it checks the shared failures and records new ones."""

import structlog

from app.core.failure import Failure, FailureKind
from app.storage.failures import FAULT_THRESHOLD, FailureSnapshot, FailureStore
from app.storage.scope import ToolScope
from workers.tools.attempt import AttemptResult
from workers.tools.error_rules import is_rapidapi
from workers.tools.rate_limit_headers import (
    MAX_API_PAUSE_S,
    get_quota_reset_s,
    get_window_reset_s,
    is_quota_exhausted,
)

log = structlog.get_logger()


class CircuitBreaker:
    def __init__(
        self, store: FailureStore, scope: ToolScope, call_digest: str, *, enabled: bool
    ) -> None:
        self._store = store
        self._scope = scope
        self._call_digest = call_digest
        self._enabled = enabled
        self._snapshot = FailureSnapshot((), ())
        self._is_probe = False

    async def find_blocking_failure(self, *, is_retry: bool) -> Failure | None:
        """Return the failure that blocks the next attempt. An open circuit lets retries pass."""
        self._snapshot = snapshot = await self._store.get_snapshot(self._scope)
        # An overage costs the operator money, so no task can opt out of it.
        failures = [
            failure for failure in snapshot.failures if self._enabled or failure.kind == "overage"
        ]
        active_failures = [
            failure for failure in failures if failure.kind != "failing" and failure.remaining_s > 0
        ]
        if active_failures:
            return max(active_failures, key=lambda failure: (failure.is_permanent, failure.until))
        circuit = next((failure for failure in failures if failure.kind == "failing"), None)
        if is_retry or self._is_probe or not circuit:
            return None
        if not snapshot.circuit_covers(self._call_digest):
            return None
        self._is_probe = circuit.remaining_s <= 0 and await self._store.claim_probe(self._scope)
        return None if self._is_probe else circuit

    async def record_attempt(self, attempt: AttemptResult, *, is_last: bool) -> None:
        if self._enabled:
            await self._record_health(attempt, is_last)
            await self._record_pause(attempt)
        may_be_billed = is_quota_exhausted(attempt.headers) and attempt.kind != "quota"
        if may_be_billed and not self._scope.tool.policy.past_quota:
            reset_s = get_quota_reset_s(attempt.headers)
            await self._record_failure("overage", attempt, whole_api=True, hold_s=reset_s)

    async def _record_health(self, attempt: AttemptResult, is_last: bool) -> None:
        kind = attempt.kind
        if kind in ("ok", "rejected"):
            await self._store.reset_failures(self._scope, self._snapshot)
        elif kind in ("fault", "unreachable") and is_last and self._concerns_endpoint(attempt):
            if await self._store.count_fault(self._scope, self._call_digest) >= FAULT_THRESHOLD:
                await self._record_failure("failing", attempt, whole_api=False)
        elif kind in ("subscription", "credential", "quota", "gone"):
            hold_s = attempt.retry_after_s if kind == "quota" else None
            await self._record_failure(
                kind, attempt, whole_api=attempt.dead == "api", hold_s=hold_s
            )
        if self._is_probe and is_last:
            await self._store.release_probe(self._scope)

    def _concerns_endpoint(self, attempt: AttemptResult) -> bool:
        """Return False for an error in a 2xx body, which may be data, unless RapidAPI sent it."""
        return not attempt.status or attempt.status >= 300 or is_rapidapi(self._scope.tool)

    async def _record_pause(self, attempt: AttemptResult) -> None:
        is_requested = attempt.is_transient and self._concerns_endpoint(attempt)
        wait_s = attempt.retry_after_s if is_requested else get_window_reset_s(attempt.headers)
        if wait_s:
            whole_api = attempt.kind != "fault" and wait_s <= MAX_API_PAUSE_S
            await self._record_failure("paused", attempt, whole_api=whole_api, hold_s=wait_s)

    async def _record_failure(
        self,
        kind: FailureKind,
        attempt: AttemptResult,
        *,
        whole_api: bool,
        hold_s: float | None = None,
    ) -> None:
        status = attempt.status if attempt.status and attempt.status >= 400 else None
        failure = await self._store.record_failure(
            self._scope, self._snapshot, kind, status, whole_api=whole_api, hold_s=hold_s
        )
        if kind != "paused":
            tool = self._scope.tool
            context = {"source": tool.source, "api": tool.api, "tool": tool.name}
            log.warning("calls blocked", **context, kind=kind, reason=failure.reason)
