"""Generates and executes one chain per sample, and votes on their answers."""

from app.core.events import ResultEvent
from app.core.task import TaskResult
from workers.solvers.base import IncompleteReplyError, NoAnswerError, SolverContext
from workers.solvers.coa.conclusion import conclude_chain
from workers.solvers.coa.executor import ChainExecutor
from workers.solvers.text_requests import PlanRequest
from workers.solvers.voting import build_sample_path, run_majority_vote
from workers.solvers.word_problems.detection import is_arithmetic, is_word_problem
from workers.solvers.word_problems.grounding import check_numbers_grounded


async def solve(context: SolverContext) -> TaskResult:
    task_result, _ = await run_chains(context)
    return task_result


async def run_chains(context: SolverContext) -> tuple[TaskResult, list[ResultEvent]]:
    """Return the result of the vote, and the results of the tool calls of all samples."""
    tools, query = context.source_tools, context.request.query
    is_small_model = context.model.profile.is_small
    requires_calculation = is_small_model and is_arithmetic(query)
    hides_tools = is_small_model and bool(tools) and is_word_problem(query, tools)
    visible_tools = [] if hides_tools else tools
    writes_withheld = context.tools.writes_withheld and not hides_tools
    results_by_sample: dict[int, list[ResultEvent]] = {}

    async def solve_sample(sample_index: int) -> TaskResult:
        path = build_sample_path("coa", sample_index)
        text_request = PlanRequest(context.question, visible_tools, sample_index, writes_withheld)
        async with ChainExecutor(context, path) as chain:
            try:
                text = await context.model.generate_text(path, text_request, chain.feed_text)
                await chain.run_to_completion()
            except IncompleteReplyError:
                # Finish the reads, so that a replay passes the same results to a fallback solver.
                await chain.wait_for_steps()
                raise
            finally:
                results_by_sample[sample_index] = chain.call_results
        if requires_calculation and not chain.graph.nodes:
            raise NoAnswerError("the model generated no step for the calculation")
        if hides_tools and not requires_calculation:
            check_numbers_grounded(context.question, text, text)
        return await conclude_chain(context, path, chain)

    task_result = await run_majority_vote(context.request.samples, solve_sample)
    call_results = [
        result for index in sorted(results_by_sample) for result in results_by_sample[index]
    ]
    return task_result, call_results
