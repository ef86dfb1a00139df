"""A worker's lease on one task. Every update that the worker makes to the task goes through it."""

import asyncio
import time
from collections.abc import Sequence
from itertools import chain
from typing import Any, Self

from redis.exceptions import OutOfMemoryError, ReadOnlyError

from app.core import metrics, tracing
from app.core.events import (
    STEP_ADAPTER,
    ApprovalEvent,
    CallEvent,
    Event,
    ResultEvent,
    ToolCall,
    Usage,
)
from app.core.task import SolveRequest, TaskResult
from app.core.write_summary import describe_write, format_write_list
from app.storage.client import REDIS_CONNECTION_ERRORS, RedisArgument, build_key
from app.storage.task_record import TaskProgress, parse_entries
from app.storage.tasks import TaskStore
from app.storage.values import CompressedValue
from workers.durability import check_append_only_file, wait_for_fsync
from workers.exceptions import LeaseLostError, LimitExceededError

MAX_JOURNAL_BYTES = 16 * 2**20
MAX_VALUE_BYTES = 64 * 2**20
"""The limit on the total compressed size of one task's full result values."""
RETRY_INTERVAL_S = 0.25


class Lease:
    def __init__(self, store: TaskStore, task_id: str, claim: list[Any]) -> None:
        epoch, entry_count, request, progress, crash_count, queued_s, past_entries = claim[:7]
        owner, created_at = claim[7:]
        steps = [entry.json for entry in parse_entries(past_entries) if entry.is_step]
        self.task_id = task_id
        self.owner: str = owner.decode()
        self.created_at = float(created_at)
        self.epoch: int = epoch
        self.request = SolveRequest.model_validate_json(request)
        self.past_events = [STEP_ADAPTER.validate_json(step) for step in steps]
        self.is_recovered = int(crash_count) > 0
        self.queued_s = float(queued_s)
        self.is_draining = False
        self.has_write_in_flight = False
        self._store = store
        self._entry_count: int = entry_count
        self._journal_bytes = sum(map(len, steps))
        self._progress = TaskProgress.model_validate_json(progress or b"{}")
        self._start_time = time.monotonic() - self._progress.running_s
        self._applied_writes: list[str] = []
        self._track_applied_writes(self.past_events)

    @classmethod
    async def claim_task(cls, store: TaskStore, task_id: str, worker_channel: str) -> Self | None:
        """Claim the task, or return None if it is not queued (a stale or duplicate delivery)."""
        claim = await store.run_operation("claim", task_id, worker_channel)
        return cls(store, task_id, claim) if claim else None

    @property
    def running_s(self) -> float:
        return time.monotonic() - self._start_time

    async def append_events(
        self, events: Sequence[Event], usage: Usage, *release: RedisArgument
    ) -> None:
        """Append `events` to the journal, and store `usage`.

        `release` also releases the lease: it is the new status, then record fields and values.
        Raises `LimitExceededError` at a storage limit, or `LeaseLostError`.
        """
        lines = _serialize_events(events)
        self._journal_bytes += len(lines)
        # Size limits apply neither to the task's result nor to the outcome of a write.
        required = bool(release) or any(
            isinstance(event, ResultEvent) and event.write for event in events
        )
        if self._journal_bytes > MAX_JOURNAL_BYTES and not required:
            raise LimitExceededError(
                f"the task's journal exceeded its size limit ({MAX_JOURNAL_BYTES // 2**20} MiB)"
            )
        has_progressed = usage != self._progress.usage
        self._progress.usage = usage.model_copy()
        previous_unsettled_writes = list(self._progress.unsettled_writes)
        self._track_writes(events)
        self._track_applied_writes(events)
        if not await self._append_lines(
            lines, *release, has_progressed=has_progressed, required=required
        ):
            self._progress.unsettled_writes = previous_unsettled_writes
            raise LimitExceededError(
                "this key's tasks exceed its share of storage "
                f"(TOOLSOLVE_USER_STORAGE_SHARE={self._store.settings.user_storage_share:g})"
            )
        self._entry_count += len(events)
        for event in events:
            metrics.observe_event(event)
            tracing.observe_event(event)

    async def check_durability(self) -> None:
        if not self._store.settings.redis_durable:
            await check_append_only_file(self._store.redis_client)

    async def sync_to_disk(self) -> None:
        if not self._store.settings.redis_durable:
            await wait_for_fsync(self._store.redis_client)
        # The lease may have expired during the wait; an empty append verifies it.
        await self._append_lines(b"")

    async def store_value(self, value: CompressedValue) -> bool:
        arguments = (self.task_id, self.epoch, value.id, value.data, MAX_VALUE_BYTES)
        try:
            return bool(await self._store.run_operation("store_value", *arguments))
        except (*REDIS_CONNECTION_ERRORS, OutOfMemoryError, ReadOnlyError):
            return False  # The result itself must still be recorded.

    async def load_value(self, value_id: str) -> CompressedValue | None:
        data = await self._store.redis_client.execute_command(
            "HGET", build_key("task", self.task_id, "values"), value_id
        )
        return CompressedValue(value_id, data) if data else None

    async def finish_task(
        self, task_result: TaskResult, pending_events: Sequence[Event], usage: Usage
    ) -> None:
        fields = task_result.model_dump(exclude={"status", "truncated"}, exclude_none=True)
        if task_result.truncated:
            fields["truncated"] = 1
        await self.append_events(
            pending_events, usage, task_result.status, *chain.from_iterable(fields.items())
        )

    async def pause_task(self, approval_event: ApprovalEvent) -> None:
        await self._append_lines(
            _serialize_events([approval_event]), "awaiting_approval", "awaits", approval_event.path
        )

    async def requeue_task(self) -> None:
        await self._append_lines(b"", "queued")

    def _track_writes(self, events: Sequence[Event]) -> None:
        unsettled = self._progress.unsettled_writes
        for event in events:
            if isinstance(event, CallEvent) and event.write:
                self.has_write_in_flight = True
                unsettled.append(ToolCall(tool=event.tool, arguments=event.arguments))
            elif isinstance(event, ResultEvent) and event.write:
                self.has_write_in_flight = False
                if event.outcome != "unknown":
                    unsettled[:] = [call for call in unsettled if call.signature != event.signature]

    def _track_applied_writes(self, events: Sequence[Event]) -> None:
        if descriptions := [
            describe_write(event)
            for event in events
            if isinstance(event, ResultEvent)
            and event.write
            and event.ok
            and event.served == "sent"
        ]:
            self._applied_writes += descriptions
            self._progress.applied_writes = format_write_list("Applied", self._applied_writes)

    async def _append_lines(
        self,
        lines: bytes,
        *release: RedisArgument,
        has_progressed: bool = False,
        required: bool = True,
    ) -> bool:
        """Return False if `lines` are not `required` and exceed the owner's share of storage."""
        self._progress.running_s = round(self.running_s, 3)
        position = (self.task_id, self.epoch, self._entry_count)
        progress = self._progress.model_dump_json()
        arguments = (*position, progress, +has_progressed, +required, lines, *release)
        while True:
            try:
                reply: int = await self._store.run_operation("append", *arguments)
                break
            except (*REDIS_CONNECTION_ERRORS, OutOfMemoryError, ReadOnlyError):
                await asyncio.sleep(RETRY_INTERVAL_S)
        if reply == 0:
            raise LeaseLostError
        return reply > 0


def _serialize_events(events: Sequence[Event]) -> bytes:
    return "".join(f"{event.type} {event.model_dump_json()}\n" for event in events).encode()
