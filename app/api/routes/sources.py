"""The routes for sources and their tools."""

from typing import Annotated

from fastapi import APIRouter, Path, Query
from pydantic import BaseModel

from app.api.dependencies import AdminDependency, CallerDependency, ServicesDependency
from app.catalog.spec import SOURCE_NAME, Source, SourceSpec
from app.services.sources import Finding, ToolList

router = APIRouter(tags=["sources"])

type SourceName = Annotated[str, Path(pattern=SOURCE_NAME)]


class SourceList(BaseModel):
    items: list[Source]


class FindingList(BaseModel):
    items: list[Finding]


@router.get("/sources")
async def list_sources(services: ServicesDependency, caller: CallerDependency) -> SourceList:
    return SourceList(items=await services.sources.list_sources(caller))


@router.put("/sources/{name}")
async def put_source(
    name: SourceName, spec: SourceSpec, services: ServicesDependency, _: AdminDependency
) -> Source:
    """Add a source, or replace it atomically. Running tasks keep the tools they started with."""
    return await services.sources.put_source(name, spec)


@router.delete("/sources/{name}", status_code=204)
async def delete_source(name: SourceName, services: ServicesDependency, _: AdminDependency) -> None:
    await services.sources.delete_source(name)


@router.get("/sources/{name}/check")
async def check_source(
    name: SourceName, services: ServicesDependency, _: CallerDependency
) -> FindingList:
    """List what could stop a model from selecting or calling the tools. No tool is called."""
    return FindingList(items=await services.sources.check_source(name))


@router.get("/tools")
async def list_tools(
    services: ServicesDependency,
    _: CallerDependency,
    q: Annotated[str, Query(max_length=32_000)] = "",
    source: str | None = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    offset: Annotated[int, Query(ge=0, le=10**9, description="Only without `q`.")] = 0,
) -> ToolList:
    """List the tools that match `q`, best first, or without `q`, all tools in catalog order."""
    return await services.sources.list_tools(q, source=source, limit=limit, offset=offset)
