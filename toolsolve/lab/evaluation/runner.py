"""Submits questions to the service, and stores one scored record for each."""

from collections.abc import Sequence

from pydantic import ValidationError

from app.catalog.names import standardize_name
from app.core.task import SolveRequest, Task, TaskResult
from app.core.tool import CALCULATOR, JsonObject, Tool
from toolsolve.errors import CommandError
from toolsolve.lab.evaluation.records import EvaluationRecord
from toolsolve.lab.questions import Question
from toolsolve.lab.replay import list_offered_tool_names
from toolsolve.lab.run_store import RunStore
from toolsolve.lab.scoring import compute_f1, is_correct
from toolsolve.lab.service_client import InvalidRequestError, ServiceClient, open_service_client

NO_API_ERROR = "no API in its api_list is in the catalog"


def validate_request_fields(fields: JsonObject) -> None:
    """Raise `CommandError` unless every question can be sent to `POST /solve` with `fields`."""
    try:
        request = SolveRequest.model_validate(fields | {"query": "?"})
    except ValidationError as error:
        detail = error.errors()[0]
        raise CommandError(f"{'.'.join(map(str, detail['loc']))}: {detail['msg']}") from None
    if request.writes == "ask" or request.stream:
        raise CommandError('--request must not set "stream": true or "writes": "ask"')


async def run_evaluation(
    store: RunStore,
    questions: Sequence[Question],
    request_fields: JsonObject,
    concurrency: int,
    *,
    retrieve: bool = False,
) -> list[EvaluationRecord]:
    """Return a record for each question. The service is used only for those that `store` lacks."""
    jobs = {question.key: question for question in questions}
    for key in jobs.keys() & store.results.keys():
        if Question.model_validate(store.results[key]["question"]) != jobs[key]:
            raise CommandError(
                f"question {key} or its answer has changed since it was run; choose another --out"
            )
    if store.results:
        store.record_metadata(request=request_fields, retrieve=retrieve)
    if jobs.keys() - store.results.keys():
        async with open_service_client() as service:
            model_info = await service.get_model_info()
            has_api_lists = any(question.apis for question in questions)
            tools = await service.list_tools() if has_api_lists else []
            evaluator = QuestionEvaluator(service, store, request_fields, tools, retrieve)
            evaluator.check_catalog(questions)
            store.record_metadata(request=request_fields, retrieve=retrieve, **model_info)
            await store.run_jobs("Asking", jobs, evaluator.evaluate_question, concurrency)
    return [EvaluationRecord.model_validate(store.results[key]) for key in jobs]


class QuestionEvaluator:
    def __init__(
        self,
        service: ServiceClient,
        store: RunStore,
        request_fields: JsonObject,
        tools: Sequence[Tool],
        retrieve: bool,
    ) -> None:
        self._service = service
        self._store = store
        self._request_fields = request_fields
        self._retrieve = retrieve
        self._tools_by_name = {tool.name: tool for tool in (*tools, CALCULATOR)}
        source_names = request_fields.get("tools")
        self._tools_by_id = {
            _build_toolbench_id(tool.category, tool.api, tool.operation): tool
            for tool in reversed(tools)
            if source_names is None or tool.source in source_names
        }

    def check_catalog(self, questions: Sequence[Question]) -> None:
        """Raise `CommandError` if no question's `api_list` matches a tool."""
        if all(self._resolve_api_list(question) == [] for question in questions):
            raise CommandError(
                "no API of these queries is in the catalog; "
                "add ToolBench's tools with `toolsolve tools add`"
            )

    async def evaluate_question(self, question: Question) -> JsonObject:
        record = await self._solve_question(question)
        if question.gold:
            answer = record.answer or ""
            record.correct = is_correct(answer, question.gold, question.match)
            record.f1 = None if question.match == "number" else compute_f1(answer, question.gold)
        return record.model_dump(mode="json")

    async def _solve_question(self, question: Question) -> EvaluationRecord:
        tool_names = self._resolve_api_list(question)
        if tool_names == []:
            return EvaluationRecord(status="failed", error=NO_API_ERROR, question=question)
        request = self._request_fields | {"query": question.text}
        if tool_names:
            request["tools"] = tool_names
        try:
            task = await self._service.solve(
                f"{self._store.metadata['id']} {question.key}", request
            )
        except InvalidRequestError as error:
            # An error in any field other than `query` would fail every question.
            if not str(error).startswith("query"):
                raise
            return EvaluationRecord(status="failed", error=str(error), question=question)
        return self._build_record(question, task)

    def _resolve_api_list(self, question: Question) -> list[str] | None:
        """Return the tool names for the question's `api_list`, or None if it does not apply."""
        if self._retrieve or not question.apis:
            return None
        tools = (self._tools_by_id.get(_build_toolbench_id(*api)) for api in question.apis)
        allows_writes = self._request_fields.get("writes") == "allow"
        return [tool.name for tool in tools if tool and (allows_writes or not tool.writes)]

    def _build_record(self, question: Question, task: Task) -> EvaluationRecord:
        assert task.finished_at
        return EvaluationRecord(
            **task.model_dump(include={*TaskResult.model_fields, "usage"}),
            question=question,
            task_id=task.id,
            seconds=(task.finished_at - task.created_at).total_seconds(),
            functions=[
                tool.model_dump(include={"name", "description", "parameters"})
                for name in list_offered_tool_names(task.steps)
                if question.apis and (tool := self._tools_by_name.get(name))
            ],
            steps=task.steps,
        )


def _build_toolbench_id(category: str, tool: str, api: str) -> tuple[str, str, str]:
    return standardize_name(category), standardize_name(tool), standardize_name(api)
