"""Formats a task's steps and result as plain text, for chat and MCP clients."""

from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from contextlib import aclosing

from pydantic_core import to_json

from app.core.events import (
    STEP_ADAPTER,
    BacktrackEvent,
    CallEvent,
    PlaceholderEvent,
    ProgramEvent,
    ResultEvent,
    RetryEvent,
    Step,
)
from app.core.task import TaskSummary
from app.services.task_watcher import TaskWatcher

MAX_LINE_CHARS = 200
MAX_CODE_CHARS = 2000
TRUNCATION_WARNING = "Warning: the model saw only part of a result, so this may be incomplete."


async def iter_progress_lines(watcher: TaskWatcher, task_id: str) -> AsyncIterator[list[str]]:
    """Yield the lines for each batch of new steps, and an empty list at each idle timeout."""
    formatter = _StepFormatter()
    async with aclosing(watcher.iter_entries(task_id, after=0)) as batches:
        async for batch in batches:
            steps = (STEP_ADAPTER.validate_json(entry.json) for entry in batch if entry.is_step)
            yield [line for step in steps for line in formatter.format_lines(step)]


def format_result(task: TaskSummary) -> str:
    """Return the task's answer, or the reason why it has none."""
    text = task.answer or ""
    if task.status != "answered":
        heading = f"No answer ({task.status.replace('_', ' ')})"
        text = f"{heading}: {task.error}" if task.error else f"{heading}."
        if task.error_code:
            text += f" [{task.error_code}]"
    return f"{text}\n\n{TRUNCATION_WARNING}" if task.truncated else text


class _StepFormatter:
    """Reports a program's first call, retry and failure for each tool, and then its call counts."""

    def __init__(self) -> None:
        self._call_counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._reported_keys: set[tuple[str, str, str]] = set()

    def format_lines(self, step: Step) -> list[str]:
        if isinstance(step, ProgramEvent):
            return self._format_program(step)
        line = _format_step(step)
        if step.path.startswith("program/") and isinstance(
            step, CallEvent | RetryEvent | ResultEvent
        ):
            path = step.path.partition("/call")[0]
            if isinstance(step, ResultEvent):
                self._call_counts[path][step.tool] += 1
            if not line or (key := (path, step.tool, step.type)) in self._reported_keys:
                return []
            self._reported_keys.add(key)
        return [_truncate_text(line)] if line else []

    def _format_program(self, step: ProgramEvent) -> list[str]:
        """The error is omitted, because the backtrack or the task's result that follows has it."""
        lines = [f"Program:\n```python\n{_truncate_text(step.code, MAX_CODE_CHARS)}\n```"]
        if counts := self._call_counts.pop(step.path, None):
            calls = ", ".join(f"{tool} ({count})" for tool, count in counts.items())
            lines.append(_truncate_text(f"Calls: {calls}"))
        if step.output:
            lines.append(_truncate_text(f"Output: {step.output.rstrip()}"))
        return lines


def _format_step(step: Step) -> str | None:
    match step:
        case CallEvent():
            return f"Calling {step.tool} with {to_json(step.arguments).decode()}"
        case RetryEvent():
            return f"Retrying {step.tool}: {step.reason}"
        case ResultEvent() if not step.ok:
            return f"{step.tool} failed: {step.error}"
        case BacktrackEvent():
            return f"Backtracking: {step.reason}"
        case PlaceholderEvent():
            return f"{step.name}: {step.error or to_json(step.value).decode()}"
    return None


def _truncate_text(text: str, max_chars: int = MAX_LINE_CHARS) -> str:
    return text if len(text) <= max_chars else f"{text[:max_chars]}…"
