"""Real servers on loopback."""

import asyncio
import inspect
import socket
import subprocess
import tempfile
import time
from contextlib import AsyncExitStack, suppress
from pathlib import Path

import redis
from aiohttp import web

from toolsolve.server.embedded.redis import find_redis_executable


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


async def resolve_awaitable(value):
    return await value if inspect.isawaitable(value) else value


async def wait_until(check, timeout_s=30):
    """Poll `check`, which may be async, and return its first truthy value."""
    async with asyncio.timeout(timeout_s):
        while not (value := await resolve_awaitable(check())):  # noqa: ASYNC110
            await asyncio.sleep(0.02)
    return value


class Servers(AsyncExitStack):
    async def start(self, routes, port=0):
        """Serve aiohttp routes until the test ends, and return their base URL."""
        application = web.Application(client_max_size=2**26)
        application.add_routes(routes)
        runner = web.AppRunner(
            application, handler_cancellation=True, shutdown_timeout=0.1, access_log=None
        )
        await runner.setup()
        self.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, "127.0.0.1", port, backlog=4096).start()
        return f"http://127.0.0.1:{runner.addresses[0][1]}"


class RedisServer:
    def __init__(self, *options, program=None):
        self.program = program or find_redis_executable()
        self.options = options
        self.directory = tempfile.TemporaryDirectory(prefix="redis-")
        self.socket = Path(self.directory.name) / "socket"
        self.url = f"unix://{self.socket}"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        self.directory.cleanup()

    def start(self):
        command = [self.program, "--port", "0", "--unixsocket", self.socket, "--save", ""]
        command += ["--appendonly", "yes", "--appendfsync", "always"]
        self.process = subprocess.Popen(
            [*command, *self.options], cwd=self.directory.name, stdout=subprocess.DEVNULL
        )
        while self.process.poll() is None:
            with suppress(redis.ConnectionError), redis.Redis.from_url(self.url) as client:
                client.ping()
                return
            time.sleep(0.02)
        raise RuntimeError(f"Redis exited during startup with status {self.process.returncode}")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def set_config(self, name, value):
        with redis.Redis.from_url(self.url) as client:
            client.config_set(name, value)

    def fill_memory(self, size):
        """Write filler data until `used_memory` reaches `size` bytes."""
        with redis.Redis.from_url(self.url) as client:
            while client.info("memory")["used_memory"] < size:
                client.rpush("filler", bytes(2**18))
