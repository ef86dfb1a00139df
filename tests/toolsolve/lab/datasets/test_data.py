import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.core.settings import Settings
from tests.support.data import get_public_data
from tests.support.lab import add_toolbench_shop, get_last_message, read_json_lines, run_command
from toolsolve.errors import CommandError
from toolsolve.lab.datasets.gsm8k import convert_rationale
from toolsolve.lab.files import write_rows
from toolsolve.lab.training.examples import read_examples, render_examples


@pytest.fixture
def output_path(tmp_path):
    return tmp_path / "out.jsonl"


@pytest.fixture
def build_chains(tmp_path, output_path):
    async def run_data_command(rows, *options):
        write_rows(tmp_path / "in.jsonl", rows)
        await run_command("data", "coa", tmp_path / "in.jsonl", "--out", output_path, *options)
        return [row["chain"] for row in read_json_lines(output_path)]

    return run_data_command


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("in.jsonl --out in.jsonl", "overwritten"),
        ("in.jsonl --out a.jsonl --plain ./a.jsonl", "overwritten"),
        (". --out in.jsonl", "input directory"),
        ("in.jsonl --out a.csv", "must end in"),
    ],
)
async def test_output_path_never_overwrites_another_file_of_the_command(
    tmp_path, monkeypatch, arguments, expected_message
):
    monkeypatch.chdir(tmp_path)
    rows = [{"question": "How many?", "answer": "It is <<1+2=3>>3.\n#### 3"}]
    write_rows(tmp_path / "in.jsonl", rows)
    with pytest.raises(CommandError, match=expected_message):
        await run_command("data", "coa", *arguments.split())
    assert read_json_lines(tmp_path / "in.jsonl") == rows


async def test_calculator_annotations_become_chains_and_plain_reasoning(
    build_chains, tmp_path, capsys
):
    answers = [
        "Half is $48/2 = $<<48/2=24>>24.\nA total of 48+24 = <<48+24=72>>72 coins.\n#### 72",
        "She has 5*5 = <<5*5=26>>26.\n#### 26",
        "Plainly seven.\n#### 7",
    ]
    rows = [{"question": "How many?", "answer": answer} for answer in answers]
    assert await build_chains(rows, "--plain", tmp_path / "plain.jsonl") == [
        "Half is [48 / 2 = y1].\nA total of [48 + y1 = y2] coins.\nThe answer is y2."
    ]
    assert [row["reasoning"] for row in read_json_lines(tmp_path / "plain.jsonl")] == [
        "Half is 48 / 2 = 24.\nA total of 48 + 24 = 72 coins.\nThe answer is 72."
    ]
    assert "Kept 1 of 3" in capsys.readouterr().out


async def test_ninety_percent_of_gsm8k_is_kept_and_can_be_balanced(output_path, capsys):
    source = get_public_data("maths/gsm8k_train.jsonl")
    await run_command("data", "coa", source, "--out", output_path, "--limit", 300, "--balance", 20)
    assert int(re.search(r"Kept (\d+) of 300", capsys.readouterr().out)[1]) >= 270
    assert [min(row["steps"], 5) for row in read_json_lines(output_path)] == [1, 2, 3, 4, 5] * 4


@given(st.lists(st.sampled_from([*"10.,$=+/( x", "<<", ">>", "<<1+1=2>>"])).map("".join))
def test_any_rationale_converts_to_a_chain(rationale):
    assert "\nThe answer is " in convert_rationale(rationale, "2")


async def test_generated_math_chain_is_kept_only_if_correct_and_free_of_the_answer(
    served, model, build_chains
):
    chains = {"A": "[3 + 4 = y1]", "B": "[3 * 4 = y1]", "C": "[7 + 0 = y1]"}
    model.script = lambda request: f"{chains[get_last_message(request)[-2]]} The answer is y1."
    rows = [{"input": f"Add 3 and 4, {name}?", "target": 7} for name in chains]
    assert (
        await build_chains(rows) == await build_chains(rows) == ["[3 + 4 = y1] The answer is y1."]
    )
    assert len(model.requests) == 3


async def test_document_chain_must_find_the_gold_articles_without_naming_them(
    served, model, build_chains
):
    articles = [
        {"title": "Salt Road", "text": "Salt Road is a novel."},
        {"title": "Edith Marsh", "text": "Edith Marsh, an author, was born in Aldwick."},
    ]
    assert (await served.put("/sources/wiki", json={"articles": articles})).is_success
    first_step = "[Salt Road -Wiki-> y1]"
    chains = {
        "A": f"{first_step} [author -Wiki-> y2]",
        "B": first_step,
        "C": f"{first_step} [Edith Marsh -Wiki-> y2]",
    }
    model.script = lambda request: chains[get_last_message(request)[-2]]
    facts = [[article["title"], 0] for article in articles]
    rows = [
        {"question": f"Where was Salt Road's author born, {name}?", "answer": "Aldwick"}
        | {"supporting_facts": facts}
        for name in chains
    ]
    assert await build_chains(rows, "--tools", "wiki") == [chains["A"]]


class TestToolBench:
    @pytest.fixture
    def settings(self, settings):
        return settings.model_copy(update={"dialect": "toolllama"})

    async def test_successful_paths_are_written_as_the_served_prompts(
        self, served, shop, model, output_path, monkeypatch, tmp_path
    ):
        def format_action(name, **arguments):
            return f"Thought: Go on.\nAction: {name}\nAction Input: {json.dumps(arguments)}"

        def generate_reply(request):
            text = request.get("prompt") or get_last_message(request)
            names = re.findall(r"""["']name["']: ["'](\w+_for_\w+)""", text)
            if "messages" in request:
                return json.dumps({"request": f"Use {' '.join(names)}.", "functions": names})
            if "\nFunction: " in text:
                return format_action("Finish", return_type="give_answer", final_answer="Three.")
            if "\nUser: " not in text.partition("Use ")[2]:
                return format_action("Finish", return_type="give_up_and_restart")
            return format_action(next(name for name in names if "missing" not in name), item="tea")

        await add_toolbench_shop(served, shop)
        model.script = generate_reply
        monkeypatch.setenv("TOOLSOLVE_MODEL_URL", model.url)
        monkeypatch.setenv("TOOLSOLVE_DATA_DIR", str(tmp_path))
        await run_command("data", "toolbench", "--out", output_path, "--count", 1)

        samples = [row["conversations"] for row in read_json_lines(output_path)]
        roles = ["system", "user", "user", "assistant", "function", "assistant"]
        assert [[turn["from"] for turn in sample] for sample in samples] == [roles[:4], roles] * 3
        prompts = [request["prompt"] for request in model.requests if "prompt" in request]
        for example in render_examples(read_examples([output_path]), Settings(), chat_format=False):
            assert example["prompt"] + example["completion"].partition("Thought:")[0] in prompts
        assert not any("order_for" in prompt for prompt in prompts)
