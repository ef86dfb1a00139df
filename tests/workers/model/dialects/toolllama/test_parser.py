import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import searches
from tests.support.toolllama import GIVE_UP, format_action, format_answer
from workers.model.dialects.toolllama.parser import parse_action

FINISH = 'Action: Finish\nAction Input: {"return_type": "give_answer", "final_answer": '
FRAGMENTS = [
    "Thought:",
    "\nAction: ",
    "\nAction Input: ",
    "Finish",
    FINISH,
    "\\ud83d",
    *'{}"\\\n a',
]


@pytest.mark.parametrize(
    "prefix",
    ["Thought: \nAction: ", "\nThought:\nAction: ", "Action: ", "\r\nAction:", "", "Function: "],
)
def test_the_thought_may_be_empty_or_missing(prefix):
    action = parse_action(f'{prefix}find_for_shop\nAction Input: {{"q": 1}}')
    assert action.text == ""
    assert [(call.tool, call.arguments) for call in action.calls] == [("find_for_shop", {"q": 1})]


def test_thought_may_span_lines_and_mention_actions():
    thought = "Plan:\n1. The first Action: search.\n\nAction:\n2. Answer."
    assert parse_action(format_action("find", thought)).text == thought


@pytest.mark.parametrize("suffix", ["", "\nAction Input:", "\nAction Input: {}"])
def test_no_arguments_are_an_empty_object(suffix):
    assert parse_action(f"Action: ping{suffix}").calls[0].arguments == {}


@pytest.mark.parametrize("raw_arguments", ['{"amount": 12', "[1]", '{"amount": NaN}', "[" * 10_000])
def test_malformed_arguments_are_kept_but_never_repaired(raw_arguments):
    (call,) = parse_action(f"Action: pay\nAction Input: {raw_arguments}").calls
    assert (call.arguments, call.written) == (None, raw_arguments)


@pytest.mark.parametrize(
    ("raw_arguments", "expected"),
    [
        ('"One\nTwo"\n}', "One\nTwo"),
        ('"See "Jaws" first."}', 'See "Jaws" first.'),
        ('"C:\\\\"} That is all.', "C:\\"),
        ('"Caf\\u00e9 \\ud83d', "Café "),
        ('{"km": 12}}', '{"km":12}'),
        ("0}", "0"),
    ],
)
def test_answer_is_extracted_from_malformed_json(raw_arguments, expected):
    assert parse_action(FINISH + raw_arguments).answer == expected


@pytest.mark.parametrize(
    "response",
    ["", "I am sorry.", "Action Input: {}", "Action: Look it up\nAction Input: {}", FINISH + '""}'],
)
def test_response_without_an_action_is_a_mistake(response):
    assert parse_action(response).mistake


def test_a_give_up_needs_no_closing_brace():
    assert parse_action(GIVE_UP[:-3]).gave_up


@given(st.text(min_size=1), st.data())
def test_truncated_answer_is_a_prefix_of_the_original(text, data):
    response = format_answer(text)
    assert parse_action(response).answer == text
    start = response.index('"final_answer": "') + len('"final_answer": "')
    parsed_answer = (
        parse_action(response[: data.draw(st.integers(start, len(response)))]).answer or ""
    )
    assert text.startswith(parsed_answer)
    assert parse_action(response[:-3]).answer == text


@given(st.dictionaries(st.text().filter(bool), st.text() | st.integers() | st.booleans()))
def test_arguments_round_trip(arguments):
    assert parse_action(format_action("find", **arguments)).calls[0].arguments == arguments


@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3)).map("".join))
def test_any_response_is_exactly_one_serializable_action(response):
    action = parse_action(response)
    assert sum(map(bool, (action.calls, action.answer, action.gave_up, action.mistake))) == 1
    assert json.loads(action.model_dump_json())["text"] == action.text


def test_every_recorded_response_is_parsed_as_toolbench_parsed_it():
    for search in searches.load_recorded_searches():
        offered = {spec["name"] for spec in search.functions}
        for turn in search.turns:
            action = parse_action(turn.reply)
            assert bool(action.answer) == (turn.code == searches.ANSWER), turn
            assert action.gave_up == (turn.code == searches.GIVE_UP), turn
            called = [call.tool for call in action.calls if call.tool in offered]
            assert called == [name for name in [turn.function] if name in offered], turn
