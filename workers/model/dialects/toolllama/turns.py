"""Formats the turns after the question: earlier actions, their observations, and hints."""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from app.core.events import ResultEvent, ToolCall
from app.core.tool import JsonObject
from workers.model.dialects.toolllama.functions import TemplateRenderer
from workers.model.dialects.toolllama.parser import FINISH, GIVE_ANSWER, GIVE_UP
from workers.solvers.base import BacktrackContext, SearchState, Turn

TOOLBENCH_OBSERVATION_CHARS = 1024


class Exchange(NamedTuple):
    name: str
    arguments: str
    observation: str


def _format_assistant_turn(thought: str, name: str, arguments: str) -> str:
    action = f"\nAction: {name}\nAction Input: {arguments}" if name else ""
    return f"Assistant: \nThought: {thought}{action}\n"


def iter_history_turns(state: SearchState, render: TemplateRenderer) -> Iterator[str]:
    """Yield the turns. Earlier hints are kept, so a child's prompt starts with its parent's."""
    truncate = not state.constrained
    observation = ""
    for turn in state.history:
        yield _format_hint(turn.hint, observation, render, truncate)
        thought = turn.move.text
        for name, arguments, observation in _list_exchanges(turn, truncate):
            yield f"{_format_assistant_turn(thought, name, arguments)}Function: {observation}\n"
            thought = ""
    yield _format_hint(state.hint, observation, render, truncate)


def is_observation_truncated(result: ResultEvent) -> bool:
    """Return whether ToolBench's search would truncate the observation of `result`."""
    return (
        len(_build_exchange(result, result, truncate=False).observation)
        > TOOLBENCH_OBSERVATION_CHARS
    )


def _format_hint(
    hint: BacktrackContext, observation: str, render: TemplateRenderer, truncate: bool
) -> str:
    parts = []
    if hint.tried:
        tried = [exchange for turn in hint.tried for exchange in _list_exchanges(turn, truncate)]
        # The key is spelled as it was in training, and its value was always zero.
        tried_json = _serialize_exchanges(tried, {"mento-carlo-action-value": 0.0})
        parts.append(render("sibling", tried=tried_json, observation=observation))
    if hint.known:
        known = [_build_exchange(result, result, truncate) for result in hint.known]
        parts.append(render("known", known=_serialize_exchanges(known, {})))
    return "User: " + "\n".join(parts) + "\n" if parts else ""


def _serialize_exchanges(exchanges: Sequence[Exchange], extra_fields: JsonObject) -> str:
    keys = ("name", "arguments", "function_output")
    return json.dumps(
        [dict(zip(keys, exchange, strict=True)) | extra_fields for exchange in exchanges], indent=2
    )


def _list_exchanges(turn: Turn, truncate: bool) -> list[Exchange]:
    action = turn.move
    if action.calls:
        return [
            _build_exchange(*pair, truncate)
            for pair in zip(action.calls, turn.results, strict=False)
        ]
    if action.mistake:
        return [Exchange("", "", _format_observation(action.mistake, ""))]
    finish_arguments = {"return_type": GIVE_UP if action.gave_up else GIVE_ANSWER}
    if action.answer is not None:
        finish_arguments["final_answer"] = action.answer
    return [
        Exchange(
            FINISH,
            json.dumps(finish_arguments, indent=2, ensure_ascii=False),
            _format_observation("", ""),
        )
    ]


def _build_exchange(call: ToolCall, result: ResultEvent, truncate: bool) -> Exchange:
    arguments = call.written or json.dumps(call.arguments, indent=2, ensure_ascii=False)
    error = "" if result.ok else result.error or result.outcome
    # ToolBench's server sends a body as its Python repr, which the model was trained on.
    observation = _format_observation(
        error, "" if result.value is None else str(result.shown_value)
    )
    if truncate and len(observation) > TOOLBENCH_OBSERVATION_CHARS:
        observation = observation[:TOOLBENCH_OBSERVATION_CHARS] + "..."
    return Exchange(call.tool, arguments, observation)


def _format_observation(error: str, response: str) -> str:
    return json.dumps({"error": error, "response": response})
