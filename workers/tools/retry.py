"""The retry loop of one remote call."""

import asyncio
import time
from dataclasses import replace

from tenacity import AsyncRetrying, RetryCallState, retry_if_result, wait_random_exponential

from app.core.events import CallEvent, RetryEvent
from workers.journal import Journal
from workers.tools.admission import AdmissionController
from workers.tools.attempt import AttemptResult
from workers.tools.call_events import UNKNOWN_OUTCOME_NOTICE, build_interrupted_result
from workers.tools.rate_limit_headers import MAX_API_PAUSE_S
from workers.tools.revocation import RevocationChecker, WriteRevokedError
from workers.tools.transports.base import Transport
from workers.tools.transports.prepared_call import PreparedCall

MAX_ATTEMPTS = 3
MAX_ATTEMPTS_WITH_RETRY_AFTER = 5
RETRY_WINDOW_S = 45
"""No retry is scheduled later than this after the first attempt was sent."""
BACKOFF = wait_random_exponential(multiplier=0.4, min=0.1, max=5)


class RetryingSender:
    """Sends one call until it succeeds, fails permanently or reaches a retry limit."""

    def __init__(
        self,
        transport: Transport,
        prepared_call: PreparedCall,
        call_event: CallEvent,
        admission: AdmissionController,
        revocation: RevocationChecker,
        journal: Journal,
    ) -> None:
        self._transport = transport
        self._prepared_call = prepared_call
        self._call_event = call_event
        self._admission = admission
        self._revocation = revocation
        self._journal = journal
        self._is_write = call_event.write
        self._attempt_count = 0
        self._first_sent_at = 0.0
        self._should_retry = False

    async def send_with_retries(self) -> AttemptResult:
        """Return the last attempt's result, as `unknown` if it may have applied a failed write."""
        if not self._is_write:
            self._journal.emit(self._call_event)  # Shares a round trip with the admission lookup.
        # Tenacity adds about 40 µs of CPU time to a call, so the first attempt runs without it.
        attempt = await self._make_attempt(self._call_event)
        if self._should_retry:
            attempt = await self._retry_call(attempt)
        if self._is_write and _is_outcome_unknown(attempt):
            error = f"{attempt.error}. {UNKNOWN_OUTCOME_NOTICE}"
            return replace(attempt, kind="unknown", error=error)
        return attempt

    async def _make_attempt(self, event: CallEvent | RetryEvent) -> AttemptResult:
        """Make one attempt and set `_should_retry`. A write is sent only after `event` is saved."""
        self._should_retry = False
        if unsent_result := await self._admission.admit_call() or await self._check_revocation():
            return replace(unsent_result, served="sent") if self._attempt_count else unsent_result
        if self._is_write:
            # The journal refuses a worker that lost its lease, so this comes just before I/O.
            self._journal.emit(event)
        await self._journal.flush(to_disk=self._is_write)
        self._first_sent_at = self._first_sent_at or time.monotonic()
        self._attempt_count += 1
        try:
            attempt = await self._transport.attempt_call(self._prepared_call)
        except asyncio.CancelledError:
            if self._is_write:
                self._journal.emit(build_interrupted_result(event.path, self._call_event))
            raise
        self._should_retry = self._is_retryable(attempt)
        await self._admission.record_attempt(attempt, is_last=not self._should_retry)
        return attempt

    async def _check_revocation(self) -> AttemptResult | None:
        """Stop a write whose source changed while it waited for a rate limit or a retry."""
        tool = self._prepared_call.tool
        if not tool.writes or await self._revocation.is_current(tool):
            return None
        error = WriteRevokedError(tool.source, "was removed or replaced")
        return AttemptResult("gone", str(error), served="unsent")

    def _is_retryable(self, attempt: AttemptResult) -> bool:
        if not attempt.is_transient or (self._is_write and _is_outcome_unknown(attempt)):
            return False
        wait_s = attempt.retry_after_s or 0
        has_retry_after = attempt.kind == "throttled" and attempt.retry_after_s is not None
        max_attempts = MAX_ATTEMPTS_WITH_RETRY_AFTER if has_retry_after else MAX_ATTEMPTS
        return (
            self._attempt_count < max_attempts
            and wait_s <= MAX_API_PAUSE_S
            and time.monotonic() + wait_s < self._first_sent_at + RETRY_WINDOW_S
        )

    async def _retry_call(self, attempt: AttemptResult) -> AttemptResult:
        """Continue with tenacity after the failed first `attempt`."""
        retry_event = None

        async def make_next_attempt() -> AttemptResult:
            nonlocal attempt
            if retry_event:  # Tenacity's own first attempt only returns the one already made.
                attempt = await self._make_attempt(retry_event)
            return attempt

        def report_retry(state: RetryCallState) -> None:
            nonlocal retry_event
            retry_event = RetryEvent(
                path=self._call_event.path,
                tool=self._call_event.tool,
                attempt=self._attempt_count,
                wait_s=round(state.upcoming_sleep, 3),
                reason=attempt.error or "",
            )
            if not self._is_write:
                self._journal.emit(retry_event)

        await AsyncRetrying(
            sleep=asyncio.sleep,
            retry=retry_if_result(lambda _: self._should_retry),
            wait=lambda state: (attempt.retry_after_s or 0) + BACKOFF(state),
            before_sleep=report_retry,
        )(make_next_attempt)
        return attempt


def _is_outcome_unknown(attempt: AttemptResult) -> bool:
    """Return whether `attempt` failed in a way that may still have applied a write.

    Among transient failures, only a connect error or a 429 proves that it was not applied.
    """
    if attempt.kind == "throttled":
        return attempt.status not in (429, None)
    return attempt.kind in ("fault", "unknown")
