"""Runs a gateway and a worker in one process, with an embedded Redis and model if needed."""

import json
import shlex
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import structlog
from fastapi import FastAPI
from pydantic import SecretStr
from redis.exceptions import RedisError

from app.api.app import create_app
from app.catalog.spec import SourceSpec
from app.core.background import run_in_background
from app.core.settings import Settings
from app.services.container import Services
from app.storage.health import read_health
from toolsolve.errors import UnreachableError
from toolsolve.server import gateway, network
from toolsolve.server.demo.api import api as demo_api
from toolsolve.server.embedded.model import run_embedded_model
from toolsolve.server.embedded.redis import run_embedded_redis
from toolsolve.server.polling import wait_until
from toolsolve.server.process import Lifecycle
from toolsolve.server.redis_check import check_redis
from workers.exceptions import TaskFailedError
from workers.model.client import ModelOverloadedError
from workers.model.service import ModelService
from workers.worker import run_worker

log = structlog.get_logger()

EMBEDDED_WORKER_CONCURRENCY = 4
"""The embedded model serves one request at a time, and queued tasks do not use their timeout."""
DEMO_QUESTION = "Which currency is used in the northernmost city?"
MATH_QUESTION = "A crate holds 12 boxes of 18 eggs. How many eggs is that?"


async def run_all_in_one(
    settings: Settings, lifecycle: Lifecycle, host: str, port: int, demo: bool
) -> None:
    async with AsyncExitStack() as stack:
        listener = stack.enter_context(gateway.create_gateway_listener(settings, host, port))
        url = network.get_local_url(listener)
        if settings.model_url:
            await _check_model_server(settings)
        if settings.redis_url:
            await check_redis(settings.redis_url)
        else:
            settings.redis_url = await stack.enter_async_context(
                run_embedded_redis(settings.data_dir)
            )

        # The gateway starts first, so that it answers health probes during a model download.
        app = create_app(settings, lifecycle.stop_event)
        await stack.enter_async_context(gateway.serve_app(app, listener, settings.drain_s))
        if demo:
            await stack.enter_async_context(_register_demo_source(app, url))
        if settings.model_url is None:
            log.info("starting the embedded model", model=settings.embedded_model)
            settings.model_url, api_key = await stack.enter_async_context(
                run_embedded_model(settings)
            )
            settings.model, settings.model_api_key = None, SecretStr(api_key)
            if "worker_concurrency" not in settings.model_fields_set:
                settings.worker_concurrency = EMBEDDED_WORKER_CONCURRENCY

        question = DEMO_QUESTION if demo else MATH_QUESTION
        banner = _format_banner(url, question, needs_key=bool(settings.api_keys))
        await stack.enter_async_context(run_in_background(_print_when_ready(app, banner)))
        lifecycle.mark_started()
        await run_worker(settings, lifecycle.stop_event)


async def _check_model_server(settings: Settings) -> None:
    try:
        async with ModelService(settings) as model_service:
            await model_service.check_connection()
    except ModelOverloadedError:
        pass  # The model is still loading, and the worker will wait for it.
    except TaskFailedError as error:
        raise UnreachableError(str(error)) from None


@asynccontextmanager
async def _register_demo_source(app: FastAPI, url: str) -> AsyncIterator[None]:
    """Register the demo API as a source until the block exits.

    It shares the gateway's port, so that its URL stays valid for tasks that resume after a restart.
    """
    app.mount("/demo", demo_api)
    services: Services = app.state.services
    spec = SourceSpec(document=demo_api.openapi(), base_url=f"{url}/demo")
    await services.catalog.put_source("demo", spec)
    try:
        yield
    finally:
        with suppress(RedisError):
            await services.catalog.remove_source("demo")


async def _print_when_ready(app: FastAPI, banner: str) -> None:
    services: Services = app.state.services

    async def is_ready() -> bool:
        with suppress(RedisError):
            return (await read_health(services.redis_client)).unready_reason is None
        return False

    await wait_until(is_ready)
    print(banner, flush=True)


def _format_banner(url: str, question: str, *, needs_key: bool) -> str:
    auth = ' -H "Authorization: Bearer $TOOLSOLVE_API_KEY"' if needs_key else ""
    body = shlex.quote(json.dumps({"query": question}))
    url_variable = "" if url == "http://127.0.0.1:8000" else f"TOOLSOLVE_URL={shlex.quote(url)} "
    return (
        f"\ntoolsolve is ready at {url}  (Ctrl-C stops it)\n\n"
        f"  curl {shlex.quote(url)}/solve{auth} -H 'Content-Type: application/json' -d {body}\n"
        f"  {url_variable}toolsolve ask {shlex.quote(question)}\n"
    )
