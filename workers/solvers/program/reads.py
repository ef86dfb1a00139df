"""The reads of one search over programs. Later programs reuse them until a `sleep`."""

import asyncio
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_json

from app.core.events import ResultEvent, ToolCall
from workers.sandbox.errors import ProgramError
from workers.solvers.base import FullResult, SolverContext, gather_all
from workers.solvers.program.observations import Observations
from workers.tools.pagination.errors import IncompleteListError

MAX_CONCURRENT_READS = 64
MAX_TOTAL_BYTES = 64 * 2**20
MAX_INLINE_ROWS = 100
"""A longer list is indexed in a thread."""


@dataclass(frozen=True)
class Read:
    call: ToolCall
    max_items: int | None = None

    @property
    def key(self) -> str:
        return f"{self.call.signature} {self.max_items}"


class ReadCache:
    def __init__(self, context: SolverContext) -> None:
        self.observations = Observations()
        self.results: list[ResultEvent] = []
        self._context = context
        self._outcomes: dict[str, FullResult | IncompleteListError] = {}
        self._semaphore = asyncio.Semaphore(MAX_CONCURRENT_READS)
        self._sleep_count = 0
        self._total_bytes = 0

    def find_outcome(self, read: Read) -> FullResult | IncompleteListError | None:
        return self._outcomes.get(read.key)

    async def fetch_reads(self, path: str, reads: Sequence[Read]) -> None:
        """Make `reads` concurrently. Raise `ProgramError` if they cannot fit in the limits."""
        pending = {read.key: read for read in reads if read.key not in self._outcomes}
        limit = self._context.request.limits.max_tool_calls
        if len(pending) > 1 and len(self.results) + len(pending) > limit:
            raise ProgramError(
                f"the loop needs {len(pending)} calls, which exceeds max_tool_calls ({limit}). "
                "Get whole lists once, and join them in code"
            )
        outcomes = await gather_all(self._fetch_read(path, read) for read in pending.values())
        # In request order, since completion order may differ on replay.
        for key, outcome in zip(pending, outcomes, strict=True):
            self._outcomes[key] = outcome
            if isinstance(outcome, FullResult):
                self.results.append(outcome.result)
                await self._observe(outcome)

    async def sleep(self, path: str, seconds: float) -> None:
        self._sleep_count += 1
        self._outcomes.clear()
        self._total_bytes = 0
        if not self._context.environment.has_recorded_steps(f"{path}/call{self._sleep_count}-"):
            await asyncio.sleep(seconds)

    async def _fetch_read(self, path: str, read: Read) -> FullResult | IncompleteListError:
        # The path depends on the call and not on its position, so replay finds it in any order.
        call_path = f"{path}/call{self._sleep_count}-{zlib.crc32(read.key.encode()):08x}"
        async with self._semaphore:
            try:
                outcome = await self._context.tools.read_all(
                    call_path, read.call, read.max_items, fresh=self._sleep_count > 0
                )
            except IncompleteListError as error:
                return error
        self._total_bytes += len(await _apply(to_json, outcome))
        if self._total_bytes > MAX_TOTAL_BYTES:
            raise ProgramError(f"the results exceed {MAX_TOTAL_BYTES >> 20} MiB; read less")
        return outcome

    async def _observe(self, outcome: FullResult) -> None:
        if outcome.result.ok:
            await _apply(self.observations.add_value, outcome)
            tool = next(
                t for t in self._context.tools.offered_tools if t.name == outcome.result.tool
            )
            await self._context.environment.record_shape(tool, outcome.value)


async def _apply[T](function: Callable[[Any], T], outcome: FullResult) -> T:
    """Call `function` on the value of `outcome`, off the event loop if that is large."""
    value = outcome.value
    if outcome.result.value_id or (isinstance(value, list) and len(value) > MAX_INLINE_ROWS):
        return await asyncio.to_thread(function, value)
    return function(value)
