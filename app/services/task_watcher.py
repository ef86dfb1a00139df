"""Waits for tasks to change, over one Redis subscription for any number of tasks."""

import asyncio
import math
from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager, suppress

from app.core.task import TaskSummary
from app.services.errors import NotFoundError, ServiceUnavailableError
from app.storage.client import REDIS_CONNECTION_ERRORS
from app.storage.notifications import TaskNotifier
from app.storage.task_record import JournalEntry, TaskRecord
from app.storage.tasks import TaskStore

IDLE_TIMEOUT_S = 15
"""How long to wait for a notification before polling, and before a stream sends a keep-alive."""


class TaskWatcher:
    """It is notified only of tasks that were submitted or watched through this gateway."""

    def __init__(self, store: TaskStore, stop_event: asyncio.Event, drain_s: float) -> None:
        self.notifier = TaskNotifier(store.redis_client)
        self._store = store
        self._stop_event = stop_event
        self._drain_s = drain_s

    async def notify_on_shutdown(self) -> None:
        """Wake every waiter once `stop_event` is set."""
        await self._stop_event.wait()
        self.notifier.notify_all_listeners()

    async def wait_for_result(self, record: TaskRecord, timeout_s: float = math.inf) -> TaskRecord:
        """Return the record once the task ends or awaits approval.

        After `timeout_s`, or `drain_s` into a shutdown, return the record as it is.
        """
        loop = asyncio.get_running_loop()
        deadline = loop.time() + timeout_s
        with self._subscribe_task(record.id) as change_event:
            while True:
                change_event.clear()
                with suppress(*REDIS_CONNECTION_ERRORS):
                    record = await self.reload_record(record)
                if self._stop_event.is_set():
                    deadline = min(deadline, loop.time() + self._drain_s)
                if record.is_finished or record.pending_approval_path or loop.time() >= deadline:
                    return record
                await _wait_for_event(change_event, min(IDLE_TIMEOUT_S, deadline - loop.time()))

    async def wait_until_finished(self, record: TaskRecord) -> TaskSummary:
        """Wait for a task that cannot write. Raises `ServiceUnavailableError` at shutdown."""
        record = await self.wait_for_result(record)
        if not record.is_finished:
            raise ServiceUnavailableError(
                f"this gateway is shutting down; the task continues at /tasks/{record.id}",
                retry_after_s=1,
            )
        return record.summary

    async def iter_entries(self, task_id: str, after: int) -> AsyncGenerator[list[JournalEntry]]:
        """Yield batches of the entries after number `after`, up to and including `done`.

        An empty batch marks each idle timeout. Iteration stops early if the task is deleted or
        the gateway shuts down.
        """
        with self._subscribe_task(task_id) as change_event:
            is_idle = False
            while not self._stop_event.is_set():
                change_event.clear()
                batch: list[JournalEntry] = []
                has_more = False
                with suppress(*REDIS_CONNECTION_ERRORS):
                    batch, has_more = await self._store.read_journal(task_id, after)
                    if not batch and not await self._store.has_task(task_id):
                        return
                if batch or is_idle:
                    yield batch
                if batch:
                    if batch[-1].name == "done":
                        return
                    after = batch[-1].number
                is_idle = not has_more and not await _wait_for_event(change_event, IDLE_TIMEOUT_S)

    async def reload_record(self, record: TaskRecord) -> TaskRecord:
        """Return the task's current record. Raises `NotFoundError` if it was deleted."""
        current_record = await self._store.get_record(record.id)
        if current_record is None:
            raise NotFoundError("the task was deleted")
        return current_record

    @contextmanager
    def _subscribe_task(self, task_id: str) -> Iterator[asyncio.Event]:
        change_event = asyncio.Event()
        with self.notifier.subscribe_task(task_id, change_event.set):
            yield change_event


async def _wait_for_event(event: asyncio.Event, timeout_s: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(timeout_s):
            await event.wait()
    return event.is_set()
