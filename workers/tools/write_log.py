"""The writes of one task, which decide whether a repeated write is new or a duplicate.

A write is new if its branch requests it more times than the whole task has sent it. Backtracking
therefore repeats nothing, and neither does a model that repeats its last turn.
"""

from collections import Counter
from dataclasses import dataclass
from hashlib import sha256

from pydantic_core import to_json

from app.core.events import ResultEvent
from app.core.truncation import truncate_json
from workers.tools.branches import get_turn, is_ancestor

MAX_QUOTED_CHARS = 1000


@dataclass(frozen=True)
class WriteRecord:
    index: int
    call_key: str
    result: ResultEvent


class WriteLog:
    def __init__(self) -> None:
        self._records: dict[tuple[str, ...], WriteRecord] = {}

    def record_write(self, index: int, call_key: str, result: ResultEvent) -> None:
        """Store `result`, replacing any record of the same step. `index` orders the records."""
        if is_final(result) or result.outcome == "duplicate":
            self._records[result.key] = WriteRecord(index, call_key, result)
        else:
            self._records.pop(result.key, None)

    def build_idempotency_key(self, task_id: str, call_key: str) -> str:
        """Return the key of the next occurrence of `call_key`, which is the same on replay."""
        sent_count = sum(map(may_be_applied, self._list_results(call_key)))
        suffix = f" {sent_count}" if sent_count else ""
        return sha256(f"{task_id} {call_key}{suffix}".encode()).hexdigest()[:32]

    def find_blocking_result(self, path: str, call_key: str) -> ResultEvent | None:
        """Return the earlier result that prevents the write at `path` from being sent."""
        results = self._list_results(call_key)
        if blocking_results := [
            result for result in results if result.outcome in ("unknown", "refused")
        ]:
            return blocking_results[0]
        applied_results = [result for result in results if may_be_applied(result)]
        occurrence = self._count_occurrences(get_turn(path), call_key) if applied_results else 0
        return applied_results[occurrence] if occurrence < len(applied_results) else None

    def _count_occurrences(self, turn: str, call_key: str) -> int:
        """Count the distinct occurrences of `call_key` so far on the branch that ends at `turn`.

        Turns with no other write between them request the same occurrences.
        """
        total = 0
        counts_by_turn: Counter[str] = Counter()
        for record in self._list_records():
            record_turn = get_turn(record.result.path)
            if record_turn != turn and not is_ancestor(record_turn, turn):
                continue
            if record.call_key == call_key:
                counts_by_turn[record_turn] += 1
            elif may_be_applied(record.result):
                total += max(counts_by_turn.values(), default=0)
                counts_by_turn.clear()
        return total + counts_by_turn[turn]

    def _list_records(self) -> list[WriteRecord]:
        return sorted(self._records.values(), key=lambda record: record.index)

    def _list_results(self, call_key: str) -> list[ResultEvent]:
        return [record.result for record in self._list_records() if record.call_key == call_key]


def describe_duplicate(previous: ResultEvent) -> str:
    response = to_json(truncate_json(previous.value, MAX_QUOTED_CHARS)).decode()
    return (
        "Not sent again: this task already made an identical write, so this call changed nothing. "
        f"The earlier write returned {response}"
    )


def is_final(write: ResultEvent) -> bool:
    """Return whether `write` must not be retried. A 2xx with an error body may have applied it."""
    is_accepted = write.status is not None and write.status < 300
    return is_accepted or write.outcome in ("ok", "unknown", "refused")


def may_be_applied(write: ResultEvent) -> bool:
    return write.served == "sent" and is_final(write)
