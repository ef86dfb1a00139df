"""Prometheus metrics. Labels take values from fixed sets, never from tool or source names."""

from collections.abc import Iterator
from itertools import product
from typing import get_args

from prometheus_client import REGISTRY, Counter, Gauge, Histogram, disable_created_metrics
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from app.core.events import (
    BacktrackEvent,
    Event,
    Outcome,
    ProgramEvent,
    ResultEvent,
    RetryEvent,
    ThoughtEvent,
)
from app.core.health import Health
from app.core.solvers import SOLVERS
from app.core.task import FinalStatus

disable_created_metrics()  # type: ignore[no-untyped-call]

DURATION_BUCKETS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160, 320, 900)


def _initialize_series[Metric: (Counter, Histogram)](
    metric: Metric, labels: dict[str, tuple[str, ...]]
) -> Metric:
    """Create every series at 0, because one that first appears at 1 shows no increase."""
    for values in product(*labels.values()) if labels else ():
        metric.labels(*values)
    return metric


def _create_counter(name: str, description: str, **labels: tuple[str, ...]) -> Counter:
    return _initialize_series(Counter(f"toolsolve_{name}", description, list(labels)), labels)


def _create_duration_histogram(name: str, description: str, **labels: tuple[str, ...]) -> Histogram:
    histogram = Histogram(
        f"toolsolve_{name}_seconds", description, list(labels), buckets=DURATION_BUCKETS
    )
    return _initialize_series(histogram, labels)


TASKS = _create_counter(
    "tasks", "Tasks that ended.", solver=tuple(SOLVERS), status=get_args(FinalStatus.__value__)
)
RECOVERIES = _create_counter("recoveries", "Tasks resumed after their worker crashed.")
MODEL_CALLS = _create_counter("model_calls", "Replies from the model.")
TOKENS = _create_counter(
    "tokens", "Tokens; cached ones are part of prompt.", kind=("prompt", "completion", "cached")
)
TOOL_CALLS = _create_counter(
    "tool_calls", "Tool calls that ended.", outcome=get_args(Outcome.__value__)
)
CALLS_SAVED = _create_counter(
    "tool_calls_saved", "Calls that were not sent.", by=("reused", "memory")
)
PROGRAMS = _create_counter(
    "programs", "Programs that ended or were rejected.", outcome=("ok", "error")
)
RETRIES = _create_counter("tool_retries", "Tool call retries.")
BACKTRACKS = _create_counter("backtracks", "Search nodes that were abandoned.")

TASK_SECONDS = _create_duration_histogram(
    "task_duration", "Running time of a task.", solver=tuple(SOLVERS)
)
QUEUE_SECONDS = _create_duration_histogram("queue_wait", "Time from queueing to a worker's claim.")
FIRST_EVENT_SECONDS = _create_duration_histogram(
    "first_event", "Time from a request to its stream's first event."
)
MODEL_SECONDS = _create_duration_histogram("model_call_duration", "Time for a model call.")
TOOL_SECONDS = _create_duration_histogram(
    "tool_call_duration", "Time for a tool call that was sent."
)
LOOP_LAG_SECONDS = Histogram(
    "toolsolve_loop_lag_seconds",
    "How late the event loop runs a timer.",
    buckets=(0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5),
)

RUNNING_TASKS = Gauge("toolsolve_tasks_running", "Tasks that this worker runs.")


class _ClusterCollector(Collector):
    """Cluster-wide gauges. Every gateway reports them, so queries take their `max`."""

    health: Health | None = None

    def collect(self) -> Iterator[GaugeMetricFamily]:
        # Use each reading for one scrape, so that a Redis outage reports no stale values.
        health, self.health = self.health, None
        if health is None:
            return
        ready_count = sum(reason is None for reason in health.workers.values())
        for name, description, value in (
            ("queue_depth", "Tasks that wait for a worker.", health.queue_depth),
            ("queue_age_seconds", "Age of the oldest queued task.", health.queue_age_s),
            ("workers", "Live workers.", len(health.workers)),
            ("workers_ready", "Live workers that reach their model.", ready_count),
            ("redis_memory_bytes", "Memory that Redis uses.", health.memory.used),
            ("redis_memory_limit_bytes", "Redis's maxmemory, or 0.", health.memory.limit),
        ):
            yield GaugeMetricFamily(f"toolsolve_{name}", description, value)


_CLUSTER_COLLECTOR = _ClusterCollector()
REGISTRY.register(_CLUSTER_COLLECTOR)


def observe_health(health: Health) -> None:
    _CLUSTER_COLLECTOR.health = health


def observe_event(event: Event) -> None:
    """Count an event once it is in the journal, so that a replay counts nothing twice."""
    match event:
        case ThoughtEvent(usage=usage) if usage:
            MODEL_CALLS.inc()
            MODEL_SECONDS.observe(event.seconds)
            TOKENS.labels("prompt").inc(usage.prompt_tokens)
            TOKENS.labels("completion").inc(usage.completion_tokens)
            TOKENS.labels("cached").inc(usage.cached_tokens)
        case ResultEvent():
            TOOL_CALLS.labels(event.outcome).inc()
            if event.served == "sent":
                TOOL_SECONDS.observe(event.seconds)
            elif event.served != "unsent":
                CALLS_SAVED.labels(event.served).inc()
        case ProgramEvent():
            PROGRAMS.labels("error" if event.error else "ok").inc()
        case RetryEvent():
            RETRIES.inc()
        case BacktrackEvent():
            BACKTRACKS.inc()
