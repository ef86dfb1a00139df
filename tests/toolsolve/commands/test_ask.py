import asyncio
import json
import os
import signal
import sys
from signal import SIGINT

import pytest
from aiohttp import web

from app.core.task import TaskResult
from tests.support.commands import TOOLSOLVE, build_environment, run_process, start_process
from tests.support.endings import set_ending
from tests.support.model import ScriptedResponse, make_call_response
from tests.support.servers import find_free_port

ASK = (*TOOLSOLVE, "ask", "--solver", "dfsdt")
CONTROL_SEQUENCES = "[bold]\x1b]0;title\x07\x9b2J\u2028"


@pytest.fixture
def env(service):
    return build_environment(url=service.base_url) | {"COLUMNS": "200"}


@pytest.fixture
async def notes(service, servers):
    """Register a source with one read and one write; return the list of posted notes."""
    posted = []

    async def read_note(_):
        return web.json_response({"text": CONTROL_SEQUENCES})

    async def post_note(_):
        posted.append("note")
        return web.json_response({"saved": True})

    url = await servers.start([web.get("/note", read_note), web.post("/note", post_note)])
    operations = {"get": {"operationId": "read"}, "post": {"operationId": "post"}}
    document = {"openapi": "3.0.0", "paths": {"/note": operations}}
    response = await service.put("/sources/notes", json={"document": document, "base_url": url})
    response.raise_for_status()
    return posted


async def test_steps_go_to_stderr_and_the_answer_to_stdout_with_control_characters_escaped(
    model, notes, env
):
    model.script = [
        ScriptedResponse(CONTROL_SEQUENCES, (("read_for_notes", {}),)),
        f"It says {CONTROL_SEQUENCES}.",
    ]
    ask = await run_process(*ASK, "What does the note say?", env=env)
    assert ask.code == 0
    assert ask.stdout == "It says [bold]\\x1b]0;title\\x07\\x9b2J\u2028.\n"
    assert "→ read_for_notes()" in ask.stderr
    assert ask.stderr.count("[bold]") == 2
    assert not set(ask.stderr) & set("\x1b\x07\x9b")


async def test_json_option_prints_the_task_and_the_exit_code_reflects_its_status(model, env):
    model.script = [make_call_response("calculator", expression="1 + 1")]
    ask = await run_process(*ASK, "Add.", "--json", "--max-model-calls", "1", env=env)
    assert json.loads(ask.stdout)["status"] == "exhausted"
    assert (ask.code, ask.stderr) == (4, "")


async def test_invalid_request_and_unreachable_service_have_distinct_exit_codes(env):
    rejected = await run_process(*ASK, "Add.", "--tool", "abacus", env=env)
    assert (rejected.code, "abacus" in rejected.stderr) == (2, True)
    unreachable = await run_process(
        *ASK, "Add.", env=build_environment(url=f"http://127.0.0.1:{find_free_port()}")
    )
    assert (unreachable.code, "start `toolsolve serve`" in unreachable.stderr) == (3, True)


@pytest.fixture
def default_sigint():
    """Undo an ignored SIGINT, which a background shell job has and its children inherit."""
    previous_handler = signal.signal(SIGINT, signal.default_int_handler)
    yield
    signal.signal(SIGINT, previous_handler)


async def test_ctrl_c_cancels_the_task(service, model, env, default_sigint):
    model.script = lambda _: asyncio.Event().wait()
    async with start_process(*ASK, "Wait.", env=env) as ask:
        await ask.wait_for_output("tools:")
        assert await ask.stop(SIGINT) == 130
    [task] = (await service.get("/tasks")).json()["items"]
    assert task["status"] == "cancelled"


