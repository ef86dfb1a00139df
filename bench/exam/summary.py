"""The summary table: one row for each system and kind of question."""

from statistics import median
from typing import get_args

from bench.exam.question import Kind, Row, filter_rows

COLUMNS = (
    *("System", "Kind", "Asked", "Right", "Wrong but answered", "Tokens for each right answer"),
    *("Median model calls", "Median prompt tokens", "Median seconds"),
)


def format_summary(results: list[Row]) -> str:
    table = [COLUMNS, ["---"] * len(COLUMNS)]
    for system in dict.fromkeys(row["system"] for row in results):
        for kind in (*get_args(Kind.__value__), None):
            if rows := filter_rows(results, system=system, kind=kind):
                table.append([system, kind or "all", *summarize_results(rows)])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in table)


def summarize_results(rows: list[Row]) -> list[str]:
    right_count = sum(row["right"] for row in rows)
    wrong_count = sum(row["wrong_but_answered"] for row in rows)
    tokens = sum(row["prompt_tokens"] + row["completion_tokens"] for row in rows)
    return [
        str(len(rows)),
        f"{right_count} ({right_count / len(rows):.0%})",
        f"{wrong_count} ({wrong_count / len(rows):.0%})",
        f"{tokens / right_count:,.0f}" if right_count else "-",
        *(
            f"{median(row[key] for row in rows):,g}"
            for key in ("model_calls", "prompt_tokens", "seconds")
        ),
    ]
