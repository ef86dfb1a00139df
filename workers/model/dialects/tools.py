"""The `tools` dialect: native tool calls, in the form that the strictest servers accept."""

import re
from collections.abc import Iterator
from itertools import count
from typing import get_args

from app.core.events import GiveUpCode, ModelAction, ResultEvent, ToolCall
from app.core.settings import Settings
from app.core.tool import JsonObject, Tool
from workers.model.base import Choice, Dialect, Message, Prompt, parse_call
from workers.model.prompts import render_template, to_compact_json
from workers.solvers.base import BacktrackContext, ModelProfile, SearchState, Turn

GIVE_UP = "give_up"
GIVE_UP_CODES = get_args(GiveUpCode.__value__)
MAX_TOKENS = 4096
MAX_DESCRIPTION_CHARS = 1024


class ToolsDialect(Dialect):
    name = "tools"
    profile = ModelProfile(max_tools=16)

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._system_prompt = render_template(settings, "tools/system.jinja")
        self._writes_withheld_notice = render_template(settings, "tools/writes_withheld.jinja")
        fields = {"reason": {"type": "string"}, "code": {"type": "string", "enum": GIVE_UP_CODES}}
        parameters = {"type": "object", "properties": fields}
        self._give_up_function = _build_function(
            GIVE_UP, render_template(settings, "tools/give_up.jinja"), parameters
        )

    def build_prompt(self, state: SearchState) -> Prompt:
        notice = f"\n\n{self._writes_withheld_notice}" if state.writes_withheld else ""
        messages: list[Message] = [
            {"role": "system", "content": self._system_prompt + notice},
            {"role": "user", "content": state.question},
        ]
        # Mistral requires a call ID of exactly nine letters or digits.
        call_ids = (f"call{number:05}" for number in count())
        for turn in state.history:
            self._add_hint(messages, turn.hint)
            messages += self._format_turn(turn, call_ids)
        self._add_hint(messages, state.hint)
        tools = [
            _format_tool(tool) for tool in state.tools if tool.name not in state.excluded_tools
        ]
        if state.result_reader:
            tools.append(_format_tool(state.result_reader))
        return Prompt(messages, MAX_TOKENS, tools=[*tools, self._give_up_function])

    def parse_response(self, choice: Choice) -> ModelAction:
        text = choice.text.strip()
        calls = [parse_call(name, raw_arguments) for name, raw_arguments in choice.tool_calls]
        if tool_calls := [call for call in calls if call.tool != GIVE_UP]:
            return ModelAction(text=text, calls=tool_calls)
        if calls:
            arguments = calls[0].arguments or {}
            code = arguments["code"] if arguments.get("code") in GIVE_UP_CODES else None
            return ModelAction(
                text=str(arguments.get("reason") or text), gave_up=True, give_up_code=code
            )
        return ModelAction(answer=text) if text else ModelAction(mistake="The reply was empty.")

    def _format_turn(self, turn: Turn, call_ids: Iterator[str]) -> list[Message]:
        action = turn.move
        if not action.calls:
            feedback = render_template(self._settings, "tools/mistake.jinja", move=action)
            assistant_message = {
                "role": "assistant",
                "content": action.text or action.answer or "...",
            }
            return [assistant_message, {"role": "user", "content": feedback}]
        calls = [_format_tool_call(next(call_ids), call) for call in action.calls]
        tool_messages = [
            {"role": "tool", "tool_call_id": call["id"], "content": _format_observation(result)}
            for call, result in zip(calls, turn.results, strict=True)
        ]
        return [
            {"role": "assistant", "content": action.text or None, "tool_calls": calls},
            *tool_messages,
        ]

    def _add_hint(self, messages: list[Message], hint: BacktrackContext) -> None:
        if not (hint.tried or hint.known):
            return
        text = render_template(self._settings, "tools/hint.jinja", hint=hint)
        # Some chat templates reject consecutive user messages.
        if messages[-1]["role"] == "user":
            text = f"{messages.pop()['content']}\n\n{text}"
        messages.append({"role": "user", "content": text})


def _build_function(name: str, description: str, parameters: JsonObject) -> JsonObject:
    function = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": function}


def _format_tool(tool: Tool) -> JsonObject:
    parameters = {"type": "object", "properties": {}} | tool.parameters
    return _build_function(tool.name, tool.description[:MAX_DESCRIPTION_CHARS], parameters)


def _format_tool_call(call_id: str, call: ToolCall) -> JsonObject:
    # Servers validate earlier calls too, so an invalid name or malformed JSON is sanitized.
    name = re.sub(r"[^\w-]", "_", call.tool, flags=re.ASCII)[:64] or "unnamed"
    function = {"name": name, "arguments": to_compact_json(call.arguments or {})}
    return {"id": call_id, "type": "function", "function": function}


def _format_observation(result: ResultEvent) -> str:
    return to_compact_json(result.shown_value if result.ok else {"error": result.error})
