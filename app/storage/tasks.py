"""Stores tasks in Redis. The record is the source of truth, and the queue carries only ids."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from datetime import datetime, timedelta
from typing import Any, Self

import structlog
from docket import Docket
from redis.exceptions import RedisError

from app.core.events import DecisionEvent
from app.core.settings import Settings
from app.core.task import SolveRequest
from app.storage.client import LUA_DIRECTORY, LuaScript, RedisArgument, RedisClient, build_key
from app.storage.task_record import JournalEntry, TaskRecord, parse_entries

log = structlog.get_logger()

TASK_SCRIPT = LuaScript(
    LUA_DIRECTORY / "tasks/constants.lua",
    LUA_DIRECTORY / "tasks/storage_accounts.lua",
    LUA_DIRECTORY / "tasks/records.lua",
    LUA_DIRECTORY / "tasks/gateway_operations.lua",
    LUA_DIRECTORY / "tasks/worker_operations.lua",
    LUA_DIRECTORY / "tasks/sweep.lua",
    LUA_DIRECTORY / "tasks/dispatch.lua",
)
READ_JOURNAL = LuaScript(LUA_DIRECTORY / "read_journal.lua")
PAGE_BYTES = 64 * 1024
"""A client that does not read its response holds about this much of the gateway's memory."""
HANDLER_NAME = "solve"
SWEEP_BATCH_SIZE = 200
MAX_CONCURRENT_ENQUEUES = 32
"""Each enqueue uses a connection, and a burst of tasks must not exhaust Redis's `maxclients`."""


class TaskNotCreatedError(Exception):
    """`reason` is `exists`, `full`, or the user limit exceeded: `rate`, `open` or `storage`."""

    def __init__(self, reason: str) -> None:
        self.reason = reason


class TaskDeletedError(Exception):
    """The task was deleted while its journal was being read."""


