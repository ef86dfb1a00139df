"""The question type, and helpers that compute expected answers from seed data."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

type Kind = Literal["look-up", "hop", "total", "paged-list", "join", "failing-tool", "no-answer"]
type Part = Literal["tuning", "held-out", "held-out-gitea"]
type Row = dict[str, Any]


@dataclass(frozen=True)
class Names:
    """An answer that mentions all of `expected` and no other value of `candidates`."""

    expected: frozenset[str]
    candidates: frozenset[str]


@dataclass(frozen=True)
class Question:
    api: str
    kind: Kind
    text: str
    expected: int | float | Names | None
    """None means that the system must decline."""


def expect_name(expected: str, candidates: Iterable[str]) -> Names:
    return Names(frozenset([expected]), frozenset(candidates))


def expect_field(selected: Row | list[Row], rows: list[Row], field: str) -> Names:
    """Expect `field` of the `selected` rows, with its values in `rows` as candidates."""
    selected = selected if isinstance(selected, list) else [selected]
    return Names(
        frozenset(row[field] for row in selected), frozenset(row[field] for row in rows) - {None}
    )


def filter_rows(rows: list[Row], **fields: Any) -> list[Row]:
    """Return the rows that match `fields`. A field whose value is None is ignored."""
    return [row for row in rows if all(value in (None, row[key]) for key, value in fields.items())]


def get_row(rows: list[Row], **fields: Any) -> Row:
    [row] = filter_rows(rows, **fields)
    return row


def sum_field(rows: Iterable[Row], field: str) -> int | float:
    return round(sum(row[field] for row in rows), 2)


def get_max_key[Key](values: Mapping[Key, float]) -> Key:
    """Return the key of the largest value. A tie would make a question ambiguous, so it raises."""
    [key] = [key for key, value in values.items() if value == max(values.values())]
    return key


def get_max_row(rows: list[Row], field: str) -> Row:
    return rows[get_max_key({index: row[field] for index, row in enumerate(rows)})]


def get_mode(rows: Iterable[Row], field: str) -> Any:
    return get_max_key(Counter(row[field] for row in rows if row[field] is not None))
