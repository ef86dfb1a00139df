"""Describes writes in a task's `error` or `answer`."""

from collections.abc import Iterable

from pydantic_core import to_json

from app.core.events import ResultEvent
from app.core.truncation import truncate_json

MAX_LISTED_WRITES = 10
MAX_ARGUMENT_CHARS = 200


def describe_write(write: ResultEvent) -> str:
    call = f"{write.tool}({to_json(truncate_json(write.arguments, MAX_ARGUMENT_CHARS)).decode()})"
    return call if write.ok else f"{call}: {(write.error or write.outcome).rstrip('. ')}"


def format_write_list(label: str, descriptions: Iterable[str]) -> str:
    """Return a sentence that lists `descriptions` after `label`, or "" if there are none."""
    lines = list(descriptions)
    if len(lines) > MAX_LISTED_WRITES:
        lines[MAX_LISTED_WRITES:] = [f"and {len(lines) - MAX_LISTED_WRITES} more"]
    return f"{label}: {'; '.join(lines)}." if lines else ""