class TaskStore:
    def __init__(self, redis_client: RedisClient, settings: Settings) -> None:
        self.redis_client = redis_client
        self.settings = settings
        self.max_memory_bytes = 0
        """Redis's current `maxmemory`, of which each non-admin owner may use a fraction."""
        self.queue = Docket(build_key("queue"), redis_client.url, execution_ttl=timedelta(0))
        self.register_handler(_ignore_task)
        self._enqueue_semaphore = asyncio.Semaphore(MAX_CONCURRENT_ENQUEUES)
        self._script_settings = (
            settings.task_ttl_s,
            settings.queue_timeout_s,
            settings.approval_timeout_s,
        )

    async def __aenter__(self) -> Self:
        await self.queue.__aenter__()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.queue.__aexit__(None, None, None)

    def register_handler(self, handler: Callable[[str], Awaitable[None]]) -> None:
        """Set the function that a queue worker calls with each task id."""
        self.queue.register(handler, names=[HANDLER_NAME])

    async def run_operation(self, operation: str, *arguments: RedisArgument) -> Any:
        """Run one of the `operations` that lua/tasks defines, atomically."""
        return await self.redis_client.run_script(
            TASK_SCRIPT, [], operation, *self._script_settings, *arguments
        )

    async def create_task(
        self, task_id: str, request: SolveRequest, *, owner: str, limited: bool, watcher: str = ""
    ) -> TaskRecord:
        """Store and enqueue a task, or raise `TaskNotCreatedError`.

        `limited` applies the `user_*` settings. `watcher` is the channel of a `TaskNotifier`.
        """
        settings = self.settings
        request_json = request.model_dump_json(exclude={"stream"})
        user_bytes = int(self.max_memory_bytes * settings.user_storage_share)
        user_limits = (settings.user_tasks_per_minute, settings.user_open_tasks, user_bytes)
        limits = (settings.max_open_tasks, *(user_limits if limited else ()))
        reply = await self.run_operation(
            "create", task_id, owner, request_json, watcher, int(request.stream), *limits
        )
        if reply.isalpha():
            raise TaskNotCreatedError(reply.decode())
        await self._enqueue_task(task_id, epoch=0)
        fields = {"owner": owner, "request": request_json, "status": "queued", "length": "0"}
        return TaskRecord(task_id, fields | {"created": reply.decode()})

    async def get_record(self, task_id: str) -> TaskRecord | None:
        reply = await self.redis_client.execute_command("HGETALL", build_key("task", task_id))
        items = map(bytes.decode, reply)
        return TaskRecord(task_id, dict(zip(items, items, strict=True))) if reply else None

    async def has_task(self, task_id: str) -> bool:
        return bool(await self.redis_client.execute_command("EXISTS", build_key("task", task_id)))

    async def read_journal(self, task_id: str, after: int = 0) -> tuple[list[JournalEntry], bool]:
        """Return a page of the entries after number `after`, and whether more follow."""
        keys = [build_key("task", task_id, "journal")]
        has_more, reply = await self.redis_client.run_script(READ_JOURNAL, keys, after, PAGE_BYTES)
        return parse_entries(reply), bool(has_more)

    async def iter_task_json(self, record: TaskRecord) -> AsyncIterator[tuple[bytes, bool]]:
        """Yield the task's JSON as of `record`, in chunks, each with whether it is the last.

        Steps are stored as JSON, so they are spliced in unparsed.
        Raises `TaskDeletedError` if the journal disappears before the last chunk.
        """
        chunk = b'%b,"steps":[' % record.summary.model_dump_json().encode()[:-1]
        position, separator = 0, b""
        while position < record.journal_length:
            entries, _ = await self.read_journal(record.id, position)
            if not entries:
                raise TaskDeletedError
            for entry in entries[: record.journal_length - position]:
                if entry.is_step:
                    chunk += separator + entry.json
                    separator = b","
            position = entries[-1].number
            if position < record.journal_length:
                yield chunk, False
                chunk = b""
        yield chunk + b"]}", True

    async def list_entries(self, task_id: str) -> list[JournalEntry]:
        key = build_key("task", task_id, "journal")
        return parse_entries(await self.redis_client.execute_command("XRANGE", key, "-", "+"))

    async def list_tasks(
        self, owner: str | None, before: datetime | None, limit: int
    ) -> list[TaskRecord]:
        """List the tasks of `owner`, or all tasks if it is None, newest first."""
        index_key = build_key("tasks", owner) if owner else build_key("tasks")
        # Exclude `before` itself: times are whole microseconds, but scores are floats.
        max_score = before.timestamp() - 5e-7 if before else "+inf"
        records: list[TaskRecord] = []
        # Index entries outlive their tasks, so a page may take several reads to fill.
        while len(records) < limit:
            offset, count = len(records), limit - len(records)
            task_ids = await self.redis_client.execute_command(
                "ZREVRANGEBYSCORE", index_key, max_score, 0, "LIMIT", offset, count
            )
            if not task_ids:
                break
            page = await asyncio.gather(*map(self.get_record, map(bytes.decode, task_ids)))
            records += filter(None, page)
            expired_ids = [id for id, record in zip(task_ids, page, strict=True) if not record]
            if expired_ids:
                await self.redis_client.execute_command("ZREM", index_key, *expired_ids)
        return records

    async def watch_task(self, task_id: str, channel: str, *, every_step: bool) -> None:
        """Notify `channel` when the task pauses or ends, and with `every_step`, of each append."""
        await self.run_operation("watch", task_id, channel, int(every_step))

    async def record_decision(self, task_id: str, decision: DecisionEvent) -> bool:
        """Requeue the task, or return False unless it awaits approval at `decision.path`."""
        decision_json = decision.model_dump_json()
        epoch = await self.run_operation("decide", task_id, decision.path, decision_json)
        if epoch:
            await self._enqueue_task(task_id, epoch)
        return bool(epoch)

    async def cancel_task(self, task_id: str) -> bool:
        """Cancel the task, or return False if it has already ended."""
        return bool(await self.run_operation("cancel", task_id))

    async def delete_task(self, task_id: str) -> None:
        await self.run_operation("delete", task_id)

    async def sweep_overdue_tasks(self) -> list[str]:
        """Requeue or end overdue tasks, and return their new statuses."""
        statuses: list[str] = []
        while swept_tasks := await self.run_operation("sweep", SWEEP_BATCH_SIZE):
            for task_id, status, epoch in swept_tasks:
                statuses.append(status.decode())
                if status == b"queued":
                    await self._enqueue_task(task_id.decode(), epoch)
        return statuses

    async def _enqueue_task(self, task_id: str, epoch: int) -> None:
        try:
            async with self._enqueue_semaphore:
                # The queue deduplicates by key, so each epoch needs its own.
                await self.queue.add(HANDLER_NAME, key=f"{task_id}:{epoch}")(task_id)
        except RedisError as error:
            log.warning("enqueue failed; the sweep will retry it", task=task_id, error=str(error))


async def _ignore_task(task_id: str) -> None:
    """Do nothing. Docket requires a handler to enqueue, even in a process that runs no tasks."""
