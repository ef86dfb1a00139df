"""Tries programs, or a chain where a program cannot do the task, and then falls back to DFSDT."""

from pydantic_core import to_json

from app.core.events import BacktrackEvent, ResultEvent
from app.core.shapes import is_untyped
from app.core.task import TaskResult
from workers.solvers import coa, dfsdt
from workers.solvers.base import SolverContext
from workers.solvers.documents import get_document_operation
from workers.solvers.program.host import WriteRequested
from workers.solvers.program.search import search_programs
from workers.solvers.word_problems import solver as word_problem_solver
from workers.solvers.word_problems.detection import is_arithmetic, is_word_problem

MAX_KNOWN_RESULTS = 8
"""How many of the programs' results the search starts with."""


async def solve(context: SolverContext) -> TaskResult:
    if not context.model.profile.writes_code:
        return await dfsdt.solve(context)
    has_recorded_steps = context.environment.has_recorded_steps
    if not has_recorded_steps("program") and any(map(has_recorded_steps, ("coa", "dfsdt"))):
        return await _solve_without_programs(context)  # A resumed task keeps its route.
    if context.model.profile.is_small and _is_word_problem(context):
        return await _solve_without_programs(context)  # It reasons better in prose than in code.
    try:
        task_result, call_results = await search_programs(context)
    except WriteRequested as tool:
        context.emit_event(BacktrackEvent(path="program", reason=f"{tool} changes data"))
        return await _solve_without_programs(context)
    if not _can_search_do_better(context, task_result, call_results):
        return task_result
    return await _fall_back(context, "program", task_result, call_results[-MAX_KNOWN_RESULTS:])


def _is_word_problem(context: SolverContext) -> bool:
    query = context.request.query
    return is_word_problem(query, context.source_tools) and not is_arithmetic(query)


def _can_search_do_better(
    context: SolverContext, task_result: TaskResult, call_results: list[ResultEvent]
) -> bool:
    # Any other ending is a finding about the data or the tools, which a search would only repeat.
    is_program_fault = task_result.error_code in ("no_answer", "incomplete_reply")
    if not context.model.profile.is_small:
        return is_program_fault
    if any(_is_too_long(context, result) for result in call_results):
        return False  # It would answer from the few rows that fit in its prompt.
    # Without result types a small model guesses fields, so its findings mean little.
    is_blind = task_result.error_code in (None, "not_found", "no_tool") and any(
        map(is_untyped, context.source_tools)
    )
    return is_program_fault or (task_result.status == "gave_up" and is_blind)


def _is_too_long(context: SolverContext, result: ResultEvent) -> bool:
    has_more_pages = bool(result.page and result.page.has_more)
    return has_more_pages or len(to_json(result.value)) > context.model.profile.max_result_chars


async def _solve_without_programs(context: SolverContext) -> TaskResult:
    attempt = await _try_chain_solver(context)
    if attempt is None:
        return await dfsdt.solve(context)
    task_result, call_results = attempt
    if task_result.status == "answered":
        return task_result
    return await _fall_back(context, "coa", task_result, call_results)


async def _try_chain_solver(context: SolverContext) -> tuple[TaskResult, list[ResultEvent]] | None:
    """Return the task result and call results of a chain solver, or None if none is suitable."""
    query, tools = context.request.query, context.source_tools
    if not context.model.profile.is_small or is_arithmetic(query):
        return await coa.run_chains(context)
    # A small model is more accurate with concrete values than with placeholders.
    if not tools or is_word_problem(query, tools):
        return await word_problem_solver.solve(context), []
    return await coa.run_chains(context) if all(map(get_document_operation, tools)) else None


async def _fall_back(
    context: SolverContext, path: str, failure: TaskResult, call_results: list[ResultEvent]
) -> TaskResult:
    context.emit_event(BacktrackEvent(path=path, reason=failure.error or ""))
    return await dfsdt.solve(context, known_results=call_results)
