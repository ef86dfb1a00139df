"""A toolsolve cluster on loopback: gateways, workers and Redis as separate processes."""

import asyncio
import os
import resource
import subprocess
import sys
import tempfile
from contextlib import AsyncExitStack, suppress
from pathlib import Path

import aiohttp
import psutil

from bench.harness import upstream
from tests.support.servers import RedisServer, find_free_port, wait_until

ROOT = Path(__file__).parents[2]
STARTUP_TIMEOUT_S = 120


class ServerProcess:
    """A server subprocess that can be killed and restarted on the same port."""

    def __init__(self, command: list, log_path: Path, port: int, env: dict[str, str]) -> None:
        self.command, self.log_path, self.env = list(map(str, command)), log_path, env
        self.url = f"http://127.0.0.1:{port}"
        self.start()

    def start(self) -> None:
        with self.log_path.open("ab") as output:
            self.process = subprocess.Popen(
                self.command, cwd=ROOT, env=os.environ | self.env, stdout=output, stderr=output
            )

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


def get_cpu_seconds(server: ServerProcess | RedisServer) -> float:
    return sum(psutil.Process(server.process.pid).cpu_times()[:4])


def get_rss_megabytes(server: ServerProcess) -> float:
    return psutil.Process(server.process.pid).memory_info().rss / 1e6


class Cluster(AsyncExitStack):
    """Runs the cluster and its mock upstream server for the duration of an `async with` block.

    Other keyword arguments are toolsolve settings, such as `worker_concurrency=10`.
    """

    def __init__(self, gateway_count: int = 1, worker_count: int = 1, **settings: object) -> None:
        super().__init__()
        self._gateway_count = gateway_count
        self._worker_count = worker_count
        self._settings = settings

    async def __aenter__(self) -> Cluster:
        hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard_limit, 65_536), hard_limit))
        try:
            await self._start_servers()
        except BaseException:
            await self.aclose()
            raise
        return self

    async def _start_servers(self) -> None:
        self.directory = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.http = await self.enter_async_context(
            aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0),
                timeout=aiohttp.ClientTimeout(total=600),
                read_bufsize=2**24,
            )
        )
        self.redis = self.enter_context(RedisServer("--appendfsync", "everysec"))
        self.upstream = self.spawn_process([sys.executable, "-m", upstream.__name__])
        await self.wait_for_url(f"{self.upstream.url}/v1/models")
        self.gateways = [
            self._spawn_toolsolve("gateway", "--port") for _ in range(self._gateway_count)
        ]
        self.workers = [
            self._spawn_toolsolve("worker", "--metrics-port") for _ in range(self._worker_count)
        ]
        self.url = self.gateways[0].url
        for gateway in self.gateways:
            await self.wait_for_url(f"{gateway.url}/readyz")
        await wait_until(self._are_workers_ready, STARTUP_TIMEOUT_S)
        await self.put_source("bench", {"document": upstream.build_document(self.upstream.url)})

    @property
    def servers(self) -> list[ServerProcess | RedisServer]:
        return [*self.gateways, *self.workers, self.redis]

    def spawn_process(self, command: list, env: dict[str, str] | None = None) -> ServerProcess:
        """Start `command` with a free port appended as its last argument."""
        port = find_free_port()
        process = ServerProcess([*command, port], self.directory / f"{port}.log", port, env or {})
        self.callback(process.kill)
        return process

    async def put_source(self, name: str, source: dict) -> None:
        async with self.http.put(f"{self.url}/sources/{name}", json=source) as response:
            assert response.ok, await response.text()

    async def wait_for_url(self, url: str) -> None:
        async with asyncio.timeout(STARTUP_TIMEOUT_S):
            while True:
                with suppress(aiohttp.ClientError):
                    async with self.http.get(url) as response:
                        if response.ok:
                            return
                await asyncio.sleep(0.1)

    async def fetch_metrics(self, server: ServerProcess) -> dict[str, float]:
        async with self.http.get(f"{server.url}/metrics") as response:
            lines = (await response.text()).splitlines()
        samples = (line.rpartition(" ") for line in lines if not line.startswith("#"))
        return {name: float(value) for name, _, value in samples}

    async def _are_workers_ready(self) -> bool:
        metrics = await self.fetch_metrics(self.gateways[0])
        return any(
            name.startswith("toolsolve_workers_ready") and value == self._worker_count
            for name, value in metrics.items()
        )

    def _spawn_toolsolve(self, *arguments: str) -> ServerProcess:
        settings = {
            "redis_url": self.redis.url,
            "model_url": f"{self.upstream.url}/v1",
            "dialect": "tools",
            "data_dir": self.directory,
            "embedding_model": "none",
        } | self._settings
        env = {f"TOOLSOLVE_{name.upper()}": str(value) for name, value in settings.items()}
        return self.spawn_process([sys.executable, "-m", "toolsolve", *arguments], env)
