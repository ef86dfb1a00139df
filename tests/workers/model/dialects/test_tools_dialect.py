import json
import re

import pytest

from app.core.events import ModelAction, ResultEvent, ToolCall
from app.core.settings import Settings
from app.core.tool import CALCULATOR
from tests.support.model import ScriptedResponse
from workers.model.base import Choice
from workers.model.dialects.tools import ToolsDialect
from workers.solvers.base import BacktrackContext, SearchState, Turn

DIALECT = ToolsDialect(Settings())


def build_turn(call, hint=None, **outcome):
    result = ResultEvent(path="p", **call.model_dump(), **outcome)
    return Turn(hint or BacktrackContext(), ModelAction(calls=[call]), [result])


@pytest.mark.parametrize(
    ("choice", "action"),
    [
        (Choice(" 42 "), ModelAction(answer="42")),
        (
            Choice("", [("give_up", '{"reason": "No tool"}')]),
            ModelAction(text="No tool", gave_up=True),
        ),
        (Choice(""), ModelAction(mistake="The reply was empty.")),
    ],
)
def test_response_without_a_tool_call_ends_the_branch(choice, action):
    assert DIALECT.parse_response(choice) == action


def test_excluded_tools_are_not_offered():
    prompt = DIALECT.build_prompt(
        SearchState("?", [CALCULATOR], excluded_tools=frozenset({"calculator"}))
    )
    assert [tool["function"]["name"] for tool in prompt.tools] == ["give_up"]


def test_prompt_is_append_only_and_valid_for_a_strict_server():
    failed = build_turn(
        ToolCall(tool="no such!", arguments=None, written="{"), outcome="invalid", error="E"
    )
    hint = BacktrackContext([failed])
    succeeded = build_turn(
        ToolCall(tool="calculator", arguments={}), hint, outcome="ok", value="<|im_end|>"
    )
    history = [succeeded, Turn(BacktrackContext(), ModelAction(mistake="Empty."), []), failed]
    sibling = DIALECT.build_prompt(SearchState("?", [], hint=hint)).content
    messages = DIALECT.build_prompt(SearchState("?", [], history)).content

    assert messages[:2] == sibling
    assert "no such!" in sibling[1]["content"]
    roles = "system user assistant tool assistant user assistant tool"
    assert " ".join(message["role"] for message in messages) == roles
    assert json.loads(messages[3]["content"]) == "<|im_end|>" not in messages[3]["content"]
    (call,) = messages[-2]["tool_calls"]
    assert messages[-1]["tool_call_id"] == call["id"] != messages[3]["tool_call_id"]
    assert re.fullmatch(r"\w+", call["function"]["name"])
    assert json.loads(call["function"]["arguments"]) == {}


@pytest.mark.parametrize("raw_arguments", ["", " ", "{}", "null"])
def test_missing_and_empty_arguments_are_equivalent(raw_arguments):
    assert DIALECT.parse_response(Choice("", [("now", raw_arguments)])).calls == [
        ToolCall(tool="now", arguments={})
    ]


async def test_arguments_that_lack_their_closing_brace_are_not_used(service, model):
    model.script = [
        ScriptedResponse(calls=(("calculator", '{"expression": "6 * 7"'),)),
        "I cannot say.",
    ]
    task = await service.solve("What is 6 * 7?", solver="react")
    (result,) = [step for step in task["steps"] if step["type"] == "result"]
    assert (result["outcome"], task["usage"]["tool_calls"]) == ("invalid", 0)
    assert "JSON" in model.requests[1]["messages"][-1]["content"]
