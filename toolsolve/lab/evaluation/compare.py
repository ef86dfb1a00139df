"""The paired comparison of two runs on the same questions."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from app.core.tool import JsonObject
from toolsolve.errors import CommandError
from toolsolve.lab.evaluation.intervals import compute_paired_interval, compute_wilson_interval
from toolsolve.lab.evaluation.records import RecordPair, pair_records, read_run
from toolsolve.lab.evaluation.summary import get_step_bucket
from toolsolve.lab.evaluation.tables import format_interval, format_percentage, print_table
from toolsolve.lab.grouping import group_by

BAR_WIDTH = 0.4


def compare_runs(before: Path, after: Path) -> JsonObject:
    """Compare the accuracy of two run directories on the questions that both contain."""
    pairs = pair_records(read_run(before)[1], read_run(after)[1])
    pairs = [pair for pair in pairs if pair[0].correct is not None]
    if not pairs:
        raise CommandError("these questions have no gold answers; use `toolsolve judge --against`")
    by_set = group_by(pairs, lambda pair: pair[0].question.set)
    by_steps = group_by(pairs, lambda pair: get_step_bucket(pair[0].question))
    return {
        "runs": [str(before), str(after)],
        **_compute_gain(pairs),
        "sets": {name: _compute_gain(group) for name, group in by_set.items()},
        "by_steps": {bucket: _compute_gain(group) for bucket, group in by_steps.items()},
    }


def _compute_gain(pairs: Sequence[RecordPair]) -> JsonObject:
    before = [float(bool(record.correct)) for record, _ in pairs]
    after = [float(bool(record.correct)) for _, record in pairs]
    return {
        "questions": len(pairs),
        "accuracies": [fmean(before), fmean(after)],
        "intervals": [compute_wilson_interval(before), compute_wilson_interval(after)],
        "gain": fmean(after) - fmean(before),
        "interval": compute_paired_interval(before, after),
    }


def print_comparison(comparison: JsonObject) -> None:
    groups = [("all", comparison)]
    if len(comparison["sets"]) > 1:
        groups += comparison["sets"].items()
    groups += [(f"{bucket}-step", group) for bucket, group in comparison["by_steps"].items()]
    rows = [
        [
            name,
            str(group["questions"]),
            *map(format_percentage, group["accuracies"]),
            format_percentage(group["gain"], "+"),
            format_interval(group["interval"], "+"),
        ]
        for name, group in groups
    ]
    print_table(["", "questions", *comparison["runs"], "gain", "95% interval"], rows)


def plot_comparison(comparison: JsonObject, path: Path) -> None:
    """Save a bar chart of accuracy by step count to `path`."""
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise CommandError("--plot requires the `lab` extra: pip install '.[lab]'") from None
    groups = {**comparison["by_steps"], "all": comparison}
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for run_index, run_name in enumerate(comparison["runs"]):
        heights = [100 * group["accuracies"][run_index] for group in groups.values()]
        intervals = [group["intervals"][run_index] for group in groups.values()]
        error_bars = [
            [abs(100 * bound - height) for bound, height in zip(bounds, heights, strict=True)]
            for bounds in zip(*intervals, strict=True)
        ]
        positions = [index + BAR_WIDTH * (run_index - 0.5) for index in range(len(groups))]
        label = run_name.replace("$", r"\$")
        axes.bar(positions, heights, BAR_WIDTH, yerr=error_bars, capsize=3, label=label)
    tick_labels = [f"{name}\nn={group['questions']}" for name, group in groups.items()]
    axes.set_xticks(range(len(groups)), tick_labels)
    axes.set(xlabel="Steps in the gold solution", ylabel="Accuracy, %, with 95% interval")
    axes.legend()
    try:
        figure.savefig(path)
    except ValueError as error:
        raise CommandError(f"{path}: {error}") from None
