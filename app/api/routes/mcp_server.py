"""The MCP server. It is stateless, so any gateway can handle any request."""

from collections.abc import Awaitable, Callable
from importlib.metadata import version
from itertools import count
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from pydantic import BaseModel, Field, ValidationError
from redis.exceptions import RedisError
from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from app.api.dependencies import get_caller, get_services
from app.api.errors import to_http_error
from app.core.solvers import SolverName
from app.core.task import RequestModel, SolveRequest, TaskSummary
from app.core.tool import JsonObject
from app.services.errors import ServiceError
from app.services.progress import format_result, iter_progress_lines
from app.services.sources import ToolList
from app.services.task_watcher import TaskWatcher

type Context = ServerRequestContext[Any, Request]


class SolveArguments(RequestModel):
    query: str = Field(description="The whole question, in plain words.")
    context: str = Field("", description="Background that the question depends on.")
    solver: SolverName = "auto"
    tools: list[str] | None = Field(None, description="Sources or tools to use. Default: all.")


class SearchArguments(RequestModel):
    query: str = Field(max_length=32_000, description="What a tool should do.")
    limit: int = Field(10, ge=1, le=100)


async def solve(context: Context, arguments: JsonObject) -> types.CallToolResult:
    assert context.request
    services, caller = await get_services(context.request), await get_caller(context.request)
    stream = "progress_token" in (context.meta or {})
    request = SolveRequest(**SolveArguments.model_validate(arguments).model_dump(), stream=stream)
    idempotency_key = context.request.headers.get("idempotency-key") or None
    # MCP defines a disconnect as a cancellation, and only a request with a key can be retried.
    allow_retry = idempotency_key is not None and not stream
    # A disconnect must not come between storing the task and tracking its connection.
    with anyio.CancelScope(shield=True):
        record = await services.tasks.submit_task(request, caller, idempotency_key)
    async with services.connections.track_connection(record, allow_retry=allow_retry):
        if stream:
            await _report_progress(context, services.watcher, record.id)
        task = await services.watcher.wait_until_finished(record)
    return _build_result(format_result(task), task, is_error=task.status != "answered")


async def _report_progress(context: Context, watcher: TaskWatcher, task_id: str) -> None:
    counter = count(1)
    async for lines in iter_progress_lines(watcher, task_id):
        # Clients reset their timeout at each report, so an idle task sends one too.
        for line in lines or ["Still working"]:
            await context.session.report_progress(next(counter), message=line)


async def search_tools(context: Context, arguments: JsonObject) -> types.CallToolResult:
    assert context.request
    services = await get_services(context.request)
    search = SearchArguments.model_validate(arguments)
    matches = await services.sources.list_tools(search.query, limit=search.limit)
    return _build_result(matches.model_dump_json(), matches)


def _build_tool(
    name: str, description: str, input_type: type[BaseModel], output_type: type[BaseModel]
) -> types.Tool:
    return types.Tool(
        name=name,
        description=description,
        input_schema=input_type.model_json_schema(),
        output_schema=output_type.model_json_schema(),
        annotations=types.ToolAnnotations(read_only_hint=True),
    )


TOOLS = [
    _build_tool(
        "solve",
        "Answer a question by finding and calling APIs, documents and a calculator. "
        "It retries, backtracks, and says why if it cannot answer. It changes no data.",
        SolveArguments,
        TaskSummary,
    ),
    _build_tool(
        "search_tools",
        "Search the catalogue of API operations behind `solve`, best match first.",
        SearchArguments,
        ToolList,
    ),
]
HANDLERS: dict[str, Callable[[Context, JsonObject], Awaitable[types.CallToolResult]]] = {
    "solve": solve,
    "search_tools": search_tools,
}


async def _list_tools(*_: object) -> types.ListToolsResult:
    return types.ListToolsResult(tools=TOOLS)


async def _call_tool(context: Context, call: types.CallToolRequestParams) -> types.CallToolResult:
    if call.name not in HANDLERS:
        message = f"unknown tool {call.name[:100]!r}; the tools are {' and '.join(HANDLERS)}"
        raise MCPError(types.INVALID_PARAMS, message)
    try:
        return await HANDLERS[call.name](context, call.arguments or {})
    except ValidationError as error:
        first_error = error.errors()[0]
        message = f"{str(first_error['loc'][0])[:100]}: {first_error['msg']}"
    except (ServiceError, RedisError) as error:
        message = to_http_error(error).detail
    return _build_result(message, is_error=True)


def _build_result(
    text: str, data: BaseModel | None = None, is_error: bool = False
) -> types.CallToolResult:
    return types.CallToolResult(
        content=[types.TextContent(text=text)],
        structured_content=data.model_dump(mode="json") if data else None,
        is_error=is_error,
    )


SERVER = Server(
    "toolsolve", version=version("toolsolve"), on_list_tools=_list_tools, on_call_tool=_call_tool
)


async def handle_request(scope: Scope, receive: Receive, send: Send) -> None:
    # `AuthMiddleware` has checked the key, or else Host and Origin, so the SDK's check stays off.
    manager = StreamableHTTPSessionManager(SERVER, stateless=True)
    async with manager.run():
        await manager.handle_request(scope, receive, send)
