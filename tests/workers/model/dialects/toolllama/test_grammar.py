"""Samples random sentences from the grammar, and checks that each one is a valid action."""

import json
import random
import re
from functools import cache

import jsonschema_rs

from tests.support.toolllama import build_tool
from workers.model.dialects.toolllama.grammar import build_action_grammar
from workers.model.dialects.toolllama.parser import parse_action

ITEM = re.compile(r'\s*("(?:\\.|[^"\\])*"|\[(?:\\.|[^]\\])*]|[\w-]+|[()|])([?*+]|\{[\d,]+})?')
REPEATS = {"": (1, 1), "?": (0, 1), "*": (0, 2), "+": (1, 2)}
# With no "d", a \u escape is never half of a surrogate pair.
ALPHABET = 'abAf019 :{}"\\/\n\t\x00é-+e'

ADDRESS = {
    "properties": {"zip": {"type": "integer"}, "flat": {"type": "null"}},
    "required": ["zip"],
}
TOOLS = [
    build_tool("ping"),
    build_tool("list_for_商店", {"a": {"type": "boolean"}, "b": {"type": "number"}, "c": True}),
    build_tool(
        "order_for_shop",
        {
            "note": {"type": ["string", "null"]},
            'si"ze\\': {"enum": ['5" disk', "línea\n", 3, None]},
            "to": {"type": "array", "items": {"type": "object", **ADDRESS}},
            "when": {"anyOf": [{"const": "now"}, {"type": "integer"}]},
            "extra": {"type": "object"},
        },
        required=['si"ze\\', "to", "undescribed"],
    ),
]


@cache
def parse_rule(body):
    """Parse a rule into a list of alternatives, each a list of (node, min_count, max_count)."""
    stack = [[[]]]
    for item, repeat in ITEM.findall(body):
        if item == "(":
            stack.append([[]])
        elif item == "|":
            stack[-1].append([])
        else:
            counts = REPEATS.get(repeat) or json.loads(f"[{repeat[1:-1]}]")
            node = stack.pop() if item == ")" else item
            stack[-1][-1].append((node, counts[0], counts[-1]))
    return stack[0]


def sample_sentence(rules, node, rng):
    if isinstance(node, list):
        return "".join(
            sample_sentence(rules, item, rng)
            for item, min_count, max_count in rng.choice(node)
            for _ in range(rng.randint(min_count, max_count))
        )
    if node[0] == "[":
        return rng.choice(re.findall(node, ALPHABET))
    return (
        json.loads(node) if node[0] == '"' else sample_sentence(rules, parse_rule(rules[node]), rng)
    )


def sample_actions(tools, count):
    rules = dict(line.split(" ::= ", 1) for line in build_action_grammar(tools).splitlines())
    rng = random.Random(0)
    return [parse_action(sample_sentence(rules, "root", rng)) for _ in range(count)]


def test_grammar_allows_only_valid_calls_answers_and_give_ups():
    schemas = {tool.name: tool.parameters for tool in TOOLS}
    actions = sample_actions(TOOLS, 1000)
    assert not any(action.mistake for action in actions)
    assert any(action.answer for action in actions)
    assert any(action.gave_up for action in actions)
    calls = [call for action in actions for call in action.calls]
    assert {call.tool for call in calls} == set(schemas)
    for call in calls:
        jsonschema_rs.validate(schemas[call.tool], call.arguments)


def test_grammar_allows_every_subset_of_optional_arguments():
    subsets = {
        "".join(call.arguments)
        for action in sample_actions(TOOLS[1:2], 500)
        for call in action.calls
    }
    assert subsets == {"", "a", "b", "c", "ab", "ac", "bc", "abc"}


def test_grammar_without_tools_allows_only_finish():
    assert all(action.answer or action.gave_up for action in sample_actions([], 50))


def test_grammar_size_is_linear_in_the_parameter_count():
    def measure_grammar(count):
        return len(build_action_grammar([build_tool("wide", {f"p{n}": {} for n in range(count)})]))

    assert measure_grammar(900) < 4 * measure_grammar(300)
