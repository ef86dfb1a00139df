"""Optional OpenTelemetry spans, derived from a task's journal.

They follow the GenAI conventions of semantic-conventions 1.41, and hold no prompt, argument or
result. The provider is our own, so that libraries add no spans for their polling.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from opentelemetry import trace

from app.core.events import Event, ProgramEvent, ResultEvent, ThoughtEvent
from app.core.task import TaskResult

_tracer: trace.Tracer | None = None
_reply_times: ContextVar[dict[str, float]] = ContextVar("reply_times")
"""The time of each model response of the current run, by path. A program starts at that time."""


def is_tracing_requested() -> bool:
    return any(os.environ.get(f"OTEL_EXPORTER_OTLP{infix}_ENDPOINT") for infix in ("", "_TRACES"))


def configure_tracing() -> None:
    """Export spans as `OTEL_*` variables specify. Raises `ImportError` without the extra."""
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    global _tracer
    name = os.environ.get("OTEL_SERVICE_NAME") or "toolsolve"
    provider = TracerProvider(resource=Resource.create({"service.name": name}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    _tracer = provider.get_tracer("toolsolve")


@contextmanager
def trace_task(task_id: str, solver: str) -> Iterator[None]:
    """Open a span for one run of a task. A resumed task has one span for each run."""
    if _tracer is None:
        yield
        return
    _reply_times.set({})
    attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": solver,
        "toolsolve.task.id": task_id,
    }
    with _tracer.start_as_current_span(
        f"invoke_agent {solver}",
        attributes=attributes,
        # Either would export an exception's message, which may quote an API or a user.
        record_exception=False,
        set_status_on_exception=False,
    ):
        yield


def observe_result(result: TaskResult) -> None:
    if _tracer:
        span = trace.get_current_span()
        span.set_attribute("toolsolve.task.status", result.status)
        if result.status == "failed":
            span.set_status(trace.StatusCode.ERROR)


def observe_event(event: Event) -> None:
    """Add a span for a model call, tool call or program, once its last event is in the journal."""
    if _tracer is None:
        return
    match event:
        case ThoughtEvent(usage=usage) if usage:
            attributes: dict[str, Any] = {
                "gen_ai.operation.name": "chat",
                "gen_ai.usage.input_tokens": usage.prompt_tokens,
                "gen_ai.usage.output_tokens": usage.completion_tokens,
            }
            _add_span(_tracer, "chat", event, event.seconds, attributes)
            _reply_times.get({})[event.path] = event.at
        case ProgramEvent():
            seconds = event.at - _reply_times.get({}).get(event.path, event.at)
            attributes = {"error.type": "program_error"} if event.error else {}
            _add_span(_tracer, "run_program", event, seconds, attributes)
        case ResultEvent():
            attributes = {
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": event.tool,
                "toolsolve.served": event.served,
                **({} if event.ok else {"error.type": event.outcome}),
            }
            _add_span(_tracer, f"execute_tool {event.tool}", event, event.seconds, attributes)


def _add_span(
    tracer: trace.Tracer, name: str, event: Event, seconds: float, attributes: dict[str, Any]
) -> None:
    span = tracer.start_span(
        name,
        attributes=attributes | {"toolsolve.path": event.path},
        start_time=int((event.at - seconds) * 1e9),
    )
    if "error.type" in attributes:
        span.set_status(trace.StatusCode.ERROR)
    span.end(int(event.at * 1e9))
