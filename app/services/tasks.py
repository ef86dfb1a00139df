"""Submits, reads, approves, cancels and deletes tasks on behalf of a caller."""

import asyncio
import re
import secrets
from contextlib import suppress
from datetime import datetime
from hashlib import sha256

from redis.exceptions import RedisError

from app.catalog.catalog import Catalog, UnknownToolsError
from app.core import metrics
from app.core.callers import Caller
from app.core.events import DecisionEvent
from app.core.settings import Settings
from app.core.task import SolveRequest, TaskSummary
from app.services.errors import (
    ConflictError,
    InvalidRequestError,
    NotFoundError,
    ServiceUnavailableError,
)
from app.services.limits import build_capacity_error, enforce_role_limits, require_write_permission
from app.storage.health import read_memory
from app.storage.task_record import TaskRecord
from app.storage.tasks import TaskNotCreatedError, TaskStore

TASK_ID_PATTERN = re.compile(r"[0-9a-f]{24}")
MEMORY_CHECK_INTERVAL_S = 0.5
FORMER_MAX_TOOL_CALLS = 50
"""The default of earlier releases. A retry that omits the limit matches a task stored with it."""


class TaskService:
    def __init__(
        self, store: TaskStore, catalog: Catalog, settings: Settings, notification_channel: str
    ) -> None:
        self._store = store
        self._catalog = catalog
        self._settings = settings
        self._notification_channel = notification_channel
        self._is_near_memory_limit = False

    async def submit_task(
        self, request: SolveRequest, caller: Caller, idempotency_key: str | None = None
    ) -> TaskRecord:
        """Enqueue a task, or return the existing one for `idempotency_key`.

        Either way, this gateway's `TaskWatcher` is notified of its changes.
        """
        has_default_limit = "max_tool_calls" not in request.limits.model_fields_set
        enforce_role_limits(request, caller, self._settings)
        await self._validate_tool_names(request)
        if self._is_near_memory_limit:
            raise ServiceUnavailableError("Redis is near its memory limit", retry_after_s=30)
        task_id, channel = _generate_task_id(caller, idempotency_key), self._notification_channel
        try:
            return await self._store.create_task(
                task_id, request, owner=caller.id, limited=not caller.is_admin, watcher=channel
            )
        except TaskNotCreatedError as error:
            if error.reason != "exists":
                raise build_capacity_error(error.reason, self._settings) from None
        # Compare parsed requests: a task stored by an earlier release lacks the newer fields.
        stored_request = (await self.get_task(task_id, caller)).request
        if has_default_limit and stored_request.limits.max_tool_calls == FORMER_MAX_TOOL_CALLS:
            request.limits.max_tool_calls = FORMER_MAX_TOOL_CALLS
        if stored_request.model_dump() != request.model_dump() | {"stream": False}:
            raise InvalidRequestError("Idempotency-Key: already used with a different request")
        await self._store.watch_task(task_id, channel, every_step=request.stream)
        return await self.get_task(task_id, caller)

    async def get_task(self, task_id: str, caller: Caller) -> TaskRecord:
        """Return the task, or raise `NotFoundError` unless `caller` owns it or is an admin."""
        is_valid_id = TASK_ID_PATTERN.fullmatch(task_id)
        record = await self._store.get_record(task_id) if is_valid_id else None
        if record is None or not (caller.is_admin or record.owner == caller.id):
            raise NotFoundError(f"task {task_id[:100]!r} was not found; it may have expired")
        return record

    async def list_tasks(
        self, caller: Caller, before: datetime | None, limit: int
    ) -> list[TaskSummary]:
        """List the tasks of `caller`, or all tasks for an admin, newest first."""
        records = await self._store.list_tasks(
            None if caller.is_admin else caller.id, before, limit
        )
        return [record.summary for record in records]

    async def watch_steps(self, record: TaskRecord) -> None:
        """Have this gateway's `TaskWatcher` notified of every new step of the task."""
        await self._store.watch_task(record.id, self._notification_channel, every_step=True)

    async def decide_write(self, task_id: str, decision: DecisionEvent, caller: Caller) -> None:
        """Resume the task, or raise `ConflictError` unless it awaits this decision."""
        record = await self.get_task(task_id, caller)
        if decision.approved:
            require_write_permission(caller, "approved")
        if not await self._store.record_decision(task_id, decision):
            raise ConflictError(
                f"the task is {record.status}, and has no pending approval with this path"
            )

    async def cancel_task(self, record: TaskRecord) -> None:
        """Cancel the task, unless it has already ended."""
        if await self._store.cancel_task(record.id):
            metrics.TASKS.labels(record.summary.solver, "cancelled").inc()

    async def delete_task(self, record: TaskRecord) -> None:
        await self._store.delete_task(record.id)

    async def monitor_memory(self) -> None:
        """Poll Redis's memory until cancelled, so that `submit_task` does not have to."""
        while True:
            with suppress(RedisError):
                memory = await read_memory(self._store.redis_client)
                self._is_near_memory_limit = memory.is_near_limit
                self._store.max_memory_bytes = memory.limit
            await asyncio.sleep(MEMORY_CHECK_INTERVAL_S)

    async def _validate_tool_names(self, request: SolveRequest) -> None:
        if not (names := request.catalog_names):
            return
        snapshot = await self._catalog.get_snapshot()
        try:
            snapshot.select_tools(names, writes=request.writes != "deny")
        except UnknownToolsError as error:
            raise InvalidRequestError(f"tools: {error}") from None


def _generate_task_id(caller: Caller, idempotency_key: str | None) -> str:
    if idempotency_key is None:
        return secrets.token_hex(12)
    # Deriving the id from the key makes the key last exactly as long as its task.
    unquoted_key = idempotency_key.strip('"')
    return sha256(f"{caller.id} {unquoted_key}".encode()).hexdigest()[:24]
