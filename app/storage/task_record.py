"""A task's representation in Redis: a hash, and a stream of numbered journal entries."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from pydantic import BaseModel, Field

from app.core.events import ToolCall, Usage
from app.core.task import FINAL_STATUSES, SolveRequest, TaskSummary


class TaskProgress(BaseModel):
    """Stored with each append, so that a task can be summarized without reading its journal."""

    usage: Usage = Field(default_factory=Usage)
    running_s: float = 0
    unsettled_writes: list[ToolCall] = []
    applied_writes: str = ""
    """A sentence that lists the applied writes. It is appended to the task's `error`."""


class JournalEntry(NamedTuple):
    number: int
    name: str
    json: bytes

    @property
    def is_step(self) -> bool:
        return self.name not in ("status", "done")


def parse_entries(reply: list[Any]) -> list[JournalEntry]:
    """Parse the reply of `XRANGE`. Each entry's id has the form `{number}-0`."""
    return [JournalEntry(int(id[:-2]), name.decode(), json) for id, (name, json) in reply]


@dataclass(frozen=True)
class TaskRecord:
    id: str
    fields: dict[str, str]

    @property
    def owner(self) -> str:
        return self.fields["owner"]

    @property
    def status(self) -> str:
        return self.fields["status"]

    @property
    def is_finished(self) -> bool:
        return self.status in FINAL_STATUSES

    @property
    def journal_length(self) -> int:
        """The number of the journal's last entry."""
        return int(self.fields["length"])

    @property
    def pending_approval_path(self) -> str | None:
        """The path of the write that waits for approval."""
        return self.fields["awaits"] if self.status == "awaiting_approval" else None

    @cached_property
    def request(self) -> SolveRequest:
        return SolveRequest.model_validate_json(self.fields["request"])

    @cached_property
    def summary(self) -> TaskSummary:
        progress = TaskProgress.model_validate_json(self.fields.get("progress", "{}"))
        error = self.fields.get("error")
        if error is not None and progress.applied_writes:
            error = f"{error.rstrip('. ')}. {progress.applied_writes}"
        return TaskSummary.model_validate(
            {
                "id": self.id,
                "status": self.status,
                "query": self.request.query,
                "solver": self.request.solver,
                "answer": self.fields.get("answer"),
                "error": error,
                "error_code": self.fields.get("error_code"),
                "truncated": "truncated" in self.fields,
                "usage": progress.usage,
                "unsettled_writes": progress.unsettled_writes,
                "created_at": float(self.fields["created"]),
                "finished_at": float(self.fields["since"]) if self.is_finished else None,
            }
        )
