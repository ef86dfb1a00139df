import asyncio
import json
import re
import signal

import pytest
from aiohttp import web

from app.core.task import SolveRequest
from tests.support.commands import TOOLSOLVE, build_environment, start_process
from tests.support.lab import get_last_message, read_json_lines, run_command
from tests.support.model import make_call_response
from tests.support.servers import wait_until
from toolsolve.errors import CommandError, UnreachableError
from toolsolve.lab.evaluation.records import read_run
from toolsolve.lab.replay import Replay
from workers.solvers import dfsdt


@pytest.fixture
def question_file(tmp_path):
    path = tmp_path / "quiz.csv"
    rows = (f"Say {number}?,{number},{1 + number // 3}\n" for number in range(1, 5))
    path.write_text("question,answer,steps\n" + "".join(rows))
    return path


@pytest.fixture
def run_dir(tmp_path):
    return tmp_path / "run"


def extract_number(request):
    return int(re.search(r"Say (\d)", get_last_message(request))[1])


def answer_correctly(request):
    return f"The answer is {extract_number(request)}."


def read_summary(run_dir):
    return json.loads((run_dir / "summary.json").read_text())


async def test_each_status_is_counted_separately_and_included_in_the_denominator(
    served, model, question_file, run_dir, capsys
):
    async def generate_reply(request):
        if extract_number(request) == 4:
            await asyncio.Event().wait()
        return {1: answer_correctly(request), 2: "", 3: web.Response(status=401)}[
            extract_number(request)
        ]

    model.script = generate_reply
    limits = '{"limits": {"timeout_s": 1}}'
    await run_command(
        "eval", question_file, "--solver", "cot", "--out", run_dir, "--request", limits
    )
    summary = read_summary(run_dir)
    statuses = {"answered": 1, "gave_up": 1, "exhausted": 1, "failed": 1, "cancelled": 0}
    assert (summary["accuracy"], summary["statuses"]) == (0.25, statuses)
    assert summary["interval"][0] < 0.25 < summary["interval"][1]
    assert [group["accuracy"] for group in summary["by_steps"].values()] == [0.5, 0]
    assert len(read_json_lines(run_dir / "records.jsonl")) == 4
    assert re.search(r"accuracy, % +25.0", capsys.readouterr().out)


async def test_killed_run_resumes_without_losing_or_repeating_questions(
    served, model, question_file, run_dir
):
    response_gate = asyncio.Event()

    async def generate_reply(request):
        if extract_number(request) > 1:
            await response_gate.wait()
        return answer_correctly(request)

    model.script = generate_reply
    command = ("eval", question_file, "--solver", "cot", "--out", run_dir, "--concurrency", "2")
    async with start_process(
        *TOOLSOLVE, *command, env=build_environment(url=served.base_url)
    ) as first_process:
        await wait_until(lambda: len(model.requests) == 3, timeout_s=60)
        with pytest.raises(CommandError, match="another command is writing"):
            await run_command(*command)
        await first_process.stop(signal.SIGKILL)
    with (run_dir / "records.jsonl").open("a") as records:
        records.write('{"key": "quiz/2", "sta')
    response_gate.set()
    await run_command(*command)
    assert sorted(map(extract_number, model.requests)) == [1, 2, 3, 4]
    assert [record["correct"] for record in read_json_lines(run_dir / "records.jsonl")] == [
        True
    ] * 4


async def test_run_accepts_new_questions_but_rejects_changes(served, model, question_file, run_dir):
    model.script = answer_correctly
    await run_command("eval", question_file, "--solver", "cot", "--out", run_dir, "--limit", 2)
    await run_command("eval", question_file, "--solver", "cot", "--out", run_dir, "--limit", 3)
    assert (len(model.requests), read_summary(run_dir)["questions"]) == (3, 3)
    with pytest.raises(CommandError, match="was started with request"):
        await run_command("eval", question_file, "--solver", "coa", "--out", run_dir)
    question_file.write_text("question,answer\nSay 9?,9\n")
    with pytest.raises(CommandError, match="quiz/1 or its answer has changed"):
        await run_command("eval", question_file, "--solver", "cot", "--out", run_dir)


async def test_invalid_option_stops_the_run_but_a_rejected_question_is_recorded(
    served, model, question_file, run_dir
):
    model.script = answer_correctly
    with pytest.raises(CommandError, match="nowhere"):
        await run_command("eval", question_file, "--tools", "nowhere", "--out", run_dir)
    question_file.write_text(f"question,answer\nSay 1?,1\n{'long ' * 7000},2\n")
    await run_command("eval", question_file, "--solver", "cot", "--out", run_dir)
    assert (read_summary(run_dir)["accuracy"], read_summary(run_dir)["statuses"]["failed"]) == (
        0.5,
        1,
    )


async def test_run_is_scored_and_replayed_offline_from_its_records(
    served, shop_service, model, shop, question_file, run_dir, monkeypatch
):
    model.script = [
        make_call_response("missing_for_shop", item="x"),
        make_call_response("price_for_shop", item="x"),
        "1",
    ]
    command = ("eval", question_file, "--solver", "dfsdt", "--out", run_dir, "--limit")
    await run_command(*command, 1)
    online_summary = read_summary(run_dir)
    (run_dir / "summary.json").unlink()
    monkeypatch.setenv("TOOLSOLVE_URL", "http://")
    await run_command(*command, 1)
    assert read_summary(run_dir) == online_summary
    with pytest.raises(UnreachableError):
        await run_command(*command, 2)

    replay = Replay(read_run(run_dir)[1]["quiz/1"].steps)
    result = await dfsdt.solve(replay.build_context(SolveRequest(query="Say 1?", solver="dfsdt")))
    assert result.answer == "1"
    assert replay.states["dfsdt/1.0"].history[0].results[0].value == {"item": "x", "price": 1}
    assert (len(model.requests), len(shop.received)) == (3, 2)


async def test_runs_are_compared_by_step_count_on_shared_questions(
    served, model, question_file, tmp_path
):
    before, after, comparison_path = tmp_path / "before", tmp_path / "after", tmp_path / "gain.json"
    model.script = lambda request: "The answer is 1."
    await run_command("eval", question_file, "--solver", "cot", "--out", before)
    model.script = answer_correctly
    await run_command("eval", question_file, "--solver", "cot", "--out", after, "--limit", 3)
    await run_command(
        "compare", before, after, "--out", comparison_path, "--plot", tmp_path / "gain.svg"
    )
    comparison = json.loads(comparison_path.read_text())
    assert (comparison["questions"], comparison["gain"]) == (3, pytest.approx(2 / 3))
    assert {steps: group["gain"] for steps, group in comparison["by_steps"].items()} == {
        "1": 0.5,
        "2": 1,
    }
    assert "n=3" in (tmp_path / "gain.svg").read_text()
