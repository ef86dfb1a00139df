"""Runs a worker in its own process."""

import prometheus_client
import structlog

from app.core.settings import Settings
from toolsolve.errors import CommandError
from toolsolve.server import network
from toolsolve.server.process import Lifecycle
from toolsolve.server.redis_check import wait_for_redis
from workers.worker import run_worker

log = structlog.get_logger()


async def run_standalone_worker(
    settings: Settings, lifecycle: Lifecycle, metrics_host: str, metrics_port: int | None
) -> None:
    if settings.model_url is None:
        raise CommandError(
            "set TOOLSOLVE_MODEL_URL, or use `toolsolve serve`, which embeds a model"
        )
    if metrics_port is not None:
        metrics_port = _start_metrics_server(metrics_host, metrics_port)
    await wait_for_redis(settings.redis_url)
    log.info("worker started", metrics_port=metrics_port)
    lifecycle.mark_started()
    await run_worker(settings, lifecycle.stop_event)


def _start_metrics_server(host: str, port: int) -> int:
    """Serve `/metrics` in a background thread, and return the bound port."""
    try:
        server, _ = prometheus_client.start_http_server(port, host)
    except OSError as error:
        raise network.build_listen_error(host, port, error, "--metrics-") from None
    return server.server_port
