"""Exports runs in the format that ToolBench's and StableToolBench's scorers read."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from app.core.events import BacktrackEvent, ResultEvent, ThoughtEvent
from app.core.tool import JsonObject
from toolsolve.lab.evaluation.records import EvaluationRecord
from toolsolve.lab.files import write_json
from toolsolve.lab.grouping import group_by
from workers.model.dialects.toolllama.functions import build_finish_function
from workers.model.dialects.toolllama.parser import FINISH, GIVE_ANSWER, GIVE_UP

CALL_SUFFIX = re.compile(r"/[^/]+(/page\d+)?$")
FINISH_FUNCTION = build_finish_function("Ends the task with an answer, or gives up.")

type Message = tuple[str, str | JsonObject]
"""A role, with text or a tool call."""


def export_tooleval_files(
    records: Sequence[EvaluationRecord], solver: str, output_directory: Path
) -> None:
    """Write one file per question set. Failed queries are included, so that they are counted."""
    for set_name, group in group_by(records, lambda record: record.question.set).items():
        entries = {record.question.id: _build_entry(record, solver) for record in group}
        write_json(output_directory / f"{set_name}.json", entries)


def list_tool_calls(record: EvaluationRecord) -> list[JsonObject]:
    return [content for _, content in _iter_messages(record) if isinstance(content, dict)]


def _build_entry(record: EvaluationRecord, solver: str) -> JsonObject:
    if record.status == "answered":
        finish_arguments = json.dumps({"return_type": GIVE_ANSWER, "final_answer": record.answer})
    else:
        finish_arguments = json.dumps({"return_type": GIVE_UP})
    messages: list[Message] = [("system", ""), ("user", ""), *_iter_messages(record)]
    # The scorers pass any run that calls Finish on a query they rate unsolvable. A crash must fail.
    if record.status in ("answered", "gave_up"):
        messages.append(("tool", {"name": FINISH, "arguments": finish_arguments, "response": ""}))
    linked_messages: list[JsonObject] = []
    for role, content in reversed(messages):
        linked_messages = [{"role": role, "message": content, "next": linked_messages}]
    return {
        "query": record.question.text,
        "available_tools": [*record.functions, FINISH_FUNCTION],
        "answer": {
            "method": solver,
            "total_steps": len(messages),
            "final_answer": finish_arguments,
            "answer_details": linked_messages,
        },
    }


def _iter_messages(record: EvaluationRecord) -> Iterator[Message]:
    """Skip abandoned branches, except their successful results, which the answer may use."""
    abandoned_paths = {step.path for step in record.steps if isinstance(step, BacktrackEvent)}
    for step in record.steps:
        if isinstance(step, ThoughtEvent) and step.text and step.path not in abandoned_paths:
            yield "assistant", step.text
        elif isinstance(step, ResultEvent):
            is_abandoned = CALL_SUFFIX.sub("", step.path) in abandoned_paths
            if not is_abandoned or (step.ok and step.served == "sent"):
                arguments = step.written or json.dumps(step.arguments)
                value = "" if step.value is None else step.value
                response = json.dumps({"error": step.error or "", "response": value})
                yield "tool", {"name": step.tool, "arguments": arguments, "response": response}
