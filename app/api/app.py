"""Creates the gateway's FastAPI application."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI

from app.api.auth import AuthMiddleware
from app.api.errors import PROBLEM_MEDIA_TYPE, ProblemDocument, register_error_handlers
from app.api.openapi import extend_openapi_document
from app.api.routes import chat, console, failures, health, mcp, sources, tasks
from app.core.settings import Settings
from app.services.container import open_services

PROBLEM_RESPONSE = {
    "description": "A problem document, whose `detail` names the cause.",
    "content": {PROBLEM_MEDIA_TYPE: {"schema": ProblemDocument.model_json_schema()}},
}


def create_app(settings: Settings, stop_event: asyncio.Event) -> FastAPI:
    """Create the app. Setting `stop_event` ends open streams, which would delay a shutdown."""

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with open_services(settings, stop_event) as app.state.services:
            yield

    app = FastAPI(
        title="toolsolve",
        summary="Answers questions by calling real, unreliable APIs.",
        version=version("toolsolve"),
        lifespan=lifespan,
        redoc_url=None,
        responses={"4XX": PROBLEM_RESPONSE, 503: PROBLEM_RESPONSE},
    )
    # Routes are matched in order, so the most frequently used come first.
    for module in (tasks, chat, mcp, sources, failures, health, console):
        app.include_router(module.router)
    register_error_handlers(app)
    app.add_middleware(AuthMiddleware, settings=settings)
    extend_openapi_document(app)
    return app
