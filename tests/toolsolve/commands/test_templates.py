import json

import pytest

from app.core.events import ResultEvent
from app.core.settings import Settings
from tests.support.data import get_public_data
from tests.support.servers import find_free_port
from tests.support.toolllama import build_tool
from toolsolve.commands.templates import templates
from toolsolve.errors import CommandError
from workers.model.dialects.toolllama import ToolLlamaDialect
from workers.model.dialects.toolllama.parser import parse_action
from workers.solvers.base import BacktrackContext, SearchState, Turn


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLSOLVE_DATA_DIR", str(tmp_path))
    names = ("training_conversations", "answer_file")
    return [get_public_data(f"toolbench/{name}.json") for name in names]


def render_prompt(state):
    return ToolLlamaDialect(Settings()).build_prompt(state).content


def build_turn(reply, observation):
    action, value = parse_action(reply), json.loads(observation)["response"]
    return Turn(
        BacktrackContext(),
        action,
        [ResultEvent(path="", outcome="ok", value=value, **dict(action.calls[0]))],
    )


def test_training_conversations_are_rendered_byte_for_byte(files):
    templates(*map(str, files))
    for sample in json.loads(files[0].read_bytes()):
        messages = sample["conversations"]
        system, user, *later_turns = (message["value"] for message in messages)
        descriptions = {
            "api_description": system.partition("1.olato_quotes: ")[2].partition("\n")[0],
            "description": "It shows random quotes",
        }
        kinds = ("love", "success", "motivation")
        tools = [build_tool(f"{kind}_quote_for_olato_quotes", **descriptions) for kind in kinds]
        history = [
            build_turn(*pair) for pair in zip(later_turns[:-1:2], later_turns[1::2], strict=True)
        ]
        expected = "".join(
            f"{message['from'].title()}: {message['value']}\n" for message in messages
        )
        prompt = render_prompt(SearchState(user.splitlines()[1], tools, history))
        assert f"{prompt}{later_turns[-1][1:]}\n" == expected


def test_sibling_turns_are_rendered_byte_for_byte(files):
    templates(*map(str, files))
    conversations = json.loads(files[1].read_bytes())["answer_generation"]["train_messages"]
    for conversation, has_history in ((conversations[0], False), (conversations[2], True)):
        expected = conversation[-2]["content"]
        (tried,), _ = json.JSONDecoder().raw_decode(expected, expected.index("[\n"))
        reply = f"Action: {tried['name']}\nAction Input: {tried['arguments']}"
        history = [build_turn(reply, conversation[-3]["content"])] if has_history else []
        state = SearchState(
            "", [], history, BacktrackContext([build_turn(reply, tried["function_output"])])
        )
        assert render_prompt(state).endswith(f"\nUser: {expected}\nAssistant: \n")


def test_template_syntax_in_the_data_is_escaped(files, tmp_path):
    samples = json.loads(files[0].read_bytes())
    samples[0]["conversations"][0]["value"] = (
        "{{ 6 * 7 }}{% x" + samples[0]["conversations"][0]["value"]
    )
    (tmp_path / "odd.json").write_text(json.dumps(samples))
    templates(str(tmp_path / "odd.json"), str(files[1]))
    assert render_prompt(SearchState("", [])).startswith("System: {{ 6 * 7 }}{% x")


def test_invalid_file_is_named_and_nothing_is_written(files, tmp_path):
    for invalid_path in (
        files[0],
        tmp_path / "absent.json",
        f"http://127.0.0.1:{find_free_port()}/a.json",
    ):
        with pytest.raises(CommandError, match=str(invalid_path)):
            templates(str(files[0]), str(invalid_path))
    assert not (tmp_path / "templates").exists()


def test_data_dir_is_read_from_the_secrets_directory(files, tmp_path, monkeypatch):
    (tmp_path / "TOOLSOLVE_DATA_DIR").write_text(str(tmp_path / "data"))
    monkeypatch.setenv("TOOLSOLVE_SECRETS_DIR", str(tmp_path))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("TOOLSOLVE_DATA_DIR")
    templates(*map(str, files))
    assert list(tmp_path.glob("data/templates/toolllama/*.jinja"))
