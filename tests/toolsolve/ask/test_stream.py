import json
from itertools import batched
from types import SimpleNamespace

import httpx2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolsolve.ask import stream
from toolsolve.ask.stream import RECONNECT_TIMEOUT_S, stream_task_events
from toolsolve.errors import UnreachableError


def encode_event(name, data):
    return f"id: 1\nevent: {name}\ndata: {json.dumps(data, ensure_ascii=False)}\n\n".encode()


def read_event_data(*connections):
    """Read a task's stream. Each connection is a list of chunks; any later one is empty."""
    remaining = iter(connections)

    def handle_request(_):
        headers = {"Content-Type": "text/event-stream"}
        return httpx2.Response(200, headers=headers, content=iter(next(remaining, [])))

    transport = httpx2.MockTransport(handle_request)
    with httpx2.Client(base_url="http://gateway", transport=transport) as client:
        return [data for _, data in stream_task_events(client, "task-id")]


@pytest.fixture
def fast_clock(monkeypatch):
    """Make each pause between connections take a third of the reconnect timeout."""
    sleeps = []
    clock = SimpleNamespace(
        sleep=sleeps.append, monotonic=lambda: len(sleeps) * RECONNECT_TIMEOUT_S / 3
    )
    monkeypatch.setattr(stream, "time", clock)


@given(st.lists(st.text() | st.just("\u2028\x85")), st.integers(1, 20))
def test_events_do_not_depend_on_chunk_boundaries(texts, chunk_size):
    body = b"".join(encode_event("thought", text) for text in texts) + encode_event("done", {})
    assert read_event_data(map(bytes, batched(body, chunk_size, strict=False))) == [*texts, {}]


def test_done_event_may_exceed_the_default_event_size_limit():
    task = {"answer": "x" * 4_000_000}
    assert read_event_data([encode_event("done", task)]) == [task]


def test_keepalive_comments_reset_the_reconnect_timeout(fast_clock):
    idle_connections = [[b": ping\n\n"]] * 10
    assert read_event_data(*idle_connections, [encode_event("done", {})]) == [{}]


def test_reconnecting_times_out_if_no_data_arrives(fast_clock):
    with pytest.raises(UnreachableError, match=r"the task continues at .*/tasks/task-id"):
        read_event_data()
