"""Manages sources and lists their tools, with secrets redacted."""

import asyncio
from itertools import chain, islice
from typing import Any

from pydantic import BaseModel, Field

from app.catalog.catalog import Catalog
from app.catalog.check import find_description_problems
from app.catalog.disclosure import redact_source, redact_tool
from app.catalog.errors import SourceError
from app.catalog.snapshot import CatalogSnapshot
from app.catalog.spec import Skipped, Source, SourceSpec
from app.core.callers import Caller
from app.core.pagination import Pagination
from app.core.redaction import redact
from app.core.tool import HttpEndpoint, JsonObject, Tool
from app.services.errors import InvalidRequestError, NotFoundError


class ToolView(BaseModel):
    name: str
    source: str
    description: str
    parameters: JsonObject
    response: Any = Field(description="The shape of a response, if the source declares one.")
    writes: bool
    operation: str
    api: str
    api_description: str
    category: str
    pagination: Pagination | None = Field(None, description="The paging that the source declares.")
    wire_names: dict[str, str] = Field({}, description="Arguments that are sent by another name.")
    response_headers: list[str] = Field([], description="The headers that the source declares.")


class ToolList(BaseModel):
    items: list[ToolView]


class Finding(BaseModel):
    tool: str
    fault: str


class SourceNotFoundError(NotFoundError):
    def __init__(self, name: str) -> None:
        super().__init__(f"no source is named {name!r}")


class SourceService:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    async def list_sources(self, caller: Caller) -> list[Source]:
        sources = (await self._catalog.get_snapshot()).sources.values()
        return [redact_source(source, is_admin=caller.is_admin) for source in sources]

    async def put_source(self, name: str, spec: SourceSpec) -> Source:
        """Add or replace a source, and return it as an admin sees it."""
        try:
            return redact_source(await self._catalog.put_source(name, spec), is_admin=True)
        except SourceError as error:
            raise InvalidRequestError(str(error)) from None

    async def delete_source(self, name: str) -> None:
        if not await self._catalog.remove_source(name):
            raise SourceNotFoundError(name)

    async def check_source(self, name: str) -> list[Finding]:
        """List the source's skipped operations and the problems in its tools' descriptions."""
        snapshot = await self._get_snapshot(required_source=name)
        skipped = redact_source(snapshot.sources[name], is_admin=False).skipped
        return await asyncio.to_thread(_list_findings, skipped, snapshot.tools_by_source[name])

    async def get_revisions(self, source: str | None) -> dict[str, str]:
        """Map `source`, or every source's name if it is None, to its current revision."""
        sources = (await self._get_snapshot(required_source=source)).sources
        return {name: sources[name].revision for name in ([source] if source else sources)}

    async def list_tools(
        self, query: str, *, limit: int, source: str | None = None, offset: int = 0
    ) -> ToolList:
        """Search for tools, best match first, or list them in catalog order if `query` is blank."""
        snapshot = await self._get_snapshot(required_source=source)
        sources = [source] if source else None
        if query.strip():
            if offset:
                raise InvalidRequestError(
                    f"offset: must be 0 in a search, not {offset}; increase limit instead"
                )
            tools = await self._catalog.search_tools(
                query, sources=sources, writes=True, limit=limit
            )
        else:
            names = snapshot.list_source_names(sources)
            all_tools = chain.from_iterable(snapshot.tools_by_source[name] for name in names)
            tools = list(islice(all_tools, offset, offset + limit))
        return ToolList(items=[await self._build_tool_view(tool) for tool in tools])

    async def _build_tool_view(self, tool: Tool) -> ToolView:
        # A tool that an earlier version stored was not redacted when it was read.
        if credential := await self._catalog.get_credential(tool):
            tool = redact_tool(tool, credential.secrets)
        view = ToolView.model_validate(tool, from_attributes=True)
        if isinstance(tool.endpoint, HttpEndpoint):
            wire_names = {name: p.wire_name for name, p in tool.endpoint.parameters.items()}
            view.wire_names = {name: wire for name, wire in wire_names.items() if wire != name}
            view.response_headers = list(tool.endpoint.response_headers)
            if credential:
                view.wire_names = redact(view.wire_names, credential.secrets)
                view.response_headers = redact(view.response_headers, credential.secrets)
        return view

    async def _get_snapshot(self, required_source: str | None) -> CatalogSnapshot:
        snapshot = await self._catalog.get_snapshot()
        if required_source and required_source not in snapshot.sources:
            raise SourceNotFoundError(required_source)
        return snapshot


def _list_findings(skipped: list[Skipped], tools: list[Tool]) -> list[Finding]:
    findings = [Finding(tool=item.operation, fault=f"skipped: {item.reason}") for item in skipped]
    return findings + [
        Finding(tool=tool.name, fault=problem)
        for tool in tools
        for problem in find_description_problems(tool)
    ]
