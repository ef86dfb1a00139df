"""A task's limits on calls and tokens, checked before each step that is not a replay."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from app.core.events import Usage
from app.core.task import Limits
from workers.exceptions import LimitExceededError


class Budget:
    def __init__(self, limits: Limits, usage: Usage) -> None:
        """`usage` is the journal's running total, which increases as steps are recorded."""
        self._limits = limits
        self._usage = usage
        self._in_flight = {"model_calls": 0, "tool_calls": 0}

    @property
    def remaining_tokens(self) -> int:
        return self._limits.max_tokens - self._usage.prompt_tokens - self._usage.completion_tokens

    @contextmanager
    def reserve_call(self, kind: Literal["model_calls", "tool_calls"]) -> Iterator[None]:
        """Count one call while it is in flight, so that concurrent calls cannot exceed a limit.

        Raises `LimitExceededError` if the limit for `kind` or `max_tokens` has been reached.
        """
        limit = getattr(self._limits, f"max_{kind}")
        if getattr(self._usage, kind) + self._in_flight[kind] >= limit:
            raise LimitExceededError(f"max_{kind} ({limit}) was reached")
        if kind == "model_calls" and self.remaining_tokens <= 0:
            raise LimitExceededError(f"max_tokens ({self._limits.max_tokens}) was reached")
        self._in_flight[kind] += 1
        try:
            yield
        finally:
            self._in_flight[kind] -= 1
