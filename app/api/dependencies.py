"""The FastAPI dependencies that give a route its services and its authenticated caller.

They are async because FastAPI would run a synchronous dependency in a thread.
"""

from typing import Annotated

from fastapi import Depends, Request

from app.api.errors import ApiError
from app.core.callers import Caller
from app.services.container import Services


async def get_services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


async def get_caller(request: Request) -> Caller:
    """Return the caller that `AuthMiddleware` authenticated."""
    caller: Caller = request.scope["caller"]
    return caller


async def require_admin(request: Request) -> Caller:
    caller = await get_caller(request)
    if not caller.is_admin:
        raise ApiError(403, "this route requires an admin key (admin:KEY in TOOLSOLVE_API_KEYS)")
    return caller


type ServicesDependency = Annotated[Services, Depends(get_services)]
type CallerDependency = Annotated[Caller, Depends(get_caller)]
type AdminDependency = Annotated[Caller, Depends(require_admin)]
