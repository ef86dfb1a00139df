"""The embedded model: llama.cpp's server in a child process, on loopback with a random API key."""

import asyncio
import hashlib
import os
import re
import secrets
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import aiohttp
from pydantic import SecretStr

from app.core.settings import Settings
from toolsolve.errors import CommandError
from toolsolve.server.embedded.child_process import run_child_server, spawn_child_process
from toolsolve.server.polling import wait_until
from workers.exceptions import TaskInterrupt
from workers.model.service import ModelService

RUN_MODULE = (sys.executable, "-P", "-m")
SERVER_MODULE = "toolsolve.server.embedded.model_server"
CONVERSION_MODULE = "toolsolve.server.embedded.model_conversion"


@asynccontextmanager
async def run_embedded_model(settings: Settings) -> AsyncIterator[tuple[str, str]]:
    """Run the server until the block exits; yield its `/v1` URL and API key once it is ready."""
    source = settings.embedded_model
    gguf_path = get_gguf_path(source, settings.data_dir)
    settings.data_dir.mkdir(parents=True, exist_ok=True)
    if not gguf_path.is_file():
        await _convert_model(source, gguf_path)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    origin, api_key = f"http://127.0.0.1:{port}", secrets.token_urlsafe()
    command = (*RUN_MODULE, SERVER_MODULE, gguf_path, Path(source).name, str(port))
    # Other users can read a process's arguments, but not its environment.
    environment = os.environ | {"LLAMA_API_KEY": api_key}
    async with run_child_server(command, settings.data_dir / "model.log", environment):
        await wait_until(lambda: _is_healthy(origin))
        url = f"{origin}/v1"
        warmup_task = asyncio.create_task(_warm_prefix_cache(settings, url, api_key))
        try:
            yield url, api_key
        finally:
            warmup_task.cancel()
            await asyncio.wait([warmup_task])


def get_gguf_path(source: str, data_dir: Path) -> Path:
    """Return the GGUF path for `source`, which is a file, a directory or a Hugging Face name.

    For a directory or a name, the file exists only after conversion.
    """
    path = Path(source).expanduser()
    if path.is_file():
        return path
    if path.suffix.lower() == ".gguf" or (path.is_absolute() and not path.is_dir()):
        raise CommandError(f"TOOLSOLVE_EMBEDDED_MODEL: {source} does not exist")
    name = re.sub(r"[^\w.-]", "--", source)
    if path.is_dir():
        # Retraining changes the weights in place, so the name includes their modification times.
        mtimes = sorted((str(file), file.stat().st_mtime_ns) for file in path.resolve().iterdir())
        name = f"{path.resolve().name}-{hashlib.sha256(repr(mtimes).encode()).hexdigest()[:12]}"
    return data_dir / "models" / f"{name}.gguf"


async def _convert_model(source: str, gguf_path: Path) -> None:
    # A process, unlike a thread, can be stopped mid-download. It inherits stderr for progress bars.
    command = (*RUN_MODULE, CONVERSION_MODULE, source, gguf_path)
    async with spawn_child_process(command, stdout=asyncio.subprocess.PIPE) as process:
        stdout, _ = await process.communicate()
    if process.returncode:
        raise CommandError(
            stdout.decode().strip() or f"cannot convert {source} (exit code {process.returncode})"
        )


async def _warm_prefix_cache(settings: Settings, url: str, api_key: str) -> None:
    settings = settings.model_copy(update={"model_url": url, "model_api_key": SecretStr(api_key)})
    # The first task gets the same error, and reports it.
    with suppress(TaskInterrupt):
        async with ModelService(settings) as model_service:
            await model_service.warm_prefix_cache()


async def _is_healthy(origin: str) -> bool:
    try:
        async with aiohttp.request("GET", f"{origin}/health") as response:
            return response.ok
    except aiohttp.ClientError:
        return False
