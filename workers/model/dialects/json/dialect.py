"""Builds the `json` dialect's prompts and parses its responses."""

import json
from collections.abc import Iterator, Sequence
from functools import partial

from pydantic_core import from_json

from app.core.events import ModelAction, ResultEvent, ToolCall
from app.core.settings import Settings
from app.core.tool import JsonObject, Tool
from workers.model.base import SMALL_PROMPT_LIMITS, Choice, Dialect, Prompt
from workers.model.coverage import find_truncated
from workers.model.dialects.json.relevance import find_substitute_tool, list_response_fields
from workers.model.dialects.json.steering import (
    UNGROUNDED_ANSWER,
    build_call_steps,
    build_step_schema,
    list_trailing_not_found,
    validate_action,
)
from workers.model.prompts import build_message, render_messages, render_template
from workers.model.schemas import simplify_parameters
from workers.solvers.base import BacktrackContext, ModelProfile, SearchState, Turn

MAX_TOKENS = 256


class JsonDialect(Dialect):
    name = "json"
    # Long results slow a small model down and reduce its accuracy.
    profile = ModelProfile(
        max_tools=12, is_small=True, max_result_chars=1200, prompt_limits=SMALL_PROMPT_LIMITS
    )

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._prefix_messages = render_messages(settings, "json/opening.jinja")

    def build_prompt(self, state: SearchState) -> Prompt:
        tools = [_build_tool_variables(tool) for tool in state.all_tools]
        task_text = self._render_template("task", question=state.question, tools=tools)
        if state.writes_withheld:
            task_text = f"{self._render_template('writes_withheld')}\n{task_text}"
        messages = [*self._prefix_messages, build_message("user", task_text)]
        transcript = list(_iter_transcript(state))
        results = [entry for entry in transcript if isinstance(entry, ResultEvent)]
        if state.constrained and any(result.ok for result in results):
            # The model answers from the last result in the prompt, so omit trailing 404s.
            omitted = list_trailing_not_found(results)
            transcript = [entry for entry in transcript if entry not in omitted]
        for entry in transcript:
            feedback = self._render_feedback(entry, state)
            messages += [
                build_message("assistant", _serialize_entry(entry)),
                build_message("user", feedback),
            ]
        if not state.constrained:
            return Prompt(messages, MAX_TOKENS)
        schema = build_step_schema(state, results)
        validator = partial(validate_action, state, results)
        if reader := state.result_reader:  # No steering rule forces or forbids it.
            schema["anyOf"] += build_call_steps({reader.name: simplify_parameters(reader)})
        return Prompt(messages, MAX_TOKENS, schema=schema, validate_action=validator)

    def parse_response(self, choice: Choice) -> ModelAction:
        text = choice.text
        try:
            # Unconstrained, a model may wrap the object in prose or a code fence.
            step = from_json(text[text.index("{") : text.rindex("}") + 1], allow_inf_nan=False)
        except ValueError:
            return ModelAction(text=text, mistake="The reply was not a JSON object.")
        name, arguments = step.get("tool"), step.get("arguments") or {}
        if isinstance(name, str) and isinstance(arguments, dict):
            return ModelAction(calls=[ToolCall(tool=name, arguments=arguments)])
        if step.get("answer") not in (None, ""):
            return ModelAction(answer=str(step["answer"]))
        if "give_up" in step:
            return ModelAction(text=str(step["give_up"]), gave_up=True)
        return ModelAction(
            text=text, mistake='The reply needs "tool" and "arguments", or "answer".'
        )

    def _render_feedback(self, entry: ResultEvent | ModelAction, state: SearchState) -> str:
        result, action = (entry, None) if isinstance(entry, ResultEvent) else (None, entry)
        substitute = find_substitute_tool(result, state) if result and state.constrained else None
        feedback = self._render_template(
            "result", question=state.question, result=result, move=action, instead=substitute
        )
        if (reader := state.result_reader) and result and find_truncated([result]):
            notice = self._render_template("truncated", tool=reader.name, result=result)
            return f"{notice}\n{feedback}"
        return feedback

    def _render_template(self, template: str, /, **variables: object) -> str:
        return render_template(self._settings, f"json/{template}.jinja", **variables)


def _iter_transcript(state: SearchState) -> Iterator[ResultEvent | ModelAction]:
    """Flatten the search into one conversation: a small model follows examples, not advice.

    It has each result that the branch was shown, and each action that made no call. A sibling's
    repeated call or ungrounded answer is omitted, because showing one makes another more likely.
    """
    shown: dict[str, ResultEvent] = {}

    def iter_hint_entries(hint: BacktrackContext) -> Iterator[ResultEvent | ModelAction]:
        sibling_entries = [entry for turn in hint.tried for entry in _list_entries(turn)]
        for entry in (*sibling_entries, *hint.known):
            if isinstance(entry, ModelAction):
                if entry.mistake != UNGROUNDED_ANSWER:
                    yield entry
            elif entry.signature not in shown or shown[entry.signature].value != entry.value:
                shown[entry.signature] = entry
                yield entry

    for turn in state.history:
        yield from iter_hint_entries(turn.hint)
        yield from _list_entries(turn)
        shown.update((result.signature, result) for result in turn.results)
    yield from iter_hint_entries(state.hint)


def _list_entries(turn: Turn) -> Sequence[ResultEvent | ModelAction]:
    return turn.results if turn.results else (turn.move,)


def _serialize_entry(entry: ResultEvent | ModelAction) -> str:
    """Serialize `entry` as the model generates it, so that the server's prefix cache matches."""
    if isinstance(entry, ResultEvent):
        step: JsonObject = {"tool": entry.tool, "arguments": entry.arguments or {}}
    elif entry.gave_up:
        step = {"give_up": entry.text}
    else:
        return entry.text[:200]
    return json.dumps(step, ensure_ascii=False)


def _build_tool_variables(tool: Tool) -> JsonObject:
    simplified, declared = simplify_parameters(tool), tool.parameters.get("properties", {})
    arguments = [
        {
            "name": name,
            "required": name in simplified["required"],
            "kind": field.get("type", "any"),
            "choices": field.get("enum", []),
            "about": declared[name].get("description", "") if field else "",
        }
        for name, field in simplified["properties"].items()
    ]
    return {
        "name": tool.name,
        "about": tool.description,
        "arguments": arguments,
        "fields": list_response_fields(tool),
    }
