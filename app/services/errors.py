"""The errors that use cases raise. Each protocol converts them to its own error format."""


class ServiceError(Exception):
    """An error whose message is safe to show to the caller."""

    def __init__(self, message: str, *, retry_after_s: int | None = None) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s


class InvalidRequestError(ServiceError):
    """A parameter has an invalid value."""


class PermissionDeniedError(ServiceError):
    """The caller's role does not allow the operation."""


class NotFoundError(ServiceError):
    """The task or source does not exist, or the caller may not read it."""


class ConflictError(ServiceError):
    """The task's status does not allow the operation."""


class CapacityExceededError(ServiceError):
    """The queue is full, or the caller has reached a rate, concurrency or storage limit."""


class ServiceUnavailableError(ServiceError):
    """The service temporarily cannot complete the operation."""
