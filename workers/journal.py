"""A running task's journal: replays the events of earlier runs and appends new ones."""

import asyncio
from collections.abc import Sequence
from typing import Any, Protocol, cast

from app.core.events import Event, ResultEvent, ThoughtEvent, Usage
from app.storage.values import CompressedValue


class JournalSink(Protocol):
    """The storage behind a `Journal`."""

    is_draining: bool
    """Whether the worker is shutting down."""

    async def append_events(self, events: Sequence[Event], usage: Usage) -> None:
        """Store `events` atomically, or raise a `TaskInterrupt`."""

    async def check_durability(self) -> None:
        """Raise `TaskFailedError` if a Redis restart could lose appended events."""

    async def sync_to_disk(self) -> None:
        """Wait until the appended events are on disk, if Redis can confirm that."""

    async def store_value(self, value: CompressedValue) -> bool:
        """Store `value` until the task ends. Return False if a storage limit prevents it."""

    async def load_value(self, value_id: str) -> CompressedValue | None: ...


class Journal:
    def __init__(self, task_id: str, past_events: Sequence[Event], sink: JournalSink) -> None:
        self.task_id = task_id
        self.past_events = past_events
        """The events that earlier runs of this task recorded, in order."""
        self.usage = Usage()
        self._sink = sink
        self._past_events_by_key = {event.key: event for event in past_events}
        self._pending_events: list[Event] = []
        self._send_task: asyncio.Task[None] | None = None
        for event in past_events:
            self._add_usage(event)

    @property
    def is_worker_draining(self) -> bool:
        return self._sink.is_draining

    def find_event[E: Event](self, event_type: type[E], path: str, *detail: str) -> E | None:
        """Return an earlier run's event at `path`, if any. `detail` is a tool call's signature."""
        if not self._past_events_by_key:
            return None
        key = (event_type.model_fields["type"].default, path, *detail)
        return cast(E | None, self._past_events_by_key.get(key))

    def emit(self, event: Event) -> None:
        """Queue `event` to be appended in order, unless an earlier run recorded it.

        Events emitted with no `await` between them are stored atomically.
        """
        if self._past_events_by_key and event.key in self._past_events_by_key:
            return
        self._add_usage(event)
        self._pending_events.append(event)
        if self._send_task is None:
            self._send_task = asyncio.create_task(self._send_pending_events())

    async def flush(self, *, to_disk: bool = False) -> None:
        """Wait until all emitted events are stored. Call this before each outgoing request."""
        if self._send_task:
            await asyncio.shield(self._send_task)
        if to_disk:
            await self._sink.sync_to_disk()

    async def check_durability(self) -> None:
        """Raise `TaskFailedError` if a write's intent could be lost. Call before each write."""
        await self._sink.check_durability()

    async def store_value(self, value: CompressedValue) -> str | None:
        """Store the full value of a result, and return its `value_id`, or None if it is refused."""
        return value.id if await self._sink.store_value(value) else None

    async def load_value(self, result: ResultEvent) -> Any:
        """Return the full value of `result` if it was stored, and otherwise `result.value`."""
        stored = await self._sink.load_value(result.value_id) if result.value_id else None
        return await asyncio.to_thread(stored.to_value) if stored else result.value

    async def take_pending_events(self) -> list[Event]:
        """Remove and return the unsent events, to be stored atomically with the task's result."""
        events, self._pending_events = self._pending_events, []
        await self.flush()
        return events

    def close(self) -> None:
        """Discard the events that are not stored yet."""
        if self._send_task and not self._send_task.cancel():
            self._send_task.exception()  # Retrieve it, so that asyncio does not log it.

    def _add_usage(self, event: Event) -> None:
        if isinstance(event, ThoughtEvent) and event.usage:
            self.usage.add(event.usage)
        elif isinstance(event, ResultEvent) and event.served == "sent":
            self.usage.tool_calls += 1

    async def _send_pending_events(self) -> None:
        # A failure leaves `_send_task` set, so that every later flush raises it too.
        while self._pending_events:
            events, self._pending_events = self._pending_events, []
            await self._sink.append_events(events, self.usage)
        self._send_task = None
