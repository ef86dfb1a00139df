"""Parses ToolLLaMA's responses, tolerating missing markers and truncated JSON."""

import json
import re

from pydantic_core import to_json

from app.core.events import ModelAction, ToolCall
from app.core.tool import JsonObject
from workers.model.base import parse_call

FINISH = "Finish"
GIVE_ANSWER = "give_answer"
GIVE_UP = "give_up_and_restart"

# "Action:" alone on its line is a heading within the thought.
ACTION = re.compile(r"^[ \t]*Action:(?!\n)", re.MULTILINE)
ACTION_INPUT = re.compile(r"^[ \t]*Action Input:", re.MULTILINE)
FUNCTION_NAME = re.compile(r"[\w^.-]+")
RETURN_TYPE = re.compile(r'"return_type"\s*:\s*"(\w+)')
ANSWER = re.compile(r'"final_answer"\s*:\s*"')
ANSWER_END = re.compile(r'(?<!\\)((?:\\\\)*)"\s*(?:,\s*"return_type".*|\}[^"]*)?\Z', re.DOTALL)
ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+|\\(?:u[0-9a-fA-F]{0,3})?\Z')

NO_ACTION_FEEDBACK = (
    'Write "Action:" with the name of one function, then "Action Input:" with JSON.'
)
BAD_FINISH_FEEDBACK = (
    f'Finish needs "return_type": "{GIVE_ANSWER}" and a "final_answer", or "{GIVE_UP}".'
)


def parse_action(response: str) -> ModelAction:
    thought, name, raw_arguments = _split_response(response)
    if not FUNCTION_NAME.fullmatch(name):
        return ModelAction(text=thought, mistake=NO_ACTION_FEEDBACK)
    arguments = parse_call(name, raw_arguments).arguments
    if name == FINISH:
        return _parse_finish(thought, arguments or _repair_finish_arguments(raw_arguments))
    # A call's arguments are never repaired, because a truncated value would be wrong.
    return ModelAction(
        text=thought, calls=[ToolCall(tool=name, arguments=arguments, written=raw_arguments)]
    )


def _split_response(response: str) -> tuple[str, str, str]:
    """Split `response` into its thought, function name and unparsed arguments."""
    if action := ACTION.search(response):
        thought = response[: action.start()]
        name, *raw_arguments = ACTION_INPUT.split(response[action.end() :], maxsplit=1)
    else:
        thought, *raw_arguments = ACTION_INPUT.split(response, maxsplit=1)
        name = ""
        # The model sometimes starts at the function's name, or puts another label before it.
        if raw_arguments and len(words := thought.split()) in (1, 2):
            thought, name = "", words[-1]
    return (
        thought.strip().removeprefix("Thought:").strip(),
        name.strip(),
        "".join(raw_arguments).strip(),
    )


def _parse_finish(thought: str, arguments: JsonObject) -> ModelAction:
    if arguments.get("return_type") == GIVE_UP:
        return ModelAction(text=thought, gave_up=True)
    answer = arguments.get("final_answer")
    if arguments.get("return_type") != GIVE_ANSWER or answer in (None, ""):
        return ModelAction(text=thought, mistake=BAD_FINISH_FEEDBACK)
    return ModelAction(
        text=thought, answer=answer if isinstance(answer, str) else to_json(answer).decode()
    )


def _repair_finish_arguments(raw_arguments: str) -> JsonObject:
    """Extract Finish's arguments from JSON that is truncated or has unescaped characters."""
    arguments = {}
    if return_type := RETURN_TYPE.search(raw_arguments):
        arguments["return_type"] = return_type[1]
    if start := ANSWER.search(raw_arguments):
        answer = ANSWER_END.sub(r"\1", raw_arguments[start.end() :])
        arguments["final_answer"] = ESCAPES.sub(_decode_escapes, answer)
    return arguments


def _decode_escapes(escapes: re.Match[str]) -> str:
    try:
        text: str = json.loads(f'"{escapes[0]}"')
    except ValueError:
        return ""
    # Drop lone surrogates, which cannot be stored as UTF-8.
    return text.encode(errors="ignore").decode()
