"""The cluster's health: its live workers, its queue and Redis's memory."""

from dataclasses import dataclass

MAX_MEMORY_USAGE = 0.9
"""The fraction of `maxmemory` above which new tasks are rejected."""


@dataclass(frozen=True)
class RedisMemory:
    """Redis's `used_memory` and `maxmemory`, in bytes. A limit of 0 means unlimited."""

    used: int = 0
    limit: int = 0

    @property
    def is_near_limit(self) -> bool:
        return self.used > MAX_MEMORY_USAGE * self.limit > 0


@dataclass(frozen=True)
class Health:
    workers: dict[str, str | None]
    """Each live worker's name, with the reason why it is not ready, or None if it is."""
    queue_depth: int
    queue_age_s: float
    memory: RedisMemory
    model_info: dict[str, str]
    """The model, dialect, templates and backend. Values that differ between workers are joined."""

    @property
    def unready_reason(self) -> str | None:
        """Why a new task could not be solved now, or None if it could."""
        if self.memory.is_near_limit:
            return "Redis is near its memory limit"
        if not self.workers:
            return "no worker is running"
        return next(iter(self.workers.values())) if all(self.workers.values()) else None
