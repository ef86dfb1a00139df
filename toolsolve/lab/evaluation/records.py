"""The stored record of one question: enough to score, judge or replay it without the service."""

from pathlib import Path

from pydantic import Field, ValidationError

from app.core.events import Step, Usage
from app.core.task import TaskResult
from app.core.tool import JsonObject
from toolsolve.errors import CommandError
from toolsolve.lab.questions import Question
from toolsolve.lab.run_store import RunStore


class EvaluationRecord(TaskResult):
    question: Question
    correct: bool | None = Field(None, description="Null if the question has no gold answer.")
    f1: float | None = None
    task_id: str | None = None
    seconds: float | None = None
    usage: Usage = Field(default_factory=Usage)
    functions: list[JsonObject] = Field([], description="The tools offered, for ToolEval.")
    steps: list[Step] = Field([], description="Every model reply and tool result.")


type RecordsByKey = dict[str, EvaluationRecord]
type RecordPair = tuple[EvaluationRecord, EvaluationRecord]


def read_run(directory: Path) -> tuple[JsonObject, RecordsByKey]:
    """Return the metadata and records of the run in `directory`."""
    store = RunStore(directory)
    rows = sorted(store.results.items())
    try:
        records = {key: EvaluationRecord.model_validate(row) for key, row in rows}
    except ValidationError:
        records = {}
    if not records:
        raise CommandError(f"{directory} contains no run of `toolsolve eval`")
    return store.metadata, records


def pair_records(first: RecordsByKey, second: RecordsByKey) -> list[RecordPair]:
    """Join two runs by key. Raises `CommandError` if no key is shared or a question differs."""
    pairs = [(record, second[key]) for key, record in first.items() if key in second]
    if not pairs or any(left.question.text != right.question.text for left, right in pairs):
        raise CommandError("the two runs do not contain the same questions")
    return pairs
