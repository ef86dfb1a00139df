"""Turns a program's `answer` into the task's result."""

import asyncio
from collections.abc import Sequence
from typing import Any

from app.core.task import TaskResult
from app.core.truncation import is_truncated
from workers.solvers.base import SolverContext
from workers.solvers.coa.answers import generate_conclusion
from workers.solvers.documents import extract_passages, get_document_operation
from workers.solvers.program.attempt import Attempt, AttemptRunner
from workers.solvers.program.rendering import render_answer
from workers.solvers.text_requests import ConclusionRequest, PreviousProgram

MAX_ANSWER_CHARS = 2**20
MAX_LISTED_FAILURES = 5


async def build_result(
    context: SolverContext,
    path: str,
    attempt: Attempt,
    runner: AttemptRunner,
    history: Sequence[PreviousProgram],
) -> TaskResult:
    """Render the answer, or have the model write it from a value that is only its material."""
    value = attempt.answer
    is_large = isinstance(value, list | dict) and len(value) > 100
    try:
        text = await asyncio.to_thread(render_answer, value) if is_large else render_answer(value)
    except ValueError, RecursionError:
        error = "the answer has too many digits or is nested too deeply"
        return TaskResult(status="exhausted", error=error, error_code="limit_exceeded")
    passages = _list_passages(context, attempt, text)
    quotes_tool_text = runner.cache.observations.is_quoted_in(text) and not _is_table(value)
    # A small model often stops at the record that holds the answer.
    is_record = context.model.profile.is_small and _is_returned_record(value, attempt)
    if passages or attempt.failures or quotes_tool_text or is_record:
        findings: list[tuple[str, Any]] = (
            [] if passages else [("answer", value if is_record else text)]
        )
        findings += [
            (f"{failure.result.tool}({failure.result.arguments})", {"error": failure.result.error})
            for failure in attempt.failures[:MAX_LISTED_FAILURES]
        ]
        if len(attempt.failures) > MAX_LISTED_FAILURES:
            findings.append(("failed calls in all", len(attempt.failures)))
        result = await generate_conclusion(
            context.model, path, ConclusionRequest(context.question, findings, passages)
        )
    elif len(text) > MAX_ANSWER_CHARS:
        error = f"the answer has {len(text)} characters, and the limit is {MAX_ANSWER_CHARS}"
        return TaskResult(status="exhausted", error=error, error_code="limit_exceeded")
    else:
        result = TaskResult(status="answered", answer=text)
    # An answer that makes no call of its own was written from the output that the model saw.
    saw_partial_output = not attempt.outcomes and any(is_truncated(p.output) for p in history)
    result.truncated |= saw_partial_output or any(outcome.truncated for outcome in attempt.outcomes)
    return result


def _list_passages(context: SolverContext, attempt: Attempt, text: str) -> list[tuple[str, str]]:
    """Return the passages that the program's searches found, if `text` quotes one of them."""
    tools = context.tools.offered_tools
    searches = {tool.name for tool in tools if get_document_operation(tool) == "search"}
    results = [o.result for o in attempt.outcomes if o.result.ok and o.result.tool in searches]
    passages = list(dict.fromkeys(p for result in results for p in extract_passages(result)))
    return passages if any(passage in text for _, passage in passages) else []


def _is_returned_record(value: Any, attempt: Attempt) -> bool:
    results = (outcome.value for outcome in attempt.outcomes)
    return isinstance(value, dict) and any(
        value in (result if isinstance(result, list) else [result]) for result in results
    )


def _is_table(value: Any) -> bool:
    """Return whether `value` is many records, which the model could not reproduce."""
    return isinstance(value, list) and len(value) > 5 and isinstance(value[0], dict)
