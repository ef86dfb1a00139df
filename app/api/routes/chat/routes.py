"""The routes under /v1."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Request, Response
from fastapi.sse import EventSourceResponse
from pydantic import BaseModel

from app.api.dependencies import CallerDependency, ServicesDependency
from app.api.disconnects import abort_on_disconnect
from app.api.errors import OPENAI_PATH_PREFIX
from app.api.routes.chat import retries
from app.api.routes.chat.requests import MODELS, ChatRequest, build_solve_request, validate_model
from app.api.routes.chat.responses import build_response, iter_chunks
from app.api.sse import SSE_HEADERS

router = APIRouter(prefix=OPENAI_PATH_PREFIX, tags=["chat"])

CLIENT_CLOSED_REQUEST = 499


async def open_exit_stack() -> AsyncIterator[AsyncExitStack]:
    """Yield a stack that exits once the response has been sent or the client has disconnected."""
    async with AsyncExitStack() as stack:
        yield stack


class Model(BaseModel):
    id: str
    object: Literal["model"] = "model"
    created: int = 0
    owned_by: str = "toolsolve"


class ModelList(BaseModel):
    object: Literal["list"] = "list"
    data: list[Model]


@router.get("/models")
async def list_models(_: CallerDependency) -> ModelList:
    """List the solvers, `auto` first."""
    return ModelList(data=[Model(id=name) for name in MODELS])


@router.get("/models/{name}")
async def read_model(name: str, _: CallerDependency) -> Model:
    return Model(id=validate_model(name))


@router.post(
    "/chat/completions",
    response_description="A `chat.completion`, or with `stream`, its chunks.",
    responses={
        200: {"content": {"text/event-stream": {}}},
        502: {"description": "The task failed. `error.code` is its `error_code`."},
    },
)
async def complete_chat(
    body: ChatRequest,
    request: Request,
    caller: CallerDependency,
    services: ServicesDependency,
    exit_stack: Annotated[AsyncExitStack, Depends(open_exit_stack)],
) -> Response:
    """Answer the last user message. If there is no answer, the content gives the reason."""
    record = await retries.submit_task(services, request, caller, build_solve_request(body))
    await exit_stack.enter_async_context(
        services.connections.track_connection(record, allow_retry=not body.stream)
    )
    response = Response(status_code=CLIENT_CLOSED_REQUEST)
    if body.stream:
        include_usage = bool(body.stream_options and body.stream_options.include_usage)
        chunks = iter_chunks(services.watcher, record, include_usage)
        response = EventSourceResponse(chunks, headers=SSE_HEADERS)
    else:
        async with abort_on_disconnect(request):
            response = build_response(await services.watcher.wait_until_finished(record))
    await retries.clear_attempt(services, request, caller)
    response.headers["Location"] = f"/tasks/{record.id}"
    return response
