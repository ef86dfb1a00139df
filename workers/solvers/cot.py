"""Baselines for `coa`: chain-of-thought, or a single search if the request names documents."""

from functools import partial

from app.core.events import ToolCall
from app.core.task import TaskResult
from app.core.tool import Tool
from workers.solvers.base import NoAnswerError, SolverContext
from workers.solvers.coa.answers import build_direct_answer, generate_conclusion
from workers.solvers.documents import extract_passages, get_document_operation
from workers.solvers.text_requests import ConclusionRequest, ReasoningRequest
from workers.solvers.voting import build_sample_path, run_majority_vote


async def solve(context: SolverContext) -> TaskResult:
    requested_tools = context.tools.offered_tools if context.request.tools else ()
    search_tools = [tool for tool in requested_tools if get_document_operation(tool) == "search"]
    if search_tools:
        return await run_majority_vote(1, lambda _: _answer_from_search(context, search_tools[0]))
    return await run_majority_vote(context.request.samples, partial(_answer_by_reasoning, context))


async def _answer_by_reasoning(context: SolverContext, sample_index: int) -> TaskResult:
    path = build_sample_path("cot", sample_index)
    text = await context.model.generate_text(path, ReasoningRequest(context.question, sample_index))
    return build_direct_answer(text, context.question)


async def _answer_from_search(context: SolverContext, search_tool: Tool) -> TaskResult:
    call = ToolCall(tool=search_tool.name, arguments={"query": context.request.query})
    result = await context.tools.call_tool("cot/search", call)
    if not (passages := result.ok and extract_passages(result)):
        raise NoAnswerError(result.error or f"{search_tool.name} returned no passages")
    text_request = ConclusionRequest(context.question, (), passages)
    return await generate_conclusion(context.model, "cot", text_request)
