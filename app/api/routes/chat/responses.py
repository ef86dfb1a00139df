"""Converts a task to a chat completion, or to a stream of completion chunks."""

from collections.abc import AsyncIterator
from http import HTTPStatus

from fastapi import Response
from fastapi.sse import KEEPALIVE_COMMENT
from pydantic_core import to_json
from redis.exceptions import RedisError

from app.api.errors import PROBLEM_MEDIA_TYPE, build_openai_error, build_problem, to_http_error
from app.core.task import TaskSummary
from app.core.tool import JsonObject
from app.services.errors import ServiceError
from app.services.progress import format_result, iter_progress_lines
from app.services.task_watcher import TaskWatcher
from app.storage.task_record import TaskRecord

TASK_FIELDS = {"id", "status", "error_code", "truncated"}


def build_response(task: TaskSummary) -> Response:
    """Return the finished task as a completion, or as an error if it failed."""
    if task.status == "failed":
        body = _serialize_failure(task)
        return Response(body, HTTPStatus.BAD_GATEWAY, media_type=PROBLEM_MEDIA_TYPE)
    message = {"role": "assistant", "content": format_result(task)}
    choice = {"index": 0, "message": message, "finish_reason": _get_finish_reason(task)}
    body = _serialize_object("chat.completion", task, choices=[choice], usage=_build_usage(task))
    return Response(body, media_type="application/json")


async def iter_chunks(
    watcher: TaskWatcher, record: TaskRecord, include_usage: bool
) -> AsyncIterator[bytes]:
    """Yield steps as `reasoning_content`, which chat clients show as thinking, then the result."""
    task = record.summary
    yield _format_delta(task, {"role": "assistant", "content": ""})
    try:
        async for lines in iter_progress_lines(watcher, record.id):
            delta = {"reasoning_content": "".join(f"{line}\n\n" for line in lines)}
            yield _format_delta(task, delta) if lines else KEEPALIVE_COMMENT
        task = await watcher.wait_until_finished(record)
    except (ServiceError, RedisError) as error:
        http_error = to_http_error(error)
        yield _format_event(to_json(build_openai_error(http_error.status_code, http_error.detail)))
        return
    if task.status == "failed":
        yield _format_event(_serialize_failure(task))
        return
    yield _format_delta(task, {"content": format_result(task)})
    yield _format_delta(task, {}, _get_finish_reason(task))
    if include_usage:
        yield _format_chunk(task, choices=[], usage=_build_usage(task))
    yield _format_event(b"[DONE]")


def _format_delta(task: TaskSummary, delta: JsonObject, finish_reason: str | None = None) -> bytes:
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return _format_chunk(task, choices=[choice])


def _format_chunk(task: TaskSummary, **fields: object) -> bytes:
    return _format_event(_serialize_object("chat.completion.chunk", task, **fields))


def _format_event(data: bytes) -> bytes:
    return b"data: %b\n\n" % data


def _serialize_object(object_type: str, task: TaskSummary, **fields: object) -> bytes:
    return to_json(
        {
            "id": f"chatcmpl-{task.id}",
            "object": object_type,
            "created": int(task.created_at.timestamp()),
            "model": task.solver,
            **fields,
            "toolsolve": task.model_dump(include=TASK_FIELDS),
        }
    )


def _serialize_failure(task: TaskSummary) -> bytes:
    status, detail = HTTPStatus.BAD_GATEWAY, task.error or "the task failed"
    return to_json(
        build_problem(status, detail)
        | build_openai_error(status, detail, task.error_code)
        | {"toolsolve": task.model_dump(include=TASK_FIELDS)}
    )


def _get_finish_reason(task: TaskSummary) -> str:
    return "length" if task.status == "exhausted" else "stop"


def _build_usage(task: TaskSummary) -> JsonObject:
    usage = task.usage
    return {
        "prompt_tokens": usage.prompt_tokens,
        "completion_tokens": usage.completion_tokens,
        "total_tokens": usage.prompt_tokens + usage.completion_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
    }
