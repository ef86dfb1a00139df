"""Creates the services of one gateway, and runs their background tasks."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from app.catalog.catalog import Catalog
from app.core.background import monitor_loop_lag, run_in_background
from app.core.settings import Settings
from app.services.connections import ConnectionTracker
from app.services.failures import FailureService
from app.services.sources import SourceService
from app.services.task_watcher import TaskWatcher
from app.services.tasks import TaskService
from app.storage.attempts import AttemptStore
from app.storage.client import RedisClient
from app.storage.connections import ConnectionStore
from app.storage.queue import run_sweep_loop
from app.storage.tasks import TaskStore


@dataclass(frozen=True)
class Services:
    tasks: TaskService
    watcher: TaskWatcher
    connections: ConnectionTracker
    sources: SourceService
    failures: FailureService
    catalog: Catalog
    task_store: TaskStore
    attempt_store: AttemptStore
    redis_client: RedisClient


@asynccontextmanager
async def open_services(settings: Settings, stop_event: asyncio.Event) -> AsyncIterator[Services]:
    assert settings.redis_url
    async with (
        RedisClient(settings.redis_url) as redis_client,
        TaskStore(redis_client, settings) as task_store,
        Catalog(redis_client, settings) as catalog,
    ):
        watcher = TaskWatcher(task_store, stop_event, settings.drain_s)
        tasks = TaskService(task_store, catalog, settings, watcher.notifier.channel)
        sources = SourceService(catalog)
        connection_store = ConnectionStore(redis_client)
        async with run_in_background(
            watcher.notifier.run(),
            watcher.notify_on_shutdown(),
            run_sweep_loop(task_store),
            monitor_loop_lag(),
            tasks.monitor_memory(),
        ):
            yield Services(
                tasks=tasks,
                watcher=watcher,
                connections=ConnectionTracker(
                    connection_store, tasks, watcher, settings, stop_event
                ),
                sources=sources,
                failures=FailureService(redis_client, sources),
                catalog=catalog,
                task_store=task_store,
                attempt_store=AttemptStore(redis_client),
                redis_client=redis_client,
            )
