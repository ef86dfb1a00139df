import asyncio
import json
import subprocess
from signal import SIGINT, SIGKILL, SIGTERM

from tests.support.commands import TOOLSOLVE, build_environment, run_process, start_process
from tests.support.model import make_call_response
from tests.support.servers import RedisServer, find_free_port, wait_until
from tests.support.service import filter_steps, read_events

OSLO_TO_ROME = {"from_city": "Oslo", "to_city": "Rome"}


def list_processes():
    """Return the parent id and group id of every live process, by process id."""
    table = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,pgid=,stat="], text=True)
    rows = map(str.split, table.splitlines())
    return {
        int(pid): (int(parent), int(group)) for pid, parent, group, state in rows if state[0] != "Z"
    }


def get_child_groups(command):
    return {group for parent, group in list_processes().values() if parent == command.process.pid}


def have_all_exited(groups):
    return not groups & {group for _, group in list_processes().values()}


async def test_printed_curl_command_works_and_the_task_survives_sigkill(model, tmp_path):
    model.script = [
        make_call_response("flight_distance_for_demo", **OSLO_TO_ROME),
        make_call_response("map_distance_for_demo", **OSLO_TO_ROME),
        "2,006 km.",
    ]
    env = build_environment(model_url=model.url, dialect="tools", data_dir=tmp_path)
    async with start_process(*TOOLSOLVE, "serve", "--demo", "--port", "0", env=env) as serve:
        line = (await serve.wait_for_output(r"curl .*"))[0].replace('"}', '", "solver": "dfsdt"}')
        task = json.loads((await run_process("sh", "-c", line, env=env)).stdout)
        assert task["answer"] == "2,006 km."
        assert [step["value"] for step in filter_steps(task, "result")] == [
            None,
            {"kilometres": 2006},
        ]
        assert len(filter_steps(task, "backtrack")) == 1
        killed_groups = get_child_groups(serve)
        await serve.stop(SIGKILL)

    async with start_process(*TOOLSOLVE, "serve", "--port", "0", env=env) as serve:
        async with await serve.create_client() as service:
            assert await service.get_task(task["id"]) == task
        child_groups = get_child_groups(serve)
        assert await serve.stop(SIGINT) == 0
    assert killed_groups and child_groups and have_all_exited(killed_groups | child_groups)
    assert "Traceback" not in serve.stderr


async def test_roles_wait_for_dependencies_and_an_open_stream_does_not_delay_shutdown(
    model, servers, tmp_path
):
    redis, model_port = RedisServer(), find_free_port()
    env = build_environment(
        redis_url=redis.url,
        model_url=f"http://127.0.0.1:{model_port}/v1",
        dialect="tools",
        data_dir=tmp_path,
        drain_s=600,
    )
    async with (
        start_process(*TOOLSOLVE, "gateway", "--port", "0", env=env) as gateway,
        start_process(*TOOLSOLVE, "worker", "--metrics-port", "0", env=env) as worker,
    ):
        await gateway.wait_for_output("waiting for Redis")
        await worker.wait_for_output("waiting for Redis")
        with redis:
            await worker.wait_for_output("waiting for the model")
            async with await gateway.create_client() as service:
                model.script = ["Yes."]
                await servers.start(model.get_routes(), model_port)
                assert (await service.solve(solver="dfsdt"))["answer"] == "Yes."

                model.script = lambda _: asyncio.Event().wait()
                task_id = await service.submit_task(solver="dfsdt")
                await wait_until(lambda: len(model.requests) == 2)
                async with service.stream("GET", f"/tasks/{task_id}/events") as stream:
                    assert await gateway.stop(SIGTERM) == 0
                    assert "done" not in [event.name async for event in read_events(stream)]

            worker.process.send_signal(SIGTERM)
            await worker.wait_for_output("signal again")
            assert await worker.stop(SIGTERM) == 0
    log_lines = map(json.loads, (gateway.stderr + worker.stderr).splitlines())
    assert [line for line in log_lines if line["level"] == "error"] == []


async def test_startup_error_is_one_line(tmp_path):
    env = build_environment(data_dir=tmp_path, config="missing.yaml")
    serve = await run_process(*TOOLSOLVE, "serve", "--port", "0", env=env)
    [line] = serve.stderr.splitlines()
    assert line.startswith("toolsolve: missing.yaml")
    assert serve.code == 2
