"""Streams a task's journal as server-sent events. An event's id is its entry's number."""

import time
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress

from fastapi.sse import KEEPALIVE_COMMENT, EventSourceResponse
from redis.exceptions import RedisError

from app.core import metrics
from app.services.container import Services
from app.services.errors import NotFoundError
from app.storage.task_record import JournalEntry, TaskRecord
from app.storage.tasks import TaskDeletedError

SSE_HEADERS = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
EVENT_END = b"\n\n"


def build_event_stream(
    services: Services, record: TaskRecord, after: int | None, start_time: float
) -> EventSourceResponse:
    """Stream the events after number `after`, or if it is None, a `task` event and all others.

    `start_time` is the `time.monotonic()` at which the request arrived.
    """

    async def iter_events() -> AsyncIterator[bytes]:
        if after is None:
            task_json = b'%b,"steps":[]}' % record.summary.model_dump_json().encode()[:-1]
            yield _format_event(JournalEntry(0, "task", task_json))
            metrics.FIRST_EVENT_SECONDS.observe(time.monotonic() - start_time)
        # A client resumes a stream that ends without `done`.
        with suppress(NotFoundError, RedisError, TaskDeletedError):
            async with aclosing(services.watcher.iter_entries(record.id, after or 0)) as batches:
                async for batch in batches:
                    if not batch or batch[-1].name != "done":
                        yield b"".join(map(_format_event, batch)) or KEEPALIVE_COMMENT
                        continue
                    # The data of `done` is the whole task, which may take many chunks.
                    entries = [*batch[:-1], batch[-1]._replace(json=b"")]
                    prefix = b"".join(map(_format_event, entries)).removesuffix(EVENT_END)
                    final_record = await services.watcher.reload_record(record)
                    async for chunk, is_last in services.task_store.iter_task_json(final_record):
                        yield prefix + chunk + (EVENT_END if is_last else b"")
                        prefix = b""

    headers = SSE_HEADERS | {"Location": f"/tasks/{record.id}"}
    return EventSourceResponse(iter_events(), headers=headers)


def _format_event(entry: JournalEntry) -> bytes:
    # Stored JSON is always one line, so it needs no splitting.
    return b"id: %d\nevent: %b\ndata: %b\n\n" % (entry.number, entry.name.encode(), entry.json)
