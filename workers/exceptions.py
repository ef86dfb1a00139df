"""Exceptions that interrupt a task from below its solver. Solvers must let them propagate."""

from app.core.events import ApprovalEvent


class TaskInterrupt(Exception):
    """The base class of the exceptions that `TaskRunner` handles."""


class LimitExceededError(TaskInterrupt):
    """The task reached a limit, which the message names."""


class TaskFailedError(TaskInterrupt):
    """An error that backtracking cannot avoid, such as an unreachable model server."""


class ApprovalRequired(TaskInterrupt):
    """A write needs the user's approval. The runner records `request` and pauses the task."""

    def __init__(self, request: ApprovalEvent) -> None:
        self.request = request


class WorkerShutdown(TaskInterrupt):
    """The worker is draining, so the task is requeued before its next write."""


class LeaseLostError(TaskInterrupt):
    """The task was cancelled or claimed by another worker, so this worker must not update it."""
