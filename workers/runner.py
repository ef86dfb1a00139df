"""Runs the solver of one claimed task, and converts its outcome into a task status."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from importlib import import_module

import structlog

from app.catalog.catalog import Catalog, UnknownToolsError
from app.core import metrics, tracing
from app.core.events import Event
from app.core.solvers import SOLVERS
from app.core.task import TaskResult
from app.storage.client import REDIS_CONNECTION_ERRORS
from app.storage.shapes import ShapeStore
from workers.budget import Budget
from workers.exceptions import (
    ApprovalRequired,
    LeaseLostError,
    LimitExceededError,
    TaskFailedError,
    TaskInterrupt,
    WorkerShutdown,
)
from workers.journal import Journal
from workers.lease import RETRY_INTERVAL_S, Lease
from workers.model.base import ModelError
from workers.model.service import ModelService
from workers.program_environment import TaskProgramEnvironment
from workers.sandbox.runner import Sandbox
from workers.solvers.base import IncompleteReplyError, SolverContext
from workers.tool_selection import NoToolsAvailableError, TaskTools
from workers.tools.runtime import ToolRuntime
from workers.verification import verify_result

log = structlog.get_logger()

SOLVE_FUNCTIONS: dict[str, Callable[[SolverContext], Awaitable[TaskResult]]] = {
    name: import_module(f"workers.solvers.{spec.module}").solve for name, spec in SOLVERS.items()
}


@dataclass(frozen=True)
class TaskRunner:
    catalog: Catalog
    tool_runtime: ToolRuntime
    models: ModelService
    sandbox: Sandbox
    shapes: ShapeStore
    timezone: str

    async def run_task(self, lease: Lease) -> None:
        journal = Journal(lease.task_id, lease.past_events, lease)
        span = tracing.trace_task(lease.task_id, lease.request.solver)
        with span, closing(journal), suppress(LeaseLostError):
            try:
                result, pending_events = await self._compute_result(lease, journal)
            except ApprovalRequired as interrupt:
                await lease.pause_task(interrupt.request)
            except (WorkerShutdown, *REDIS_CONNECTION_ERRORS):
                # The task resumes from its journal, on another worker or when Redis is reachable.
                await asyncio.sleep(RETRY_INTERVAL_S)
                await lease.requeue_task()
            else:
                await lease.finish_task(result, pending_events, journal.usage)
                tracing.observe_result(result)
                metrics.TASKS.labels(lease.request.solver, result.status).inc()
                metrics.TASK_SECONDS.labels(lease.request.solver).observe(lease.running_s)
                _log_result(result, lease)

    async def _compute_result(
        self, lease: Lease, journal: Journal
    ) -> tuple[TaskResult, list[Event]]:
        """Return the task's result and the pending events to store atomically with it."""
        try:
            try:
                result = await self._solve_with_timeout(lease, journal)
                return result, await journal.take_pending_events()
            finally:
                await journal.flush()
        except LimitExceededError as error:
            return TaskResult(status="exhausted", error=str(error), error_code="limit_exceeded"), []
        except ModelError as error:
            log.warning("model request failed", address=self.models.address, reason=str(error))
            return TaskResult(status="failed", error=str(error), error_code="model_failed"), []
        except TaskFailedError as error:
            return TaskResult(status="failed", error=str(error), error_code="service_error"), []

    async def _solve_with_timeout(self, lease: Lease, journal: Journal) -> TaskResult:
        timeout_s = lease.request.limits.timeout_s
        deadline = asyncio.timeout(timeout_s - lease.running_s)
        try:
            async with deadline:
                return await self._run_solver(lease, journal)
        except (TaskInterrupt, *REDIS_CONNECTION_ERRORS):
            raise
        except NoToolsAvailableError as error:
            message = f"every requested tool is unavailable: {error}"
            return TaskResult(status="gave_up", error=message, error_code="api_failed")
        except IncompleteReplyError as error:
            return TaskResult(status="gave_up", error=str(error), error_code="incomplete_reply")
        except UnknownToolsError as error:
            return TaskResult(status="failed", error=str(error), error_code="no_tool")
        except Exception as error:
            if deadline.expired():
                raise LimitExceededError(f"timeout_s ({timeout_s:g}) was reached") from error
            log.exception("task crashed")
            raise TaskFailedError(
                f"internal error ({type(error).__name__}); see the worker's log"
            ) from error

    async def _run_solver(self, lease: Lease, journal: Journal) -> TaskResult:
        request = lease.request
        budget = Budget(request.limits, journal.usage)
        model = await self.models.create_task_model(journal, budget)
        tools = TaskTools(self.catalog, self.tool_runtime, journal, budget, request, model.profile)
        question = f"{request.context}\n\n{request.query}" if request.context else request.query
        await tools.search_tools("tools", request.query)
        environment = TaskProgramEnvironment(lease, self.sandbox, self.shapes, self.timezone)
        context = SolverContext(question, request, model, tools, journal.emit, environment)
        return verify_result(await SOLVE_FUNCTIONS[request.solver](context), request, tools)


def _log_result(result: TaskResult, lease: Lease) -> None:
    log_fields = {"status": result.status, "seconds": round(lease.running_s, 3)}
    if result.status == "failed":
        log.warning("task ended", **log_fields, reason=result.error)
    else:
        log.info("task ended", **log_fields)  # Other reasons may quote the user's data.
