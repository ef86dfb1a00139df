"""One task's implementation of the solvers' `ProgramEnvironment` protocol."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from redis.exceptions import OutOfMemoryError

from app.core.shapes import infer_shape, is_untyped
from app.core.tool import Tool
from app.storage.shapes import ShapeStore
from workers.lease import Lease
from workers.sandbox.runner import ProgramHost, ProgramResult, Sandbox


class TaskProgramEnvironment:
    def __init__(self, lease: Lease, sandbox: Sandbox, store: ShapeStore, timezone: str) -> None:
        self._lease = lease
        self._sandbox = sandbox
        self._store = store
        self._zone = ZoneInfo(lease.request.timezone or timezone)
        self._shapes: dict[str, Any] = {}

    @property
    def now(self) -> datetime:
        """The task's creation time unless the request replaces it, so that replay agrees."""
        if requested := self._lease.request.now:
            return requested.astimezone(self._zone)
        return datetime.fromtimestamp(self._lease.created_at, self._zone)

    async def run_program(self, code: str, host: ProgramHost) -> ProgramResult:
        return await self._sandbox.run_program(code, host, self.now)

    def has_recorded_steps(self, path_prefix: str) -> bool:
        return any(event.path.startswith(path_prefix) for event in self._lease.past_events)

    async def load_shapes(self, tools: Sequence[Tool]) -> dict[str, Any]:
        if not self._lease.request.memory:
            return dict(self._shapes)
        untyped_tools = [tool for tool in tools if is_untyped(tool)]
        return await self._store.load_shapes(self._lease.owner, untyped_tools) | self._shapes

    async def record_shape(self, tool: Tool, value: Any) -> None:
        if not value or not is_untyped(tool) or tool.name in self._shapes:
            return
        self._shapes[tool.name] = shape = infer_shape(value)
        if self._lease.request.memory:
            with suppress(OutOfMemoryError):
                await self._store.save_shape(self._lease.owner, tool, shape)
