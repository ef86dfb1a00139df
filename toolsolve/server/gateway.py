"""Runs the gateway on uvicorn."""

import asyncio
import logging
import math
import socket
from collections.abc import AsyncIterator, Generator
from contextlib import asynccontextmanager, contextmanager

import structlog
import uvicorn
from fastapi import FastAPI

from app.api.app import create_app
from app.core.settings import Settings
from toolsolve.errors import CommandError
from toolsolve.server import network
from toolsolve.server.process import Lifecycle
from toolsolve.server.redis_check import wait_for_redis

log = structlog.get_logger()

# Longer than the idle timeout of common load balancers, so that they close a connection first.
KEEP_ALIVE_TIMEOUT_S = 75


async def run_standalone_gateway(
    settings: Settings, lifecycle: Lifecycle, host: str, port: int
) -> None:
    with create_gateway_listener(settings, host, port) as listener:
        await wait_for_redis(settings.redis_url)
        app = create_app(settings, lifecycle.stop_event)
        async with serve_app(app, listener, settings.drain_s):
            log.info("gateway started", url=network.get_local_url(listener))
            lifecycle.mark_started()
            await lifecycle.stop_event.wait()


def create_gateway_listener(settings: Settings, host: str, port: int) -> socket.socket:
    """Bind the gateway's socket. Raises `CommandError` for a public one without API keys."""
    listener = network.create_listener(host, port)
    if settings.api_keys or network.is_loopback(listener):
        return listener
    listener.close()
    raise CommandError(
        f"--host {host} would expose the service without authentication; "
        "set TOOLSOLVE_API_KEYS (`toolsolve keys` generates keys), or listen on 127.0.0.1"
    )


@asynccontextmanager
async def serve_app(app: FastAPI, listener: socket.socket, drain_s: float) -> AsyncIterator[None]:
    """Serve `app` until the block exits, then give open requests `drain_s` seconds to finish."""
    config = uvicorn.Config(
        app,
        http="httptools",
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        backlog=network.BACKLOG,
        timeout_keep_alive=KEEP_ALIVE_TIMEOUT_S,
        timeout_graceful_shutdown=math.ceil(drain_s) + 1,
    )
    server = _ServerWithoutSignals(config)
    # The lifespan runs here, because uvicorn would turn a startup error into a traceback.
    async with app.router.lifespan_context(app):
        server_task = asyncio.create_task(server.serve([listener]))
        try:
            yield
            server.should_exit = True
            await server_task
        except BaseException:
            # On an immediate shutdown, uvicorn would log a traceback for each aborted request.
            logging.getLogger("uvicorn.error").disabled = True
            server_task.cancel()
            raise


class _ServerWithoutSignals(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Generator[None]:
        yield  # `Lifecycle` handles signals.
