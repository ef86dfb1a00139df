"""Recorded ToolLLaMA searches: the model's output and the observation at each turn."""

import gzip
import json
from dataclasses import dataclass

from tests.support.data import get_public_data

UNKNOWN_FUNCTION, MALFORMED_FINISH, ANSWER, GIVE_UP, UNSUBSCRIBED = 1, 2, 3, 4, 8


@dataclass(frozen=True)
class RecordedTurn:
    depth: int
    reply: str
    function: str | None
    """The function that the authors' code ran, if any."""
    raw_arguments: str
    observation: str
    code: int


@dataclass(frozen=True)
class RecordedSearch:
    name: str
    query: str
    functions: list
    turns: list
    answered: bool


def load_recorded_searches():
    with gzip.open(get_public_data("toolbench/toolllama_dfs_runs.jsonl.gz")) as lines:
        return [read_search(json.loads(line)) for line in lines]


def read_search(run):
    generation = run["answer_generation"]
    functions = [spec for spec in generation["function"] if spec["name"] != "Finish"]
    names = [spec["name"] for spec in generation["function"]]
    turns = list(walk_turns(run["tree"]["tree"], names, depth=1))
    return RecordedSearch(run["file"], generation["query"], functions, turns, run["win"])


def walk_turns(node, names, depth):
    for thought in node["children"]:
        (action,) = thought["children"]
        (call,) = action["children"]
        action_name, raw_arguments, code = (
            action["description"],
            call["description"],
            call["observation_code"],
        )
        # The authors' code runs the first function whose name ends with the action.
        function = (
            None
            if code == UNKNOWN_FUNCTION
            else next(name for name in names if name.endswith(action_name))
        )
        reply = f"Action: {function or action_name}\nAction Input: {raw_arguments}"
        # Where the model wrote no thought, the recording holds a slice of the whole reply.
        if not thought["description"].startswith(f"{action_name}\nAction Input:"):
            reply = f"Thought: {thought['description']}\n{reply}"
        yield RecordedTurn(depth, reply, function, raw_arguments, call["observation"], code)
        yield from walk_turns(call, names, depth + 1)
