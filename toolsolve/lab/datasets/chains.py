"""Rewrites gold answers as chains, and keeps those that the tools verify."""

import random
import re
from collections.abc import Sequence
from fractions import Fraction
from itertools import zip_longest
from pathlib import Path

from app.core.events import PlaceholderEvent, ResultEvent, ThoughtEvent
from app.core.task import SolveRequest, Task
from app.core.tool import CALCULATOR, JsonObject
from toolsolve.errors import CommandError
from toolsolve.lab.datasets.gsm8k import convert_rationale
from toolsolve.lab.grouping import group_by
from toolsolve.lab.questions import Question
from toolsolve.lab.replay import Replay
from toolsolve.lab.run_store import open_run_store
from toolsolve.lab.scoring import NUMBER, is_correct, parse_number
from toolsolve.lab.service_client import open_service_client
from workers.solvers import coa
from workers.solvers.answers import find_stated_answer
from workers.solvers.coa.references import REFERENCE, find_placeholders
from workers.solvers.documents import extract_passages

MAX_STEP_BUCKET = 5
ANSWER_LEAK_ROW = {"dropped": "it states what it should work out"}
FAILED_STEP_ROW = {"dropped": "a step cannot be filled"}


async def build_chain_rows(
    questions: Sequence[Question], source_names: list[str], work_directory: Path, concurrency: int
) -> list[JsonObject]:
    """Return one row per question, with its `chain` or a `dropped` reason.

    A GSM8K rationale is converted directly. For other questions, the model writes the chain.
    """
    rows = [
        await _verify_math_chain(question, convert_rationale(question.rationale, question.gold[0]))
        for question in questions
        if question.rationale
    ]
    if not (jobs := {question.text: question for question in questions if not question.rationale}):
        return rows
    for question in jobs.values():
        if question.match != "number" and not (question.titles and source_names):
            raise CommandError(
                f"{question.key} cannot be verified: it needs a number as its answer, or "
                "HotpotQA's supporting articles and --tools with a source of documents"
            )
    with open_run_store(work_directory) as store:
        async with open_service_client() as service:
            store.record_metadata(tools=source_names, **await service.get_model_info())

            async def generate_chain(question: Question) -> JsonObject:
                task = await service.solve(
                    store.metadata["id"], _build_request(question, source_names)
                )
                return await _verify_task_chain(question, task)

            return rows + await store.run_jobs("Rewriting", jobs, generate_chain, concurrency)


def _build_request(question: Question, source_names: list[str]) -> JsonObject:
    if question.titles:
        goal = f"The searches must find these articles: {'; '.join(question.titles)}."
        context = f"{goal} Use only words of the question, and placeholders."
    else:
        context = f"The steps must work out to {question.equation or question.gold[0]}."
    return {
        "query": question.text,
        "context": context,
        "solver": "coa",
        "tools": source_names if question.titles else [CALCULATOR.name],
        "limits": {"max_model_calls": 1},
    }


async def _verify_task_chain(question: Question, task: Task) -> JsonObject:
    plan = next((step for step in task.steps if isinstance(step, ThoughtEvent)), None)
    if plan is None:
        raise CommandError(f"the model wrote no chain for {question.key}: {task.error}")
    chain = plan.text.strip()
    if question.titles:
        return _verify_document_chain(question, chain, task)
    if parse_number(question.gold[0]) in _find_numbers(chain) - _find_numbers(question.text):
        return ANSWER_LEAK_ROW
    return await _verify_math_chain(question, chain)


def _find_numbers(text: str) -> set[Fraction | None]:
    return set(map(parse_number, NUMBER.findall(text)))


async def _verify_math_chain(question: Question, chain: str) -> JsonObject:
    """Execute `chain` with the `coa` solver, and check its answer against the gold answer."""
    if not find_placeholders(find_stated_answer(chain) or ""):
        return {"dropped": "no step gives the answer"}
    replay = Replay([ThoughtEvent(path="coa", text=chain)])
    result = await coa.solve(replay.build_context(SolveRequest(query="?")))
    placeholders = [event for event in replay.emitted_events if isinstance(event, PlaceholderEvent)]
    if not result.answer or any(step.error for step in placeholders):
        return FAILED_STEP_ROW
    if not is_correct(result.answer, question.gold, "number"):
        return {"dropped": "its answer is wrong"}
    values = {step.name: str(step.value) for step in placeholders}
    unbracketed = re.sub(r"\[([^\[\]]*=[^\[\]]*)\]", r"\1", chain)
    reasoning = REFERENCE.sub(lambda match: values.get(match[0], match[0]), unbracketed)
    return _build_row(question, chain, len(placeholders), "maths") | {"reasoning": reasoning}


def _verify_document_chain(question: Question, chain: str, task: Task) -> JsonObject:
    """Check that `chain` found every gold article without naming what it had to find."""
    results = [step for step in task.steps if isinstance(step, ResultEvent) and step.ok]
    found_titles = {title for result in results for title, _ in extract_passages(result)}
    if any(step.error for step in task.steps if isinstance(step, PlaceholderEvent)):
        return FAILED_STEP_ROW
    if not found_titles.issuperset(question.titles):
        return {"dropped": "it misses a gold article"}
    names = [title.partition(" (")[0] for title in (*question.titles, *question.gold)]
    hidden_names = [name for name in names if not is_correct(question.text, [name], "contains")]
    if is_correct(chain, hidden_names, "contains"):
        return ANSWER_LEAK_ROW
    return _build_row(question, chain, len(results), "documents")


def _build_row(question: Question, chain: str, steps: int, kind: str) -> JsonObject:
    gold = question.gold[0]
    return {"question": question.text, "chain": chain, "answer": gold, "steps": steps, "kind": kind}


def balance_by_step_count(rows: Sequence[JsonObject], count: int) -> list[JsonObject]:
    """Deterministically select `count` rows, spread as evenly as possible over step counts."""
    shuffled = random.Random(0).sample(rows, len(rows))
    by_steps = group_by(shuffled, lambda row: str(min(row["steps"], MAX_STEP_BUCKET)))
    return [row for batch in zip_longest(*by_steps.values()) for row in batch if row][:count]
