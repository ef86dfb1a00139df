"""The summary statistics of a run."""

from collections import Counter
from collections.abc import Sequence
from math import ceil
from statistics import fmean, median
from typing import get_args

from app.core.events import Usage
from app.core.task import FinalStatus
from app.core.tool import JsonObject
from toolsolve.lab.evaluation.intervals import compute_wilson_interval
from toolsolve.lab.evaluation.records import EvaluationRecord
from toolsolve.lab.evaluation.tables import format_interval, format_percentage, print_table
from toolsolve.lab.grouping import group_by
from toolsolve.lab.questions import Question

MAX_STEP_BUCKET = 6


def summarize_run(metadata: JsonObject, records: Sequence[EvaluationRecord]) -> JsonObject:
    """Return the content of `summary.json`."""
    by_set = group_by(records, lambda record: record.question.set)
    by_steps = group_by(records, lambda record: get_step_bucket(record.question))
    match_modes = Counter(record.question.match for record in records if record.question.gold)
    return {
        **compute_statistics(records),
        **metadata,
        "matched_by": dict(match_modes),
        "sets": {name: compute_statistics(group) for name, group in by_set.items()},
        "by_steps": {bucket: compute_statistics(group) for bucket, group in by_steps.items()},
    }


def get_step_bucket(question: Question) -> str | None:
    """Return the step count of the gold solution as a label, such as `3` or `6+`."""
    if not question.steps:
        return None
    return str(question.steps) if question.steps < MAX_STEP_BUCKET else f"{MAX_STEP_BUCKET}+"


def compute_statistics(records: Sequence[EvaluationRecord]) -> JsonObject:
    """Aggregate `records`. An unanswered question counts in every denominator."""
    scores = [record.correct for record in records if record.correct is not None]
    f1_scores = [record.f1 for record in records if record.f1 is not None]
    statuses = Counter(record.status for record in records)
    latencies = sorted(record.seconds for record in records if record.seconds is not None) or [0]
    p95_index = ceil(0.95 * len(latencies)) - 1
    usage = Usage()
    for record in records:
        usage.add(record.usage)
    return {
        "questions": len(records),
        "accuracy": fmean(scores) if scores else None,
        "interval": compute_wilson_interval(scores) if scores else None,
        "f1": fmean(f1_scores) if f1_scores else None,
        "statuses": {status: statuses[status] for status in get_args(FinalStatus.__value__)},
        "usage": usage.model_dump(),
        "latency_s": {"median": median(latencies), "p95": latencies[p95_index]},
    }


def print_summary(summary: JsonObject) -> None:
    """Print one column per question set, omitting the rows that are empty in all of them."""
    columns = {name: _format_column(statistics) for name, statistics in summary["sets"].items()}
    total_column = _format_column(summary)
    if len(columns) > 1:
        columns["all"] = total_column
    rows = [[label, *(column[label] for column in columns.values())] for label in total_column]
    print_table(["", *columns], [row for row in rows if any(row[1:])])


def _format_column(statistics: JsonObject) -> dict[str, str]:
    question_count, usage = statistics["questions"], statistics["usage"]
    token_count = usage["prompt_tokens"] + usage["completion_tokens"]
    return {
        "questions": str(question_count),
        "accuracy, %": format_percentage(statistics["accuracy"]),
        "95% interval": format_interval(statistics["interval"]),
        "F1, %": format_percentage(statistics["f1"]),
        **{status: str(count) for status, count in statistics["statuses"].items()},
        "model calls each": f"{usage['model_calls'] / question_count:.1f}",
        "tool calls each": f"{usage['tool_calls'] / question_count:.1f}",
        "tokens each": f"{token_count / question_count:.0f}",
        "median, s": f"{statistics['latency_s']['median']:.2f}",
        "95th percentile, s": f"{statistics['latency_s']['p95']:.2f}",
    }
