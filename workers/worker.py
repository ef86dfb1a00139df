"""The worker process: consumes the queue, renews its leases, and drains on shutdown."""

import asyncio
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from datetime import timedelta

import docket
import structlog
from redis.exceptions import RedisError

from app.catalog.catalog import Catalog
from app.core import metrics
from app.core.background import monitor_loop_lag, run_in_background
from app.core.settings import Settings
from app.storage.client import RedisClient
from app.storage.health import HEARTBEAT_INTERVAL_S, record_heartbeat, remove_workers
from app.storage.notifications import TaskNotifier
from app.storage.queue import run_sweep_loop
from app.storage.shapes import ShapeStore
from app.storage.tasks import TaskStore
from workers.allocator import configure_allocator
from workers.exceptions import LeaseLostError, TaskFailedError
from workers.lease import Lease
from workers.model.service import ModelService
from workers.runner import TaskRunner
from workers.sandbox.runner import Sandbox
from workers.tools.runtime import ToolRuntime
from workers.tools.transports.parse_queue import current_owner

log = structlog.get_logger()

MODEL_CHECK_INTERVAL_S = 5


async def run_worker(settings: Settings, stop_event: asyncio.Event) -> None:
    assert settings.redis_url
    configure_allocator()
    async with AsyncExitStack() as stack:
        redis_client = await stack.enter_async_context(RedisClient(settings.redis_url))
        store = await stack.enter_async_context(TaskStore(redis_client, settings))
        catalog = await stack.enter_async_context(Catalog(redis_client, settings))
        tool_runtime = await stack.enter_async_context(ToolRuntime(redis_client, catalog, settings))
        models = await stack.enter_async_context(ModelService(settings))
        sandbox = await stack.enter_async_context(Sandbox())
        shapes = ShapeStore(redis_client, settings.task_ttl_s)
        runner = TaskRunner(catalog, tool_runtime, models, sandbox, shapes, settings.timezone)
        await Worker(store, runner, settings).run_until(stop_event)


@dataclass(frozen=True)
class TaskRun:
    lease: Lease
    job: asyncio.Task[None]


class Worker:
    def __init__(self, store: TaskStore, runner: TaskRunner, settings: Settings) -> None:
        self._store = store
        self._runner = runner
        self._settings = settings
        self._notifier = TaskNotifier(store.redis_client)
        self._runs: dict[str, TaskRun] = {}
        self._model_error: str | None = "the worker is starting"
        self._renewal_requested = asyncio.Event()
        self._is_draining = False
        store.register_handler(self._handle_delivery)

    async def run_until(self, stop_event: asyncio.Event) -> None:
        background_loops = (
            self._notifier.run(),
            self._run_renewal_loop(),
            run_sweep_loop(self._store),
        )
        async with (
            run_in_background(*background_loops, monitor_loop_lag()),
            asyncio.TaskGroup() as group,
        ):
            jobs = [
                group.create_task(self._monitor_model()),
                group.create_task(self._consume_queue()),
            ]
            try:
                await stop_event.wait()
                self._is_draining = True
                for job in jobs:
                    job.cancel()
                await self._drain_tasks()
            finally:
                # Cancel the runs before their clients close. Their tasks will be recovered.
                for run in self._runs.values():
                    run.job.cancel()

    async def _consume_queue(self) -> None:
        while self._model_error:  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        async with docket.Worker(
            self._store.queue,
            name=self._notifier.channel,
            concurrency=self._settings.worker_concurrency,
            redelivery_timeout=timedelta(seconds=10),
            reconnection_delay=timedelta(seconds=0.5),
            scheduling_resolution=timedelta(seconds=5),
            schedule_automatic_tasks=False,
        ) as consumer:
            await consumer.run_forever()

    async def _handle_delivery(self, task_id: str) -> None:
        # A sweep enqueues the task again if its delivery is dropped here.
        with suppress(RedisError):
            if not self._is_draining and (
                lease := await Lease.claim_task(self._store, task_id, self._notifier.channel)
            ):
                await self._run_leased_task(lease)

    async def _run_leased_task(self, lease: Lease) -> None:
        task_id = lease.task_id
        lease.is_draining = self._is_draining
        structlog.contextvars.bind_contextvars(task=task_id)
        current_owner.set(lease.owner)
        metrics.QUEUE_SECONDS.observe(lease.queued_s)
        metrics.RECOVERIES.inc(lease.is_recovered)
        if previous_run := self._runs.get(task_id):
            previous_run.job.cancel()
        self._runs[task_id] = run = TaskRun(
            lease, asyncio.create_task(self._runner.run_task(lease))
        )
        try:
            with (
                metrics.RUNNING_TASKS.track_inprogress(),
                self._notifier.subscribe_task(task_id, self._renewal_requested.set),
            ):
                await asyncio.wait([run.job])
        finally:
            if self._runs.get(task_id) is run:
                del self._runs[task_id]
        if not run.job.cancelled():
            run.job.result()

    async def _run_renewal_loop(self) -> None:
        while True:
            self._renewal_requested.clear()
            with suppress(RedisError):
                await self._renew_leases()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._renewal_requested.wait(), HEARTBEAT_INTERVAL_S)

    async def _renew_leases(self) -> None:
        runs = dict(self._runs)
        leases = " ".join(f"{task_id}:{run.lease.epoch}" for task_id, run in runs.items())
        for lost_task_id in await self._store.run_operation("renew", leases):
            runs[lost_task_id.decode()].job.cancel()
        if not self._is_draining:
            model_info = self._runner.models.model_info
            await record_heartbeat(
                self._store.redis_client, self._notifier.channel, self._model_error, model_info
            )

    async def _monitor_model(self) -> None:
        while True:
            try:
                await self._runner.models.connect()
                model_error = None
            except TaskFailedError as error:
                model_error = str(error)
            if model_error != self._model_error:
                if model_error:
                    address = self._runner.models.address
                    log.warning("waiting for the model", reason=model_error, address=address)
                self._model_error = model_error
                self._renewal_requested.set()
            await asyncio.sleep(1 if model_error else MODEL_CHECK_INTERVAL_S)

    async def _drain_tasks(self) -> None:
        """Wait up to `drain_s` for running tasks to finish, then requeue the rest."""
        for run in self._runs.values():
            run.lease.is_draining = True
        with suppress(RedisError):
            await remove_workers(self._store.redis_client, self._notifier.channel)
        if jobs := [run.job for run in self._runs.values()]:
            await asyncio.wait(jobs, timeout=self._settings.drain_s)
        await asyncio.gather(*map(self._requeue_run, list(self._runs.values())))

    async def _requeue_run(self, run: TaskRun) -> None:
        # Cancelling a write in flight would leave its outcome unknown.
        while run.lease.has_write_in_flight and not run.job.done():
            await asyncio.wait([run.job], timeout=0.1)
        run.job.cancel()
        try:
            async with asyncio.timeout(HEARTBEAT_INTERVAL_S):
                await asyncio.wait([run.job])
                with suppress(LeaseLostError):
                    await run.lease.requeue_task()
        except TimeoutError:
            run.job.cancel()  # Redis is unreachable, so the lease expires instead.
