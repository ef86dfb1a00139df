import asyncio
import signal
from subprocess import PIPE

from toolsolve.server.embedded import child_process
from toolsolve.server.embedded.child_process import spawn_child_process


async def test_exited_child_provides_its_output_and_exit_code():
    async with spawn_child_process(["sh", "-c", "echo done; exit 3"], stdout=PIPE) as process:
        assert await asyncio.wait_for(process.communicate(), 30) == (b"done\n", None)
    assert process.returncode == 3


async def test_child_that_ignores_sigterm_is_killed(monkeypatch):
    monkeypatch.setattr(child_process, "TERMINATION_TIMEOUT_S", 0.1)
    async with spawn_child_process(
        ["sh", "-c", "trap '' TERM; echo ready; sleep 60"], stdout=PIPE
    ) as process:
        await process.stdout.readline()
    assert process.returncode == -signal.SIGKILL
