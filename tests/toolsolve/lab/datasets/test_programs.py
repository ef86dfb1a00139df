import json

import pytest

from tests.support.demo import JOIN_PROGRAM, JOIN_QUESTION, serve_demo_source
from tests.support.lab import read_json_lines, run_command
from tests.support.shop import DOCUMENT
from toolsolve.lab.files import write_rows
from toolsolve.lab.training.examples import (
    hash_examples,
    read_examples,
    render_examples,
    write_templates,
)


@pytest.fixture
def settings(settings):
    return settings.model_copy(update={"dialect": "json"})


@pytest.fixture
def export_programs(served, tmp_path):
    async def run_data_command(*pairs):
        rows = [{"question": question, "answer": answer} for question, answer in pairs]
        write_rows(tmp_path / "in.jsonl", rows)
        paths = (tmp_path / "in.jsonl", "--out", tmp_path / "out.jsonl")
        await run_command("data", "programs", *paths, "--concurrency", 1)
        return read_json_lines(tmp_path / "out.jsonl")

    return run_data_command


async def test_verified_programs_are_trained_with_the_served_prompt(
    served, model, export_programs, tmp_path
):
    failing_program = "```python\nanswer = flight_distance('Oslo', 'Rome')['kilometres']\n```"
    repaired_program = failing_program.replace("flight", "map")
    model.script = [JOIN_PROGRAM, JOIN_PROGRAM, failing_program, repaired_program]
    pairs = [(JOIN_QUESTION, 16), ("How many cities?", 52), ("From Oslo to Rome?", 2006)]
    async with serve_demo_source(served):
        first_rows = await export_programs(*pairs[:2])
        rows = await export_programs(*pairs)

    assert [row["question"] for row in rows] == [JOIN_QUESTION, "From Oslo to Rome?"]
    assert (rows[:1], len(model.requests)) == (first_rows, 4)
    examples = read_examples([tmp_path / "out.jsonl"])
    settings = write_templates(examples, tmp_path / "tuned")
    assert render_examples(examples, settings, chat_format=True) == [
        {
            "prompt": model.requests[index]["messages"],
            "completion": [{"role": "assistant", "content": program}],
        }
        for index, program in ((0, JOIN_PROGRAM), (3, repaired_program))
    ]
    assert hash_examples(examples[:1]) != hash_examples(examples[1:])


async def test_a_program_whose_prompt_cannot_be_rebuilt_is_dropped(
    served, shop, model, export_programs, capsys
):
    await shop.register_source(served)
    model.script = [
        "```python\nprint(price_for_shop(item='tea'))\n```",
        "```python\nanswer = price_for_shop(item='tea')['price']\n```",
    ]
    assert await export_programs(("What does tea cost?", 3)) == []
    assert "1 dropped: its prompt shows an inferred result type" in capsys.readouterr().out


@pytest.mark.parametrize("solver", ["program", "auto"])
async def test_eval_scores_programs_and_rescores_them_offline(
    served, model, tmp_path, monkeypatch, solver
):
    model.script = [JOIN_PROGRAM, "```python\nask_user('Which one?')\n```"]
    rows = [{"question": question, "answer": 16} for question in (JOIN_QUESTION, "How far?")]
    write_rows(tmp_path / "in.jsonl", rows)
    command = ["eval", tmp_path / "in.jsonl", "--out", tmp_path / "run", "--solver", solver]
    async with serve_demo_source(served):
        await run_command(*command, "--concurrency", 1)
    (tmp_path / "run/summary.json").unlink()
    monkeypatch.setenv("TOOLSOLVE_URL", f"{served.base_url}/missing")
    await run_command(*command)

    assert json.loads((tmp_path / "run/summary.json").read_text())["accuracy"] == 0.5
    answered, unanswered = read_json_lines(tmp_path / "run/records.jsonl")
    assert answered["steps"][-1]["code"] in JOIN_PROGRAM
    assert unanswered["error_code"] == "needs_input"


async def test_declared_pagination_hides_the_same_parameters_in_training(
    served, shop, model, export_programs, settings, tmp_path
):
    pagination = {"tools": ["stock*"], "scheme": "page", "parameter": "item"}
    source = {"document": DOCUMENT, "base_url": shop.url, "pagination": pagination}
    (await served.put("/sources/shop", json=source)).raise_for_status()
    model.script = ["```python\nanswer = price_for_shop(item='tea')['price']\n```"]
    await export_programs(("What does tea cost?", 3))

    examples = read_examples([tmp_path / "out.jsonl"])
    (row,) = render_examples(examples, settings, chat_format=True)
    assert row["prompt"] == model.requests[0]["messages"]
    assert "def stock_for_shop()" in row["prompt"][-1]["content"]