@pytest.mark.parametrize(
    ("user_input", "expected", "code"), [(b"y\n", ["note"], 0), (b"\n", [], 1)]
)
async def test_write_is_shown_and_sent_only_when_approved(
    model, notes, env, user_input, expected, code
):
    model.script = [make_call_response("post_for_notes"), "Done."]
    master_fd, terminal_fd = os.openpty()
    async with start_process(*ASK, "Post.", "--writes", "ask", env=env, stdin=terminal_fd) as ask:
        await ask.wait_for_output('"method": "POST"')
        assert notes == []
        os.write(master_fd, user_input)
        assert await ask.wait_for_exit() == code
    os.close(master_fd)
    os.close(terminal_fd)
    assert notes == expected


async def test_dropped_stream_resumes_without_losing_or_repeating_steps(service, model, servers):
    last_event_ids = []

    async def proxy_request(request):
        headers = {name: value for name, value in request.headers.items() if name != "Host"}
        if request.method == "POST":
            response = await service.post(
                request.path, content=await request.read(), headers=headers
            )
            return web.json_response(response.json())
        last_event_ids.append(request.headers.get("Last-Event-ID"))
        body = (await service.get(request.path, headers=headers)).content
        if len(last_event_ids) == 1:
            body = body.split(b"event: result")[0]
        return web.Response(body=body, content_type="text/event-stream")

    model.script = [make_call_response("calculator", expression="6 * 7"), "42."]
    url = await servers.start([web.route("*", "/{path:.*}", proxy_request)])
    ask = await run_process(*ASK, "Multiply.", env=build_environment(url=url))
    assert ask.stdout == "42.\n"
    assert (ask.stderr.count("→ calculator"), ask.stderr.count("✓ 42")) == (1, 1)
    assert [bool(event_id) for event_id in last_event_ids] == [False, True]


async def test_ask_imports_no_server_dependencies():
    imports = "import sys, toolsolve.cli, toolsolve.ask.session, toolsolve.ask.watcher"
    code = f"{imports}; print(*sys.modules)"
    modules = set(
        (await run_process(sys.executable, "-c", code, env=build_environment())).stdout.split()
    )
    assert "httpx2" in modules
    assert not modules & {"pydantic", "fastapi", "aiohttp", "redis", "numpy"}


async def test_input_typed_before_a_write_is_shown_does_not_approve_it(
    model, shop_service, shop, env
):
    model.script = [
        *(make_call_response("order_for_shop", item=item) for item in ("tea", "gin")),
        "Done.",
    ]
    master_fd, terminal_fd = os.openpty()
    async with start_process(*ASK, "Order.", "--writes", "ask", env=env, stdin=terminal_fd) as ask:
        await ask.wait_for_output("item=tea")
        os.write(master_fd, b"y\ny\n")
        await ask.wait_for_output("item=gin")
        os.write(master_fd, b"n\n")
        await ask.wait_for_exit()
    os.close(master_fd)
    os.close(terminal_fd)
    assert shop.received == [("order", "tea")]


@pytest.mark.parametrize(
    ("task_result", "expected_stdout", "expected_stderr"),
    [
        (TaskResult(status="answered", answer="None.", truncated=True), "None.\n", "only part of"),
        (
            TaskResult(status="gave_up", error="no", error_code="no_tool"),
            "",
            "gave_up: no [no_tool]",
        ),
    ],
)
async def test_truncation_warning_and_error_code_go_to_stderr_even_when_quiet(
    env, monkeypatch, task_result, expected_stdout, expected_stderr
):
    set_ending(monkeypatch, task_result)
    ask = await run_process(*TOOLSOLVE, "ask", "--quiet", "Which orders are late?", env=env)
    assert ask.stdout == expected_stdout
    assert expected_stderr in ask.stderr


async def test_a_program_runs_in_the_requested_timezone(env, model):
    code = "from datetime import datetime\nanswer = datetime.now().astimezone().strftime('%z')"
    model.script = [f"```python\n{code}\n```"]
    run = await run_process(*TOOLSOLVE, "ask", "Offset?", "--timezone", "Asia/Kathmandu", env=env)
    assert run.stdout == "+0545\n"
    assert "├─• from datetime import datetime" in run.stderr
