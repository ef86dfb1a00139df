"""Synchronization of the stored sources with the config file."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

import structlog

from app.catalog.config import read_config
from app.catalog.errors import SourceError, SourceUnreachableError
from app.catalog.loading import add_source
from app.catalog.spec import StdioSpec
from app.catalog.store import SourceStore
from app.core.background import run_in_background
from app.core.stdio_server import StdioServer
from app.storage.client import REDIS_CONNECTION_ERRORS

log = structlog.get_logger()

INITIAL_RETRY_DELAY_S = 0.5
MAX_RETRY_DELAY_S = 30

type Job = Callable[[], Awaitable[None]]


@asynccontextmanager
async def sync_declared_sources(
    config: Path, store: SourceStore, data_dir: Path
) -> AsyncIterator[dict[str, StdioServer]]:
    """Store the sources declared in `config`, and yield the stdio servers by source name.

    An invalid declaration raises `SourceError`. An unreachable server is retried in the background.
    """
    specs = await asyncio.to_thread(read_config, config)
    servers = {name: spec.server for name, spec in specs.items() if isinstance(spec, StdioSpec)}

    async def add_declared_source(name: str) -> None:
        try:
            source = await add_source(store, name, specs[name], data_dir, declared=True)
        except SourceError as error:
            raise type(error)(f"{config}: {name}: {error}") from None
        if source.skipped:
            message = "a declared source skips input; `toolsolve tools check` lists it"
            log.warning(message, source=name, count=len(source.skipped))
        for credential in source.missing_credentials:
            log.warning("a declared source lacks a credential", source=name, credential=credential)
        del specs[name]

    declared_names = set(specs)

    async def remove_undeclared_sources() -> None:
        for source in await store.list_sources():
            if source.declared and source.name not in declared_names:
                await store.remove_source(source.name)

    jobs: list[Job] = [
        remove_undeclared_sources,
        *(partial(add_declared_source, name) for name in specs),
    ]
    pending_jobs = [job for job in jobs if not await _try_job(job)]
    async with run_in_background(*map(_retry_job, pending_jobs)):
        yield servers


async def _try_job(job: Job, transient_error: type[SourceError] = SourceUnreachableError) -> bool:
    """Run `job`, and return False if it raises `transient_error` or Redis is unreachable."""
    try:
        await job()
    except (transient_error, *REDIS_CONNECTION_ERRORS) as error:
        log.warning("a declared source is not loaded yet", reason=str(error))
        return False
    return True


async def _retry_job(job: Job) -> None:
    delay_s = INITIAL_RETRY_DELAY_S
    while True:
        await asyncio.sleep(delay_s)
        # A server that is starting may return a placeholder page, so retry any `SourceError`.
        if await _try_job(job, transient_error=SourceError):
            return
        delay_s = min(2 * delay_s, MAX_RETRY_DELAY_S)
