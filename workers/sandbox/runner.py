"""Runs a compiled program. While it waits on the host, it is a snapshot and holds no process."""

import asyncio
import os
import sys
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any, Protocol, Self
from zoneinfo import ZoneInfo

import pydantic_monty as monty

from workers.sandbox.compiler import CompiledProgram, compile_program
from workers.sandbox.errors import ProgramError

MAX_CPU_S = 5
MAX_MEMORY_BYTES = 256 * 2**20
MAX_HOST_CALLS = 20_000
MAX_OUTPUT_CHARS = 2**20
LIMITS = monty.ResourceLimits(
    max_feed_duration_secs=MAX_CPU_S,
    max_memory=MAX_MEMORY_BYTES,
    max_suspensions=2 * MAX_HOST_CALLS,
)
PENDING: monty.ExternalResult = {"return_value": ...}


@dataclass(frozen=True)
class FunctionCall:
    name: str
    args: list[Any]
    kwargs: dict[str, Any]


@dataclass(frozen=True)
class FunctionResult:
    value: Any = None
    error: str | None = None
    """Raised in the program as a `RuntimeError`, which it may catch."""


class ProgramHost(Protocol):
    """The functions that a program can call. An exception from one ends the program uncaught."""

    @property
    def functions(self) -> Collection[str]: ...

    def peek_result(self, call: FunctionCall) -> FunctionResult | None:
        """Return the result of `call` if it needs no waiting. Has no side effects."""

    async def call_function(
        self, call: FunctionCall, upcoming: Sequence[FunctionCall]
    ) -> FunctionResult:
        """Make `call`. The program will probably make the `upcoming` calls next."""


@dataclass(frozen=True)
class ProgramResult:
    answer: Any = ...
    """`...` if the program set none."""
    output: str = ""
    error: ProgramError | None = None


class Sandbox(AsyncExitStack):
    """A worker's pool of interpreter processes."""

    async def __aenter__(self) -> Self:
        pool = monty.AsyncMonty(
            min_processes=0,
            max_processes=max(os.process_cpu_count() or 1, 2),
            request_timeout=12 * MAX_CPU_S,
            execution_clock="cpu" if sys.platform == "linux" else "wall",
        )
        self._pool = await self.enter_async_context(pool)
        return self

    async def run_program(self, code: str, host: ProgramHost, now: datetime) -> ProgramResult:
        """Run `code` with its clock fixed at `now`, whose `tzinfo` is a `ZoneInfo`."""
        try:
            program = compile_program(code, host.functions)
        except ProgramError as error:
            return ProgramResult(error=error)
        return await _Execution(self._pool, program, host, now).run()


