"""Execution of one task's tool calls.

`ToolExecutor.call_tool` validates a call, answers it from the task's history if it can, and
otherwise sends it: `RetryingSender` makes the attempts, `AdmissionController` admits each one, and
a `Transport` performs the I/O. Every result is recorded in the journal.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from app.core.events import CallEvent, ResultEvent, ToolCall
from app.core.task import SolveRequest
from app.core.tool import JsonObject, Tool
from app.storage.client import RedisClient
from workers.budget import Budget
from workers.exceptions import TaskFailedError, TaskInterrupt, WorkerShutdown
from workers.journal import Journal
from workers.tools.admission import AdmissionController
from workers.tools.approvals import ApprovalLog
from workers.tools.attempt import AttemptResult
from workers.tools.call_events import build_event_fields, build_interrupted_result
from workers.tools.history import CallHistory, build_call_key
from workers.tools.markers import reject_markers
from workers.tools.pagination.next_url import NEXT_URL_ARGUMENT
from workers.tools.retry import RetryingSender
from workers.tools.revocation import RevocationChecker, WriteRevokedError
from workers.tools.transports.base import Transport
from workers.tools.transports.prepared_call import PreparedCall
from workers.tools.transports.router import TransportRouter
from workers.tools.validation import InvalidArgumentsError, describe_unknown_tool, validate_call
from workers.tools.write_log import WriteLog, describe_duplicate

REUSED_FIELDS = (
    "outcome",
    "value",
    "value_id",
    "response_headers",
    "page",
    "error",
    "status",
    "dead",
)


@dataclass(frozen=True)
class ValidatedCall:
    """A validated call at one step path of the task."""

    path: str
    call: ToolCall
    tool: Tool
    transport: Transport
    arguments: JsonObject
    """The arguments of `call` after coercion."""
    call_key: str
    fresh: bool | None = None
    """Whether a read bypasses earlier results. With None, only a poll does."""


class ToolExecutor:
    def __init__(
        self,
        redis_client: RedisClient,
        router: TransportRouter,
        revocation: RevocationChecker,
        journal: Journal,
        budget: Budget,
        request: SolveRequest,
    ) -> None:
        self._redis_client = redis_client
        self._router = router
        self._revocation = revocation
        self._journal = journal
        self._budget = budget
        self._request = request
        self._approvals = ApprovalLog(journal.past_events)
        self._write_log = WriteLog()
        self._history = CallHistory(journal.past_events, self._write_log)
        self._read_locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._write_lock = asyncio.Lock()
        self._write_interrupt: TaskInterrupt | None = None

    async def call_tool(
        self,
        path: str,
        call: ToolCall,
        offered_tools: Mapping[str, Tool],
        *,
        skip_validation: bool = False,
    ) -> ResultEvent:
        """Execute `call` as the step at `path`, and return its result even if it failed.

        `skip_validation` sends a remote tool's arguments without checking them against its schema.
        Raises only `TaskInterrupt` and Redis errors.
        """
        return await self._execute_call(path, call, offered_tools, skip_validation=skip_validation)

    async def read_page(
        self, path: str, call: ToolCall, offered_tools: Mapping[str, Tool], *, fresh: bool
    ) -> ResultEvent:
        """Like `call_tool`, but `call` may hold a next URL, and only `fresh` prevents reuse."""
        return await self._execute_call(path, call, offered_tools, is_page=True, fresh=fresh)

    async def _execute_call(
        self,
        path: str,
        call: ToolCall,
        offered_tools: Mapping[str, Tool],
        *,
        skip_validation: bool = False,
        is_page: bool = False,
        fresh: bool | None = None,
    ) -> ResultEvent:
        if recorded_result := self._journal.find_event(ResultEvent, path, call.signature):
            return recorded_result
        self._history.restore_past_calls(offered_tools)
        tool = offered_tools.get(call.tool)
        if tool is None:
            return self._reject_call(path, call, describe_unknown_tool(call.tool, offered_tools))
        if tool.writes and self._request.writes == "deny":
            error = f"{tool.name} changes data, which this task may not."
            return self._reject_call(path, call, error)
        transport = self._router.get_transport(tool)
        skip_validation = skip_validation and transport.is_remote
        try:
            if NEXT_URL_ARGUMENT not in (call.arguments or {}):
                arguments = validate_call(call, tool, skip_validation=skip_validation)
            elif is_page:  # The other arguments were validated for the first page.
                arguments = call.arguments or {}
            else:
                raise InvalidArgumentsError(f"unknown argument {NEXT_URL_ARGUMENT}")
            call_key = build_call_key(call, tool)
            step = ValidatedCall(path, call, tool, transport, arguments, call_key, fresh)
            return await self._execute_in_order(step)
        except InvalidArgumentsError as error:
            return self._reject_call(path, call, f"Bad arguments for {tool.name}: {error}")

    async def _execute_in_order(self, step: ValidatedCall) -> ResultEvent:
        """Execute `step` once every write that was requested before it has finished."""
        async with self._write_lock:
            if self._write_interrupt:  # Such as a pending approval, which blocks later calls too.
                raise self._write_interrupt
            if step.tool.writes:
                try:
                    return await self._execute_write(step)
                except TaskInterrupt as interrupt:
                    self._write_interrupt = interrupt
                    raise
        return await self._execute_read(step)

    async def _execute_read(self, step: ValidatedCall) -> ResultEvent:
        tool, call_key = step.tool, step.call_key
        self._check_markers(step)
        prepared_call = await step.transport.prepare_call(tool, step.arguments)
        if not self._request.memory:
            return await self._send_and_record(step, prepared_call)
        async with self._read_locks[call_key]:  # An identical read waits, then reuses the result.
            is_poll = step.fresh is None and self._is_poll(step)
            fresh = step.fresh or is_poll
            if previous := self._history.find_reusable_result(tool, call_key, fresh=fresh):
                return self._reuse_result(step, previous)
            # No branch has the depth for another poll and an answer, so the model is in a loop.
            sent_count = len(self._history.list_results(tool, call_key))
            if is_poll and sent_count >= self._request.limits.max_depth - 1:
                error = f"Not sent: this call was made {sent_count} times. Use its last result."
                return self._reject_call(step.path, step.call, error)
            return await self._send_and_record(step, prepared_call, fresh=fresh)

    async def _execute_write(self, step: ValidatedCall) -> ResultEvent:
        if result := self._resolve_write_locally(step):
            return result
        self._check_markers(step)
        await self._journal.check_durability()
        task_id = self._journal.task_id
        idempotency_key = self._write_log.build_idempotency_key(task_id, step.call_key)
        prepared_call = await step.transport.prepare_call(
            step.tool, step.arguments, idempotency_key
        )
        try:
            prepared_call = await self._revocation.refresh_write(prepared_call, idempotency_key)
        except WriteRevokedError as error:
            return self._record_result(step, outcome="dead", error=str(error), served="unsent")
        if self._request.writes == "ask":
            self._approvals.require_approval(step.path, step.call, prepared_call.describe_request())
        if self._journal.is_worker_draining:
            raise WorkerShutdown
        return await self._send_and_record(step, prepared_call)

    def _resolve_write_locally(self, step: ValidatedCall) -> ResultEvent | None:
        """Record the result of a write that is a duplicate, is known to fail, or was refused."""
        previous = self._write_log.find_blocking_result(step.path, step.call_key)
        if previous and previous.ok:
            error = describe_duplicate(previous)
            return self._record_result(step, outcome="duplicate", error=error, served="unsent")
        if not previous and self._request.memory:
            previous = self._history.find_reusable_result(step.tool, step.call_key)
        if previous:
            return self._reuse_result(step, previous)
        if refusal := self._approvals.find_refusal(step.path, step.call):
            error = f"The user refused this. {refusal.reason or ''}".strip()
            return self._record_result(step, outcome="refused", error=error, served="unsent")
        return None

    def _is_poll(self, step: ValidatedCall) -> bool:
        """Return whether the model repeats a read whose result it has seen on this branch."""
        return (
            step.transport.is_remote
            and not self._request.solver_spec.matches_toolbench
            and self._history.is_repeated_on_branch(step.path, step.call_key)
        )

    def _check_markers(self, step: ValidatedCall) -> None:
        if step.transport.is_remote:
            list_reads = self._history.list_read_results
            reject_markers(step.arguments, self._request.query, list_reads, write=step.tool.writes)

    async def _send_and_record(
        self, step: ValidatedCall, prepared_call: PreparedCall, *, fresh: bool = False
    ) -> ResultEvent:
        """Send `prepared_call` within the budget. With `fresh`, the response cache is not read."""
        with self._budget.reserve_call("tool_calls"):
            if step.tool.writes:
                intent = build_interrupted_result(step.path, step.call)
                self._history.record_result(step.tool, step.call_key, intent)
            start_tick, start_time = self._history.advance_clock(), time.monotonic()
            attempt = await self._send_call(step, prepared_call, fresh=fresh)
            full_value = attempt.full_value
            value_id = await self._journal.store_value(full_value) if full_value else None
            result = self._record_result(
                step,
                start_tick,
                outcome=attempt.outcome,
                value=attempt.value,
                value_id=value_id,
                response_headers=attempt.response_headers,
                page=None if self._request.solver_spec.matches_toolbench else attempt.page,
                error=attempt.error,
                status=attempt.status,
                served=attempt.served,
                dead=attempt.dead,
                seconds=round(time.monotonic() - start_time, 3),
            )
        if attempt.kind == "misconfigured":
            raise TaskFailedError(attempt.error)
        return result

    async def _send_call(
        self, step: ValidatedCall, prepared_call: PreparedCall, *, fresh: bool
    ) -> AttemptResult:
        call_event = CallEvent(**build_event_fields(step.path, step.call), write=step.tool.writes)
        if not step.transport.is_remote:
            self._journal.emit(call_event)  # No request leaves the worker, so no flush is needed.
            return await step.transport.attempt_call(prepared_call)
        admission = AdmissionController(
            self._redis_client,
            prepared_call.scope,
            step.call_key,
            memory=self._request.memory,
            fresh=fresh,
        )
        sender = RetryingSender(
            step.transport, prepared_call, call_event, admission, self._revocation, self._journal
        )
        return await sender.send_with_retries()

    def _reuse_result(self, step: ValidatedCall, previous: ResultEvent) -> ResultEvent:
        fields = {name: getattr(previous, name) for name in REUSED_FIELDS}
        return self._record_result(step, **fields, served="reused" if previous.ok else "memory")

    def _record_result(
        self, step: ValidatedCall, start_tick: int | None = None, **fields: Any
    ) -> ResultEvent:
        """Add a `ResultEvent` with `fields` to the journal and the history."""
        fields |= build_event_fields(step.path, step.call)
        result = ResultEvent(**fields, write=step.tool.writes)
        self._journal.emit(result)
        self._history.record_result(step.tool, step.call_key, result, start_tick)
        return result

    def _reject_call(self, path: str, call: ToolCall, error: str) -> ResultEvent:
        """Add an `invalid` result to the journal, but not to the history."""
        fields = build_event_fields(path, call)
        result = ResultEvent(**fields, outcome="invalid", error=error, served="unsent")
        self._journal.emit(result)
        return result
