"""Turns an executed chain into an answer: a single short value, or else a generated conclusion."""

import re
from fractions import Fraction
from functools import partial
from typing import Any

from app.core.task import TaskResult
from app.core.truncation import is_truncated
from workers.solvers.answers import check_refusal, find_stated_answer
from workers.solvers.base import SolverContext
from workers.solvers.coa.answers import build_direct_answer, generate_conclusion
from workers.solvers.coa.executor import ChainExecutor
from workers.solvers.coa.references import (
    REFERENCE,
    PlaceholderError,
    Reference,
    find_placeholders,
    format_value,
    to_json_value,
)
from workers.solvers.coa.steps import EquationStep
from workers.solvers.text_requests import ConclusionRequest

MAX_VERBATIM_CHARS = 200
"""A longer string from a tool goes into the conclusion prompt instead of being the answer."""

_SINGLE_REFERENCE = re.compile(
    rf"(?P<currency>[$€£]?)\{{?{REFERENCE.pattern}\}}?(?P<unit>%|( [^\s\d]+){{0,3}})"
)
_IDENTIFIER = re.compile(r"(?=.*\d)[!-~]+")


async def conclude_chain(context: SolverContext, path: str, chain: ChainExecutor) -> TaskResult:
    """Return the answer of a completed `chain`, or raise `NoAnswerError`."""
    prose = chain.parser.render_prose().strip()
    check_refusal(prose)
    stated_answer = find_stated_answer(prose) or ""
    chain.check_resolved(find_placeholders(stated_answer))
    if not chain.graph.nodes:
        return build_direct_answer(prose, context.question)

    paged_lists = chain.store.paged_lists
    references = list(REFERENCE.finditer(stated_answer))
    # An entire paged list is never the answer itself, and is read only as far as a prompt needs.
    values: list[Any] = [
        []
        if paged_lists.classify_reference(reference) == "list"
        else await chain.store.load_value(reference)
        for reference in references
    ]
    passages = _list_passages(chain)
    writes = [name for node in chain.graph.nodes if node.is_write for name in node.outputs]
    match = _SINGLE_REFERENCE.fullmatch(stated_answer)
    if match and _is_short_value(values[0]) and not (passages or writes):
        answer = match["currency"] + format_value(values[0]) + match["unit"]
        return TaskResult(status="answered", answer=answer, truncated=paged_lists.truncated)

    await _extend_paged_lists(chain, references)
    text_request = ConclusionRequest(
        context.question, _list_findings(chain), passages, writes, context.tools.writes_withheld
    )
    substitute_values = partial(_substitute_equation_values, chain)
    task_result = await generate_conclusion(context.model, path, text_request, substitute_values)
    task_result.truncated |= paged_lists.truncated
    answer = task_result.answer or ""
    match = _SINGLE_REFERENCE.fullmatch(find_stated_answer(answer) or answer.removesuffix("."))
    if match and match["name"] in chain.store.previews.keys() - find_placeholders(context.question):
        raise PlaceholderError(f"the model answered with {match['name']} instead of its value")
    if writes and _IDENTIFIER.fullmatch(answer):
        tool_names = ", ".join(dict.fromkeys(chain.runner.results[name].tool for name in writes))
        task_result.answer = f"The change was made with {tool_names}. Result: {answer}"
    return task_result


async def _extend_paged_lists(chain: ChainExecutor, references: list[Reference]) -> None:
    """Read the further pages of each list, unless the chain only picks rows from its first."""
    paged_lists, nodes = chain.store.paged_lists, chain.graph.nodes
    used_names = {name for node in nodes for name in node.inputs}
    used_names |= {reference["name"] for reference in references}
    whole_names = {ref["name"] for ref in references if paged_lists.classify_reference(ref)}
    for index, node in enumerate(nodes):
        for name in paged_lists.first_pages.keys() & node.outputs:
            if name in whole_names or name not in used_names:
                is_stale = any(later.is_write for later in nodes[index:])
                await chain.store.extend_preview(name, is_stale=is_stale)


def _is_short_value(value: Any) -> bool:
    if isinstance(value, str):
        return 0 < len(value) <= MAX_VERBATIM_CHARS and not is_truncated(value)
    return isinstance(value, int | float | Fraction)


def _substitute_equation_values(chain: ChainExecutor, text: str) -> str:
    """Replace the placeholders in each solved equation of `chain` that `text` repeats."""

    def format_reference(reference: Reference) -> str:
        value = chain.store.previews[reference["name"]]
        is_replaceable = _is_short_value(value) and not reference["path"]
        return format_value(value) if is_replaceable else reference[0]

    for node in chain.graph.nodes:
        if isinstance(node.steps[0], EquationStep) and node not in chain.errors:
            text = text.replace(node.text, REFERENCE.sub(format_reference, node.text))
    return text


def _list_findings(chain: ChainExecutor) -> list[tuple[str, Any]]:
    """Return the step text and the value or error of each placeholder, except for searches."""
    findings = []
    for node in chain.graph.nodes:
        for name in node.outputs:
            if chain.runner.get_passages(name) is not None:
                continue
            step_text = node.text
            if result := chain.runner.results.get(name):
                step_text = f"{name}: {result.tool}({format_value(result.arguments)})"
            value = chain.store.previews.get(name, {"error": chain.errors.get(node)})
            findings.append((step_text, to_json_value(value)))
    return findings


def _list_passages(chain: ChainExecutor) -> list[tuple[str, str]]:
    names = [name for node in chain.graph.nodes for name in node.outputs]
    passages = [passage for name in names for passage in chain.runner.get_passages(name) or ()]
    return list(dict.fromkeys(passages))
