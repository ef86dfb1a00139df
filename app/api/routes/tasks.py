"""The routes that start, read, stream, approve, cancel and delete tasks."""

import math
import re
import time
from collections.abc import AsyncIterator
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import AwareDatetime, BaseModel, Field

from app.api.dependencies import CallerDependency, ServicesDependency
from app.api.errors import ApiError
from app.api.openapi import EVENT_STREAM_CONTENT
from app.api.sse import build_event_stream
from app.core.events import DecisionEvent
from app.core.task import RequestModel, SolveRequest, Task, TaskSummary
from app.storage.task_record import TaskRecord
from app.storage.tasks import TaskDeletedError, TaskStore

router = APIRouter(tags=["tasks"])

SOLVE_HEADERS = [
    {"name": name, "in": "header", "schema": {"type": "string"}, "description": description}
    for name, description in {
        "Prefer": "`respond-async` for an immediate 202, `wait=N` for one after N seconds.",
        "Idempotency-Key": "A repeated request with the same key and body gets the same task.",
    }.items()
]


class TaskPage(BaseModel):
    items: list[TaskSummary]
    next: datetime | None = Field(description="Pass as `before` for the next page.")


class ApprovalDecision(RequestModel):
    approved: bool
    reason: str | None = Field(None, max_length=1000, description="Shown to the model.")
    path: str = Field(
        min_length=1,
        max_length=2000,
        description="The `path` of the `approval` step, so that a repeated request cannot "
        "decide a later write.",
    )


@router.post(
    "/solve",
    response_model=Task,
    responses={
        200: {"content": EVENT_STREAM_CONTENT, "description": "The finished task, or its events."},
        202: {"model": Task, "description": "The unfinished task. Poll the URL in `Location`."},
    },
    openapi_extra={"parameters": SOLVE_HEADERS},
)
async def solve(
    body: SolveRequest, request: Request, caller: CallerDependency, services: ServicesDependency
) -> Response:
    """Answer a question. With `Accept: text/event-stream` or `stream`, stream each step."""
    start_time, headers = time.monotonic(), request.headers
    body.stream = body.stream or "text/event-stream" in headers.get("accept", "")
    record = await services.tasks.submit_task(body, caller, headers.get("idempotency-key") or None)
    if body.stream:
        return build_event_stream(services, record, None, start_time)
    wait_s = _parse_preferred_wait(",".join(headers.getlist("prefer")))
    if wait_s:
        record = await services.watcher.wait_for_result(record, wait_s)
    response = await _build_task_response(services.task_store, record)
    response.headers["Location"] = f"/tasks/{record.id}"
    if not record.is_finished or not wait_s:
        response.status_code = 202
    if not wait_s:
        response.headers["Preference-Applied"] = "respond-async"
    return response


@router.get("/tasks")
async def list_tasks(
    caller: CallerDependency,
    services: ServicesDependency,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
    before: AwareDatetime | None = None,
) -> TaskPage:
    """List your tasks, or all tasks for an admin, newest first and without their steps."""
    tasks = await services.tasks.list_tasks(caller, before, limit)
    return TaskPage(items=tasks, next=tasks[-1].created_at if len(tasks) == limit else None)


@router.get("/tasks/{id}", response_model=Task)
async def read_task(id: str, caller: CallerDependency, services: ServicesDependency) -> Response:
    record = await services.tasks.get_task(id, caller)
    return await _build_task_response(services.task_store, record)


@router.get(
    "/tasks/{id}/events",
    response_class=Response,
    responses={
        200: {"content": EVENT_STREAM_CONTENT},
        204: {"description": "`Last-Event-ID` is the id of the `done` event."},
    },
)
async def follow_task(
    id: str,
    caller: CallerDependency,
    services: ServicesDependency,
    last_event_id: Annotated[int | None, Header(ge=0)] = None,
) -> Response:
    """Stream `task`, then `status` events and each step, named by its `type`, then `done`."""
    start_time = time.monotonic()
    record = await services.tasks.get_task(id, caller)
    after = last_event_id and min(last_event_id, record.journal_length)
    if record.is_finished and after == record.journal_length:
        return Response(status_code=204)
    await services.tasks.watch_steps(record)
    return build_event_stream(services, record, after, start_time)


@router.post("/tasks/{id}/cancel", response_model=Task)
async def cancel_task(id: str, caller: CallerDependency, services: ServicesDependency) -> Response:
    """Cancel a task and keep its steps. A finished task is not changed."""
    await services.tasks.cancel_task(await services.tasks.get_task(id, caller))
    return await read_task(id, caller, services)


@router.post("/tasks/{id}/approval", response_model=Task)
async def decide_write(
    id: str, body: ApprovalDecision, caller: CallerDependency, services: ServicesDependency
) -> Response:
    """Approve or refuse the task's pending write. In both cases the task resumes."""
    decision = DecisionEvent(path=body.path, approved=body.approved, reason=body.reason)
    await services.tasks.decide_write(id, decision, caller)
    return await read_task(id, caller, services)


@router.delete("/tasks/{id}", status_code=204)
async def delete_task(id: str, caller: CallerDependency, services: ServicesDependency) -> None:
    """Cancel a task if it is unfinished, and delete it."""
    await services.tasks.delete_task(await services.tasks.get_task(id, caller))


async def _build_task_response(store: TaskStore, record: TaskRecord) -> Response:
    """Return the task as JSON. A large one is streamed, so that a slow client holds one page."""
    chunks = store.iter_task_json(record)
    try:
        first_chunk, is_last = await anext(chunks)
    except TaskDeletedError:
        raise ApiError(404, "the task was deleted") from None
    if is_last:
        return Response(first_chunk, media_type="application/json")

    async def iter_body() -> AsyncIterator[bytes]:
        yield first_chunk
        async for chunk, _ in chunks:
            yield chunk

    return StreamingResponse(iter_body(), media_type="application/json")


def _parse_preferred_wait(prefer_header: str) -> float:
    """Return the seconds to wait for a result, according to RFC 7240."""
    if match := re.search(r'\bwait\s*=\s*"?([0-9]{1,9})\b', prefer_header, re.IGNORECASE):
        return int(match[1])
    return 0 if "respond-async" in prefer_header.lower() else math.inf
