"""Builds task results from generated text, and rejects answers that contain unresolved steps."""

import re
from collections.abc import Callable

from app.core.task import TaskResult
from workers.solvers.answers import check_refusal, extract_final_answer
from workers.solvers.base import Model
from workers.solvers.coa.parser import ChainParser
from workers.solvers.coa.references import (
    BRACED_REFERENCE,
    PlaceholderError,
    find_placeholders,
    format_value,
)
from workers.solvers.text_requests import NOT_FOUND, ConclusionRequest

_CITATION = re.compile(r" ?\[(\d{1,3})\]")


def build_direct_answer(text: str, question: str) -> TaskResult:
    """Return the answer that `text` states without any tool call, or raise `NoAnswerError`."""
    check_refusal(text)
    answer = extract_final_answer(text)
    _check_no_unresolved_steps(answer, question)
    return TaskResult(status="answered", answer=answer)


async def generate_conclusion(
    model: Model,
    parent_path: str,
    text_request: ConclusionRequest,
    substitute_values: Callable[[str], str] = str,
) -> TaskResult:
    """Generate an answer from results, followed by the titles of the passages that it cites.

    `substitute_values` replaces the placeholders in any steps that the answer repeats.
    """
    path, passages = f"{parent_path}/answer", text_request.passages
    text = (await model.generate_text(path, text_request)).strip()
    check_refusal(text)
    answer = substitute_values(_CITATION.sub("", text).strip() if passages else text)
    truncated = model.is_prompt_truncated(path)
    if not answer or NOT_FOUND in answer:
        error = f"the {'truncated ' if truncated else ''}results do not contain the answer"
        return TaskResult(
            status="gave_up", error=error, error_code="no_answer", truncated=truncated
        )
    values = [value for _, value in text_request.findings]
    _check_no_unresolved_steps(answer, format_value([text_request.question, values, passages]))
    if passages:
        answer += f"\n\n{_format_sources(text, [title for title, _ in passages])}"
    return TaskResult(status="answered", answer=answer, truncated=truncated)


def _format_sources(text: str, titles: list[str]) -> str:
    """List the `titles` that `text` cites by number, or all of them if it cites none."""
    titles_by_number = {str(number): title for number, title in enumerate(titles, 1)}
    cited = [
        titles_by_number[number] for number in _CITATION.findall(text) if number in titles_by_number
    ]
    label = "Sources" if cited else "Passages read"
    return f"{label}: {'; '.join(dict.fromkeys(cited or titles))}"


def _check_no_unresolved_steps(answer: str, quotable_text: str) -> None:
    """Raise `PlaceholderError` if `answer` has a step or `{y1}` that is not in `quotable_text`."""
    parser = ChainParser()
    steps = parser.feed(answer) + parser.close()
    # In an answer, a bracket without a placeholder, such as `[max_of(3)]`, is prose.
    unresolved = [step.text for step in steps if find_placeholders(step.text)]
    unresolved += [reference[0] for reference in BRACED_REFERENCE.finditer(answer)]
    if any(text not in quotable_text for text in unresolved):
        raise PlaceholderError("the model generated more steps instead of an answer")
