"""The routes for the API failures that workers have recorded."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel

from app.api.dependencies import AdminDependency, CallerDependency, ServicesDependency
from app.core.failure import Failure

router = APIRouter(tags=["failures"])

type SourceFilter = Annotated[
    str | None, Query(max_length=200, description="Default: every source.")
]


class FailureList(BaseModel):
    items: list[Failure]


@router.get("/failures")
async def list_failures(
    services: ServicesDependency, _: CallerDependency, source: SourceFilter = None
) -> FailureList:
    """List the APIs and tools that are blocked, each with its reason and expiry."""
    return FailureList(items=await services.failures.list_failures(source))


@router.delete("/failures", status_code=204)
async def clear_failures(
    services: ServicesDependency, _: AdminDependency, source: SourceFilter = None
) -> None:
    """Delete failures and cached responses, for example after subscribing to an API."""
    await services.failures.clear_failures(source)