class _Execution:
    def __init__(
        self, pool: monty.AsyncMonty, program: CompiledProgram, host: ProgramHost, now: datetime
    ) -> None:
        self._pool = pool
        self._program = program
        self._host = host
        self._policy = monty.OSPolicy(
            datetime=now, timezone=str(now.tzinfo), random_start={"seed": 0}, sleep="zero"
        )
        self._output = ""
        self._is_speculating = False
        self._call_count = 0
        self._fruitless_counts: Counter[str] = Counter()

    async def run(self) -> ProgramResult:
        try:
            return ProgramResult(await self._run_to_end(), self._output)
        except monty.MontyError as error:
            return ProgramResult(output=self._output, error=self._describe_error(error))
        except ProgramError as error:
            return ProgramResult(output=self._output, error=error)

    async def _run_to_end(self) -> Any:
        parked: tuple[bytes, FunctionResult] | None = None
        while True:
            async with self._pool.checkout(limits=LIMITS, os_policy=self._policy) as session:
                state = await self._run_until_blocked(await self._start(session, parked))
                if isinstance(state, monty.MontyComplete):
                    return state.output
                call, snapshot = _get_call(state), await asyncio.to_thread(state.dump)
                upcoming = await self._speculate(state)
            parked = snapshot, await self._host.call_function(call, upcoming)

    async def _start(
        self, session: monty.AsyncMontySession, parked: tuple[bytes, FunctionResult] | None
    ) -> monty.AsyncSnapshot:
        if parked is None:
            return await session.feed_start(self._program.source, print_callback=self._print)
        snapshot, result = parked
        state = await session.load_snapshot(snapshot, print_callback=self._print)
        assert isinstance(state, monty.AsyncFunctionSnapshot)
        return await state.resume(_encode_result(result))

    async def _run_until_blocked(
        self, state: monty.AsyncSnapshot
    ) -> monty.MontyComplete | monty.AsyncFunctionSnapshot:
        while not isinstance(state := await self._skip_internal_calls(state), monty.MontyComplete):
            self._call_count += 1
            if self._call_count > MAX_HOST_CALLS:
                raise ProgramError(
                    f"the program made over {MAX_HOST_CALLS} calls; "
                    "a repeated call returns the same result until sleep() is called"
                )
            call = _get_call(state)
            if self._host.peek_result(call) is None:
                break
            state = await state.resume(_encode_result(await self._host.call_function(call, ())))
        return state

    async def _speculate(self, blocked: monty.AsyncFunctionSnapshot) -> list[FunctionCall]:
        """Run on from `blocked` without its result, and return the calls that would follow."""
        first_call, upcoming = _get_call(blocked), []
        if not self._program.can_speculate or self._fruitless_counts[first_call.name] > 2:
            return []
        self._is_speculating = True
        # However this copy of the program ends, the real one is unaffected.
        with suppress(monty.MontyError, ProgramError):
            state = await self._skip_internal_calls(await blocked.resume(PENDING))
            while not isinstance(state, monty.MontyComplete):
                result = self._host.peek_result(call := _get_call(state))
                if result is None and call != first_call:
                    upcoming.append(call)
                reply = PENDING if result is None else _encode_result(result)
                state = await self._skip_internal_calls(await state.resume(reply))
        self._is_speculating = False
        # Where each iteration depends on the last, speculating at every call would be quadratic.
        self._fruitless_counts[first_call.name] += not upcoming
        return upcoming

    async def _skip_internal_calls(
        self, state: monty.AsyncSnapshot
    ) -> monty.MontyComplete | monty.AsyncFunctionSnapshot:
        """Resume `state` until the program ends or calls one of the host's functions."""
        while not isinstance(state, monty.MontyComplete):
            if isinstance(state, monty.AsyncNameLookupSnapshot):
                state = await state.resume()  # Raises NameError in the program.
            elif isinstance(state, monty.AsyncFutureSnapshot) or state.is_os_function:
                raise ProgramError("a program has no files, network or environment")
            elif state.function_name == "_convert_to_zone":
                state = await state.resume(_convert_to_zone(*state.args))
            elif state.function_name == "_host" and _is_valid_call(state, self._host):
                break
            else:
                raise ProgramError(f"there is no function named {state.function_name}")
        return state

    def _print(self, _stream: str, text: str) -> None:
        if not self._is_speculating and len(self._output) < MAX_OUTPUT_CHARS:
            self._output += text[: MAX_OUTPUT_CHARS - len(self._output)]

    def _describe_error(self, error: monty.MontyError) -> ProgramError:
        if isinstance(error, monty.MontyCrashedError):
            return ProgramError("the program exceeded its time or memory limit")
        if not isinstance(error, monty.MontyRuntimeError | monty.MontySyntaxError):
            return ProgramError(str(error))
        lines = (self._program.original_lines.get(frame.line) for frame in error.traceback()[::-1])
        match error.exception():
            case TimeoutError():
                message = f"the program ran for over {MAX_CPU_S} s; it may have an endless loop"
            case MemoryError():
                message = f"the program needs over {MAX_MEMORY_BYTES >> 20} MiB of memory"
            case _:
                message = error.display("type-msg")
        return ProgramError(message, next(filter(None, lines), None))


def _get_call(state: monty.AsyncFunctionSnapshot) -> FunctionCall:
    return FunctionCall(*state.args)


def _is_valid_call(state: monty.AsyncFunctionSnapshot, host: ProgramHost) -> bool:
    """Check the arguments of `_host`, which a program could call without its wrapper."""
    match state.args:
        case (str(name), list(), dict(kwargs)):
            return name in host.functions and all(isinstance(key, str) for key in kwargs)
    return False


def _encode_result(result: FunctionResult) -> monty.ExternalResult:
    if result.error is None:
        return {"return_value": result.value}
    return {"exc_type": "RuntimeError", "message": result.error}


def _convert_to_zone(*arguments: Any) -> monty.ExternalResult:
    """Give a datetime the fixed offset that a named zone has at that time."""
    try:
        moment, name = arguments
        zone = ZoneInfo(name)
        local = moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)
        return {"return_value": local.replace(tzinfo=timezone(local.utcoffset(), local.tzname()))}
    except Exception as error:
        return {"exc_type": "ValueError", "message": f"invalid time zone or datetime: {error}"}
