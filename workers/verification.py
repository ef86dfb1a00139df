"""Checks a solver's result against the task's tool calls, and assigns give-ups an `error_code`."""

from collections.abc import Sequence

from app.core.events import ResultEvent
from app.core.task import ErrorCode, SolveRequest, TaskResult
from app.core.text import split_sentences
from app.core.write_summary import describe_write, format_write_list
from workers import refusal_detection
from workers.tool_selection import TaskTools

WRITES_WITHHELD_HINT = (
    'Tools that change data were withheld: to use them, set "writes" to "ask" or "allow".'
)
NO_CHANGE_NOTE = "No change was made."


def verify_result(task_result: TaskResult, request: SolveRequest, tools: TaskTools) -> TaskResult:
    """Return `task_result`, or a give-up or an annotated answer if the calls contradict it."""
    if task_result.status not in ("answered", "gave_up"):
        return task_result
    checked_result = _check_against_calls(task_result, request, tools)
    code = checked_result.error_code
    may_need_write = code == "no_tool" and _may_request_write(request.query)
    if tools.writes_withheld and (code == "writes_denied" or may_need_write):
        error = (checked_result.error or "").rstrip(". ")
        return _build_give_up(code, f"{error}. {WRITES_WITHHELD_HINT}")
    return checked_result


def _check_against_calls(
    task_result: TaskResult, request: SolveRequest, tools: TaskTools
) -> TaskResult:
    write_tools = {tool.name for tool in tools.offered_tools if tool.writes}
    writes = [
        result
        for result in tools.results
        if (result.write or result.tool in write_tools) and result.outcome != "duplicate"
    ]
    failed_writes = [write for write in writes if not (write.ok or _is_corrected(write, writes))]
    failure_summary = _describe_failed_writes(failed_writes)
    if failed_writes and request.writes == "deny":
        return _build_give_up("writes_denied", failure_summary)
    if any(write.outcome == "refused" for write in failed_writes):
        return _build_give_up("refused", failure_summary)
    if task_result.status == "gave_up":
        code = _classify_give_up(task_result.error_code, task_result.error or "", request, tools)
        return _build_give_up(code, task_result.error or "")
    for write in failed_writes:
        has_no_response = write.outcome == "unknown" and write.status is None
        if not (has_no_response or _find_later_successes(write, writes)):
            return _build_give_up(_classify_failure(write), failure_summary)
    answer = task_result.answer or ""
    if _is_refusal(answer, request, tools):
        return _build_give_up(_classify_give_up(None, answer, request, tools), answer)
    if failed_writes:
        # The write may have been applied, or a later one may replace it, so the user must judge.
        applied = [describe_write(write) for write in writes if write.ok]
        return _append_note(task_result, failure_summary, format_write_list("Applied", applied))
    return task_result if writes else _check_read_only_answer(task_result, request, tools)


def _check_read_only_answer(
    task_result: TaskResult, request: SolveRequest, tools: TaskTools
) -> TaskResult:
    if request.solver_spec.matches_toolbench:
        return task_result
    if failure := _find_total_failure(tools):
        error = _describe_total_failure(failure, task_result.answer or "")
        return _build_give_up(_classify_failure(failure), error)
    if any(tool.writes for tool in tools.offered_tools) and _may_request_write(request.query):
        return _append_note(task_result, NO_CHANGE_NOTE)
    return task_result


def _build_give_up(code: ErrorCode | None, error: str) -> TaskResult:
    return TaskResult(status="gave_up", error=error, error_code=code)


def _append_note(task_result: TaskResult, *sentences: str) -> TaskResult:
    note = " ".join(sentences).rstrip()
    return task_result.model_copy(update={"answer": f"{task_result.answer}\n\n{note}"})


def _may_request_write(query: str) -> bool:
    return not all(map(refusal_detection.is_question, split_sentences(query)))


def _find_total_failure(tools: TaskTools) -> ResultEvent | None:
    """If every call to a source failed, return the last failure, preferring a valid call's."""
    catalog_tools = {tool.name for tool in tools.offered_tools if tool.source}
    results = [result for result in tools.results if result.tool in catalog_tools]
    if not results or any(result.ok for result in results):
        return None
    return ([result for result in results if result.outcome != "invalid"] or results)[-1]


