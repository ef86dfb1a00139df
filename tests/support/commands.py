"""Run `toolsolve` and other programs as child processes."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from tests.support.servers import wait_until
from tests.support.service import ServiceClient

BIN = Path(sys.executable).parent
TOOLSOLVE = (sys.executable, "-P", "-m", "toolsolve")


def find_program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not on PATH")


def build_environment(**settings):
    """Copy this process's environment with only `settings` set. Encoders default to off."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("TOOLSOLVE_", "OTEL_"))
    }
    settings = {"embedding_model": "none", "rerank_model": "none"} | settings
    overrides = {f"TOOLSOLVE_{name.upper()}": str(value) for name, value in settings.items()}
    return inherited | overrides | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}


class ChildProcess:
    """A subprocess and the output that it has written so far."""

    def __init__(self, process):
        self.process = process
        self.stdout = self.stderr = ""
        self._readers = asyncio.gather(self._read_stream("stdout"), self._read_stream("stderr"))

    async def _read_stream(self, name):
        async for line in getattr(self.process, name):
            setattr(self, name, getattr(self, name) + line.decode())

    async def wait_for_output(self, pattern):
        def find_match():
            match = re.search(pattern, self.stdout + self.stderr)
            assert match or not self._readers.done(), self.stdout + self.stderr
            return match

        return await wait_until(find_match, timeout_s=120)

    async def wait_for_exit(self):
        await asyncio.wait_for(self._readers, 120)
        return await self.process.wait()

    async def stop(self, signal):
        self.process.send_signal(signal)
        return await self.wait_for_exit()

    async def create_client(self, **options):
        url = (await self.wait_for_output(r'(?:ready at |"url": ")(http://[\w.:]+)'))[1]
        return ServiceClient(base_url=url, timeout=60, verify=False, **options)


@asynccontextmanager
async def start_process(*command, env, stdin=subprocess.DEVNULL, cwd=None):
    pipes = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    process = await asyncio.create_subprocess_exec(*command, env=env, cwd=cwd, **pipes)
    child = ChildProcess(process)
    try:
        yield child
    finally:
        if process.returncode is None:
            process.kill()
        await child.wait_for_exit()


async def run_process(*command, env, cwd=None):
    """Run `command` to completion, and return the process with its exit status in `code`."""
    async with start_process(*command, env=env, cwd=cwd) as child:
        child.code = await child.wait_for_exit()
    return child
