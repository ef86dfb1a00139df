"""Solves questions with the `program` solver, and keeps the programs whose answer is correct."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import TypeAdapter

from app.core.events import BacktrackEvent, ProgramEvent, ResultEvent, Step, ToolsEvent
from app.core.shapes import is_untyped
from app.core.task import Task
from app.core.tool import CALCULATOR, JsonObject, Tool
from toolsolve.errors import CommandError
from toolsolve.lab.questions import Question
from toolsolve.lab.run_store import open_run_store
from toolsolve.lab.scoring import is_correct
from toolsolve.lab.service_client import open_service_client
from workers.solvers.program.search import find_unusable_tools
from workers.solvers.text_requests import PreviousProgram, ProgramRequest

TIMEZONE = "UTC"
REQUEST_ADAPTER = TypeAdapter(ProgramRequest)


async def build_program_rows(
    questions: Sequence[Question],
    tool_names: list[str] | None,
    work_directory: Path,
    concurrency: int,
) -> list[JsonObject]:
    """Return one row per question, with its `program` and `request` or a `dropped` reason."""
    for question in questions:
        if not question.gold:
            raise CommandError(f"{question.key} cannot be verified: it has no answer")
    # The key includes the expected answer, so that a corrected answer is verified again.
    jobs = {repr((question.text, question.gold)): question for question in questions}
    with open_run_store(work_directory) as store:
        async with open_service_client() as service:
            store.record_metadata(tools=tool_names, **await service.get_model_info())
            catalog = [*await service.list_tools(), CALCULATOR]

            async def generate_program(question: Question) -> JsonObject:
                # With memory, a prompt would show result shapes from other tasks.
                request = {"query": question.text, "solver": "program", "memory": False}
                request |= {"tools": tool_names, "timezone": TIMEZONE}
                task = await service.solve(store.metadata["id"], request)
                return _verify_task(question, task, catalog)

            return await store.run_jobs("Solving", jobs, generate_program, concurrency)


def _verify_task(question: Question, task: Task, catalog: Sequence[Tool]) -> JsonObject:
    if task.status == "failed":
        raise CommandError(f"the task for {question.key} failed: {task.error}")
    if task.answer is None:
        return {"dropped": f"it has no answer ({task.error_code})"}
    if not is_correct(task.answer, question.gold, question.match):
        return {"dropped": "its answer is wrong"}
    program = next(step for step in reversed(task.steps) if isinstance(step, ProgramEvent))
    reply_index = next(index for index, step in enumerate(task.steps) if step.path == program.path)
    earlier_steps = task.steps[:reply_index]
    tools_events = [step for step in earlier_steps if isinstance(step, ToolsEvent)]
    tools_by_ref = {(tool.name, tool.revision): tool for tool in catalog}
    refs = [(ref.name, ref.revision) for event in tools_events for ref in event.tools]
    if not tools_by_ref.keys() >= set(refs):
        raise CommandError("a source changed during the run; repeat the command to resume")
    tools = [tools_by_ref[ref] for ref in refs]
    results = [step for step in earlier_steps if isinstance(step, ResultEvent)]
    if {r.tool for r in results if r.ok} & {tool.name for tool in tools if is_untyped(tool)}:
        return {"dropped": "its prompt shows an inferred result type, which is not recorded"}
    request = ProgramRequest(
        question=task.query,
        tools=tools,
        now=task.created_at,
        shapes={},
        excluded_tools=find_unusable_tools(tools, results),
        history=_list_programs(earlier_steps),
        writes_withheld=tools_events[-1].writes_withheld,
    )
    return {
        "question": question.text,
        "program": program.code,
        "answer": question.gold[0],
        "request": REQUEST_ADAPTER.dump_python(request, mode="json"),
    }


def _list_programs(steps: Sequence[Step]) -> list[PreviousProgram]:
    programs: dict[str, PreviousProgram] = {}
    for step in steps:
        if isinstance(step, ProgramEvent):
            programs[step.path] = PreviousProgram(step.code, step.output, step.error)
        elif isinstance(step, BacktrackEvent):  # A reply without code has no `program` step.
            programs.setdefault(step.path, PreviousProgram("", "", step.reason))
    return list(programs.values())