def _describe_total_failure(failure: ResultEvent, answer: str) -> str:
    error = f"{failure.tool} failed: {(failure.error or failure.outcome).rstrip('. ')}."
    # After a 404, the answer may be that the record does not exist. Any other is a guess.
    is_missing = _classify_failure(failure) == "not_found"
    return f"{error} The model responded: {answer}" if is_missing else error


def _is_refusal(answer: str, request: SolveRequest, tools: TaskTools) -> bool:
    if request.solver_spec.matches_toolbench:
        return False  # ToolBench leaves the evaluation of answers to a judge model.
    if not any(result.ok for result in tools.results):
        return refusal_detection.states_inability(answer, request.query)
    if refusal_detection.states_only_missing_tool(answer):
        return True
    # After a successful write, "I cannot" is more likely a caveat than a refusal.
    has_written = any(result.write and result.ok for result in tools.results)
    return not has_written and refusal_detection.states_inability_to_write(answer, request.query)


def _classify_give_up(
    reported_code: ErrorCode | None, text: str, request: SolveRequest, tools: TaskTools
) -> ErrorCode:
    """Choose a give-up's code from the solver's `reported_code`, the results and then `text`."""
    if reported_code == "writes_denied" and not tools.writes_withheld:
        return "no_tool"
    if reported_code not in (None, "no_answer"):
        return reported_code
    if tools.writes_withheld and refusal_detection.states_inability_to_write(text, request.query):
        return "writes_denied"
    catalog_tools = {tool.name for tool in tools.offered_tools if tool.source}
    latest_results = {
        result.tool: result
        for result in tools.results
        if result.tool in catalog_tools and result.outcome != "invalid"
    }
    if failures := [
        result
        for result in latest_results.values()
        if not result.ok and result.outcome != "duplicate"
    ]:
        return _classify_failure(failures[-1])
    if reported_code:
        return "no_answer"
    if any(result.ok for result in tools.results):
        return "no_tool" if refusal_detection.states_inability(text, request.query) else "no_answer"
    may_need_write = tools.writes_withheld and not refusal_detection.is_question(request.query)
    return "writes_denied" if may_need_write else "no_tool"


def _classify_failure(result: ResultEvent) -> ErrorCode:
    if result.status in (401, 403) and result.outcome != "unavailable":
        return "needs_credential"
    if result.status in (404, 410) and result.outcome == "rejected":
        return "not_found"
    return "no_answer" if result.outcome == "invalid" else "api_failed"


def _find_later_successes(
    failed_write: ResultEvent, writes: Sequence[ResultEvent]
) -> list[ResultEvent]:
    """Return the writes that succeeded in turns after the turn of `failed_write`."""
    index = next(index for index, write in enumerate(writes) if write is failed_write)
    turn_path = failed_write.path.rpartition("/")[0]
    return [
        write for write in writes[index:] if write.ok and write.path.rpartition("/")[0] != turn_path
    ]


def _is_corrected(failed_write: ResultEvent, writes: Sequence[ResultEvent]) -> bool:
    """Return whether a retry of `failed_write` succeeded, unchanged or with arguments added.

    A retry with a changed argument cannot be distinguished from a different write.
    """
    retries = [
        write
        for write in _find_later_successes(failed_write, writes)
        if write.tool == failed_write.tool
    ]
    if failed_write.outcome != "invalid" and failed_write.status not in (400, 422):
        return any(retry.signature == failed_write.signature for retry in retries)
    arguments = _stringify_arguments(failed_write)
    return any(arguments <= _stringify_arguments(retry) for retry in retries)


def _stringify_arguments(write: ResultEvent) -> set[tuple[str, str]]:
    return {(name, str(value)) for name, value in (write.arguments or {}).items()}


def _describe_failed_writes(failed_writes: Sequence[ResultEvent]) -> str:
    """List `failed_writes`. `TaskRecord.summary` appends the applied writes to every `error`."""
    groups = {
        "Not applied": [write for write in failed_writes if write.outcome != "unknown"],
        "Outcome unknown": [write for write in failed_writes if write.outcome == "unknown"],
    }
    return " ".join(
        format_write_list(label, dict.fromkeys(map(describe_write, group)))
        for label, group in groups.items()
        if group
    )
