"""Background loading of models and embeddings. Search runs without them until they are ready."""

import asyncio
import math
import sys
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any, Literal

import structlog

from app.catalog.encoders.checkpoints import get_model_directory

NO_MODEL = "none"
RETRY_DELAY_S = 300

log = structlog.get_logger()


class BackgroundLoader[T]:
    """Loads a value on first use and caches it. A failure is retried after `RETRY_DELAY_S`."""

    def __init__(self, model: str, load: Callable[[], Awaitable[T]]) -> None:
        self._model = model
        self._load = load
        self._value: T | None = None
        self._task: asyncio.Task[None] | None = None
        self._next_attempt_at = math.inf if model == NO_MODEL else 0

    def get_if_ready(self) -> T | None:
        """Return the value if it is loaded, and start loading it if an attempt is due."""
        if time.monotonic() >= self._next_attempt_at:
            self._next_attempt_at = math.inf
            self._task = asyncio.create_task(self._try_load())
        return self._value

    async def wait_for_value(self, timeout_s: float | None = None) -> T | None:
        """Return the value, or None if loading fails or takes longer than `timeout_s`."""
        if self.get_if_ready() is None:
            await self.wait_until_idle(timeout_s)
        return self._value

    async def wait_until_idle(self, timeout_s: float | None = None) -> None:
        if self._task:
            await asyncio.wait([self._task], timeout=timeout_s)

    def cancel_loading(self) -> None:
        self._next_attempt_at = math.inf
        if self._task:
            self._task.cancel()

    async def _try_load(self) -> None:
        try:
            self._value = await self._load()
        except Exception as error:
            self._next_attempt_at = time.monotonic() + RETRY_DELAY_S
            log.warning(
                "model failed to load; continuing without it", model=self._model, reason=str(error)
            )


def create_encoder_loader(
    class_name: Literal["Embedder", "Reranker", "Tagger"], model: str, data_dir: Path
) -> BackgroundLoader[Any]:
    """Create a loader for `model`. `class_name` is a string so that imports run in a thread."""

    def load_encoder() -> Any:
        from app.catalog.encoders import models

        return getattr(models, class_name)(get_model_directory(model, data_dir))

    async def fetch_and_load() -> Any:
        if not get_model_directory(model, data_dir).exists():
            await run_module("app.catalog.encoders.checkpoints", model, data_dir)
        return await asyncio.to_thread(load_encoder)

    return BackgroundLoader(model, fetch_and_load)


async def run_module(module: str, *arguments: str | Path, stdin: bytes = b"") -> None:
    """Run `module` in a child process, which unlike a thread can be killed and frees its memory."""
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-m", module, *arguments, stdin=PIPE, stdout=DEVNULL, stderr=PIPE
    )
    try:
        _, stderr = await process.communicate(stdin)
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode:
        reason = stderr.decode(errors="replace")[-400:].strip()
        raise RuntimeError(reason or f"{module} exited with status {process.returncode}")
