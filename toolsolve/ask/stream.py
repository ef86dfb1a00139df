"""A task's server-sent events, each delivered exactly once across reconnections."""

import json
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import httpx2

from toolsolve.client import CONNECT_TIMEOUT_S
from toolsolve.errors import UnreachableError

# The alias in `app.core.tool` would import pydantic, which slows startup.
type JsonObject = dict[str, Any]

RECONNECT_TIMEOUT_S = 60
RECONNECT_INTERVAL_S = 0.5
# The gateway sends a keepalive every 15 seconds, so a read timeout means a broken connection.
STREAM_TIMEOUT = httpx2.Timeout(45, connect=CONNECT_TIMEOUT_S)


def stream_task_events(client: httpx2.Client, task_id: str) -> Iterator[tuple[str, JsonObject]]:
    """Yield the name and data of each event, ending with `done`.

    Raises `UnreachableError` if the stream cannot be resumed within `RECONNECT_TIMEOUT_S`.
    """
    url = f"/tasks/{task_id}/events"
    headers: dict[str, str] = {}
    deadline = time.monotonic() + RECONNECT_TIMEOUT_S
    while time.monotonic() < deadline:
        with (
            suppress(httpx2.TransportError, UnreachableError),
            # The `done` event holds the whole task, which can exceed the default size limit.
            client.sse(url, headers=headers, timeout=STREAM_TIMEOUT, max_event_size=None) as events,
        ):
            try:
                for event in events:
                    headers = {"Last-Event-ID": event.id}
                    yield event.event, json.loads(event.data)
                    if event.event == "done":
                        return
            finally:
                # Count bytes, not events: an idle task's stream carries only keepalive comments.
                if events.response.num_bytes_downloaded:
                    deadline = time.monotonic() + RECONNECT_TIMEOUT_S
        time.sleep(RECONNECT_INTERVAL_S)
    raise UnreachableError(
        f"cannot reconnect to the service within {RECONNECT_TIMEOUT_S} s; "
        f"the task continues at {client.base_url}/tasks/{task_id}"
    )
