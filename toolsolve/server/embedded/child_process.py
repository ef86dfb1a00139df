"""Child processes that never outlive this process."""

import asyncio
import os
import signal
from asyncio.subprocess import Process
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from toolsolve.errors import CommandError

TERMINATION_TIMEOUT_S = 10

# The shell execs the command, and leaves a subshell reading a pipe that only this process writes.
# When the pipe closes, even after SIGKILL, the subshell terminates the child's process group.
WATCHDOG_SCRIPT = 'exec 3<&0; (read -r _ <&3; kill 0) >/dev/null 2>&1 & exec "$@" 3<&- </dev/null'


@asynccontextmanager
async def spawn_child_process(
    command: Sequence[str | Path], **options: Any
) -> AsyncIterator[Process]:
    """Run `command` until the block exits.

    The child has its own session, so that Ctrl-C does not reach it and this process controls the
    shutdown order.
    """
    read_fd, write_fd = os.pipe()
    with os.fdopen(write_fd, "wb") as watchdog_pipe:
        with os.fdopen(read_fd, "rb") as stdin:
            shell = ("/bin/sh", "-c", WATCHDOG_SCRIPT, "sh")
            process = await asyncio.create_subprocess_exec(
                *shell, *command, stdin=stdin, start_new_session=True, **options
            )
        try:
            yield process
        finally:
            watchdog_pipe.close()
            await _wait_or_kill(process)


@asynccontextmanager
async def run_child_server(
    command: Sequence[str | Path],
    log_path: Path,
    env: Mapping[str, str] | None = None,
    pass_fds: Sequence[int] = (),
) -> AsyncIterator[Process]:
    """Run a server until the block exits, with its output in `log_path`.

    If the server exits first, the block is cancelled and `CommandError` is raised. The message
    names the server by the stem of `log_path`.
    """
    with log_path.open("wb") as log_file:
        options = {"stdout": log_file, "stderr": log_file, "env": env, "pass_fds": pass_fds}
        async with (
            spawn_child_process(command, **options) as process,
            _cancel_on_exit(process, log_path),
        ):
            yield process


@asynccontextmanager
async def _cancel_on_exit(process: Process, log_path: Path) -> AsyncIterator[None]:
    timeout = asyncio.timeout(None)

    async def expire_on_exit() -> None:
        await process.wait()
        timeout.reschedule(0)

    watcher = asyncio.create_task(expire_on_exit())
    try:
        async with timeout:
            yield
    except TimeoutError:
        if timeout.expired():
            raise _build_exit_error(process, log_path) from None
        raise
    finally:
        watcher.cancel()


def _build_exit_error(process: Process, log_path: Path) -> CommandError:
    if process.returncode == -signal.SIGKILL:
        reason = "killed by SIGKILL, possibly out of memory"
    else:
        last_line = log_path.read_text(errors="replace").strip().rpartition("\n")[2]
        reason = last_line or f"exit code {process.returncode}"
    return CommandError(f"the embedded {log_path.stem} stopped ({reason}); see {log_path}")


async def _wait_or_kill(process: Process) -> None:
    try:
        await asyncio.wait_for(process.wait(), TERMINATION_TIMEOUT_S)
    except TimeoutError:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()
