"""An asynchronous client of the running service, for many concurrent tasks."""

import asyncio
import json
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from hashlib import sha256

import httpx2

from app.core.task import Task
from app.core.tool import HttpEndpoint, JsonObject, Parameter, Tool
from toolsolve.client import build_client_options, convert_connection_errors, raise_for_error
from toolsolve.errors import CommandError

PAGE_SIZE = 1000


class InvalidRequestError(CommandError):
    """The service rejected the request with status 413 or 422, so a retry cannot succeed."""


class ServiceClient:
    def __init__(self, client: httpx2.AsyncClient) -> None:
        self._client = client

    async def get_model_info(self) -> JsonObject:
        """Return the service's model, dialect, template hash and tool backend."""
        readiness = await self._fetch_json("/readyz")
        return {name: value for name, value in readiness.items() if name != "status"}

    async def list_tools(self, source_names: Sequence[str] | None = None) -> list[Tool]:
        """Return the tools of `source_names`, or of all sources. They cannot be called."""
        sources = {item["name"]: item for item in (await self._fetch_json("/sources"))["items"]}
        tools = []
        for name in source_names or sources:
            # An unknown name is requested once, so that the service reports the error.
            for offset in range(0, sources.get(name, {}).get("tool_count", 1), PAGE_SIZE):
                page = await self._fetch_json("/tools", source=name, limit=PAGE_SIZE, offset=offset)
                tools += [_build_tool(view, sources[name]) for view in page["items"]]
        return tools

    async def solve(self, job_id: str, request: JsonObject) -> Task:
        """Run `request` to completion. Raises `InvalidRequestError` if the service rejects it.

        `job_id` and `request` form the idempotency key, so a resumed run repeats no task.
        """
        body = json.dumps(request).encode()
        headers = {
            "Content-Type": "application/json",
            "Idempotency-Key": sha256(ascii(job_id).encode() + body).hexdigest(),
        }
        while True:
            response = await self._client.post("/solve", content=body, headers=headers)
            # A gateway that is shutting down returns 202.
            if response.status_code not in (202, 429):
                break
            retry_after = response.headers.get("Retry-After", "")
            await asyncio.sleep(int(retry_after) if retry_after.isdecimal() else 1)
        try:
            raise_for_error(response)
        except CommandError as error:
            if response.status_code in (413, 422):
                raise InvalidRequestError(str(error)) from None
            raise
        return Task.model_validate_json(response.content)

    async def _fetch_json(self, path: str, **parameters: str | int) -> JsonObject:
        response = await self._client.get(path, params=parameters)
        raise_for_error(response)
        body: JsonObject = response.json()
        return body


def _build_tool(view: JsonObject, source: JsonObject) -> Tool:
    """Convert an item of `GET /tools`, which omits the endpoint.

    The stub endpoint holds only the fields that change how a prompt shows the tool.
    """
    toolbench_id = (view["category"], view["api"], view["operation"])
    endpoint = HttpEndpoint(
        method="GET",
        url="",
        parameters={
            name: Parameter(wire_name=wire_name, location="query")
            for name, wire_name in view.pop("wire_names").items()
        },
        response_headers=view.pop("response_headers"),
        toolbench=toolbench_id if source["kind"] == "toolbench" else None,
    )
    return Tool(**view, revision=source["revision"], endpoint=endpoint)


@asynccontextmanager
async def open_service_client() -> AsyncIterator[ServiceClient]:
    limits = httpx2.Limits(max_connections=None)
    with convert_connection_errors(", then repeat the command to resume"):
        async with httpx2.AsyncClient(**build_client_options(), limits=limits) as client:
            yield ServiceClient(client)
