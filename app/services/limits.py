"""The permissions and limits that depend on a caller's role."""

from app.core.callers import Caller
from app.core.settings import Settings
from app.core.task import SolveRequest
from app.services.errors import CapacityExceededError, InvalidRequestError, PermissionDeniedError


def require_write_permission(caller: Caller, parameter: str) -> None:
    """Raise `PermissionDeniedError`, naming `parameter`, unless `caller` may write."""
    if caller.role == "user":
        raise PermissionDeniedError(
            f"{parameter}: this key may not write (writer:KEY in TOOLSOLVE_API_KEYS)"
        )


def enforce_role_limits(request: SolveRequest, caller: Caller, settings: Settings) -> None:
    """Reject explicit limits above the caller's maximums, and lower default limits in place."""
    if caller.is_admin:
        return
    if request.writes != "deny":
        require_write_permission(caller, "writes")
    for name in ("max_model_calls", "max_tool_calls", "max_tokens", "timeout_s"):
        requested, maximum = getattr(request.limits, name), getattr(settings, f"user_{name}")
        if requested <= maximum:
            continue
        if name in request.limits.model_fields_set:
            raise InvalidRequestError(
                f"limits.{name}: {requested} exceeds this key's maximum of {maximum} "
                f"(TOOLSOLVE_USER_{name.upper()})"
            )
        setattr(request.limits, name, maximum)


def build_capacity_error(reason: str, settings: Settings) -> CapacityExceededError:
    """Build the error for the `reason` of a `TaskNotCreatedError`."""
    message, retry_after_s = {
        "full": (f"the queue is full (TOOLSOLVE_MAX_OPEN_TASKS={settings.max_open_tasks})", 5),
        "open": (
            "this key has too many unfinished tasks "
            f"(TOOLSOLVE_USER_OPEN_TASKS={settings.user_open_tasks})",
            5,
        ),
        "rate": (
            "this key has started too many tasks in a minute "
            f"(TOOLSOLVE_USER_TASKS_PER_MINUTE={settings.user_tasks_per_minute})",
            60,
        ),
        "storage": (
            "this key's tasks have reached its storage limit "
            f"(TOOLSOLVE_USER_STORAGE_SHARE={settings.user_storage_share}); "
            "delete some with DELETE /tasks/{id}",
            3600,
        ),
    }[reason]
    return CapacityExceededError(message, retry_after_s=retry_after_s)
