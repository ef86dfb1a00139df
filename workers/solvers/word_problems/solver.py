"""Has the model reason with concrete numbers, then recomputes its calculations exactly."""

from functools import partial

from app.core.task import TaskResult
from workers.solvers.answers import check_refusal, extract_final_answer, find_stated_answer
from workers.solvers.base import NoAnswerError, SolverContext
from workers.solvers.coa.executor import ChainExecutor
from workers.solvers.coa.references import REFERENCE, find_placeholders, format_value
from workers.solvers.text_requests import ReasoningRequest
from workers.solvers.voting import build_sample_path, run_majority_vote
from workers.solvers.word_problems.abstraction import convert_to_chain
from workers.solvers.word_problems.grounding import check_numbers_grounded


async def solve(context: SolverContext) -> TaskResult:
    return await run_majority_vote(context.request.samples, partial(_solve_sample, context))


async def _solve_sample(context: SolverContext, sample_index: int) -> TaskResult:
    path = build_sample_path("coa", sample_index)
    # If tools are offered, the question was classified as a word problem, which needs no write.
    writes_withheld = context.tools.writes_withheld and not context.source_tools
    text_request = ReasoningRequest(context.question, sample_index, writes_withheld)
    reasoning = await context.model.generate_text(path, text_request)
    check_refusal(reasoning)
    chain_text = convert_to_chain(reasoning)
    is_complete = find_stated_answer(reasoning) or reasoning.rstrip().endswith(".")
    if chain_text != reasoning and not is_complete:
        raise NoAnswerError("the model's reasoning is incomplete", "incomplete_reply")
    if context.source_tools:
        check_numbers_grounded(context.question, reasoning, chain_text)
    async with ChainExecutor(context, path) as chain:
        chain.feed_text(chain_text)
        await chain.run_to_completion()
    answer = extract_final_answer(chain.parser.render_prose())
    chain.check_resolved(find_placeholders(answer))
    values = await chain.store.load_inputs(REFERENCE.finditer(answer))
    answer = REFERENCE.sub(lambda reference: format_value(values[reference[0]]), answer)
    return TaskResult(status="answered", answer=answer)
