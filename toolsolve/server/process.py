"""Setup that every server process shares: settings, logging, the event loop and signals."""

import asyncio
import gc
import resource
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

import structlog
import uvloop

from app.catalog.errors import SourceError
from app.core import logs, tracing
from app.core.settings import Settings
from toolsolve.errors import CommandError
from toolsolve.settings import load_settings

log = structlog.get_logger()

# Every open stream and upstream call holds a file descriptor, and the usual soft limit is 1,024.
OPEN_FILE_LIMIT = 65_536
# At Python's default threshold, the garbage collector scans every running task many times.
GC_THRESHOLD = 20_000


class Lifecycle:
    """Handles SIGINT and SIGTERM.

    The first signal sets `stop_event`, which starts a graceful shutdown. A second signal, or one
    before `mark_started`, cancels the main task.
    """

    def __init__(self) -> None:
        self.stop_event = asyncio.Event()
        self._is_started = False
        self._main_task = asyncio.current_task()
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(signal_number, self._handle_signal)

    def mark_started(self) -> None:
        self._is_started = True
        gc.freeze()  # Modules are never freed, so later collections need not scan them.
        gc.set_threshold(GC_THRESHOLD)

    def _handle_signal(self) -> None:
        if self._main_task and (self.stop_event.is_set() or not self._is_started):
            self._main_task.cancel()
        else:
            log.info("stopping once running work ends; signal again to stop now")
        self.stop_event.set()


def run_service[*Options](
    run_role: Callable[[Settings, Lifecycle, *Options], Awaitable[None]],
    *options: *Options,
    json_logs: bool = True,
) -> None:
    """Set up the process, then run `run_role(settings, lifecycle, *options)` to completion."""

    async def main() -> None:
        await run_role(settings, Lifecycle(), *options)

    settings = load_settings()
    _create_data_dir(settings.data_dir)
    logs.configure_logging(settings.log_level, json=json_logs)
    _raise_open_file_limit()
    _start_tracing()
    try:
        uvloop.run(main())
    except* asyncio.CancelledError:
        pass
    except* CommandError as errors:
        raise _get_first_error(errors) from None
    except* SourceError as errors:
        raise CommandError(str(_get_first_error(errors))) from None


def _create_data_dir(data_dir: Path) -> None:
    try:
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise CommandError(
            f"cannot create {error.filename} ({error.strerror}); set TOOLSOLVE_DATA_DIR"
        ) from None


def _raise_open_file_limit() -> None:
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    soft_limit = max(soft_limit, min(hard_limit, OPEN_FILE_LIMIT))
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft_limit, hard_limit))


def _start_tracing() -> None:
    try:
        if tracing.is_tracing_requested():
            tracing.configure_tracing()
    except ImportError:
        raise CommandError(
            "OTEL_EXPORTER_OTLP_ENDPOINT is set; install toolsolve[otel], or unset it"
        ) from None


def _get_first_error(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
