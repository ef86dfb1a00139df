"""Builds the schema of the steps that the `json` dialect allows next.

A small model tends to call the last tool of a sequence first, and to answer after any result. An
extra read costs seconds, whereas an early answer is wrong, so the schema favors reading.
"""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from app.core.events import ModelAction, ResultEvent
from app.core.tool import CALCULATOR, JsonObject, Tool
from workers.model.dialects.json.grounding import (
    build_grounded_schemas,
    find_cited_references,
    find_ungrounded_names,
)
from workers.model.dialects.json.relevance import (
    find_follow_up_tools,
    find_initial_tools,
    find_relevant_tools,
    find_substitute_tool,
    list_lookup_keys,
)
from workers.model.schemas import build_closed_object, simplify_parameters
from workers.solvers.base import SearchState

STRING_SCHEMA = {"type": "string"}
UNGROUNDED_ANSWER = "The answer needs a name that no result holds."

type SchemasByTool = dict[str, JsonObject]


def build_step_schema(state: SearchState, results: Sequence[ResultEvent]) -> JsonObject:
    tools = [tool for tool in state.tools if tool.name not in state.excluded_tools]
    values = _list_values(results)
    schemas = build_grounded_schemas(tools, state.question, values)
    if (
        values
        and _has_attempts_left(state)
        and (required := _find_required_calls(tools, schemas, state, results))
    ):
        return {"anyOf": build_call_steps(required)}
    # Make the model look a value up, instead of guessing it again.
    for result in list_trailing_not_found(results):
        schemas.pop(result.tool, None)
    if results and find_substitute_tool(results[-1], state):
        schemas.pop(results[-1].tool, None)
    if not values and not schemas.keys() - {CALCULATOR.name}:
        # No tool can look a value up, so the question must contain it in another form.
        schemas = {tool.name: simplify_parameters(tool) for tool in tools}
    elif _has_ungrounded_sibling(state) and (untried := _find_untried_calls(state, results)):
        return {"anyOf": build_call_steps(untried)}
    elif not results:
        schemas = _select_schemas(schemas, find_initial_tools(state)) or schemas
    elif len(values) > 1:
        schemas = _select_schemas(schemas, find_relevant_tools(state))
    steps = [] if _must_answer(state) else build_call_steps(schemas)
    if values or not results:
        steps.append(build_closed_object(answer=STRING_SCHEMA))
    if len(values) < len(results) or not schemas:
        steps.append(build_closed_object(give_up=STRING_SCHEMA))
    return {"anyOf": steps}


def validate_action(
    state: SearchState, results: Sequence[ResultEvent], action: ModelAction
) -> ModelAction:
    """Reject an answer with an ungrounded name or an ID for a name, if untried tools remain."""
    values = _list_values(results)
    evidence = (action.answer or "", state.question, values)
    may_retry = values and _has_attempts_left(state) and not _has_ungrounded_sibling(state)
    if (
        may_retry
        and (find_ungrounded_names(*evidence) or find_cited_references(*evidence))
        and _find_untried_calls(state, results)
    ):
        return ModelAction(text=action.answer or "", mistake=UNGROUNDED_ANSWER)
    return action


def _select_schemas(schemas: SchemasByTool, names: Sequence[str]) -> SchemasByTool:
    return {name: schemas[name] for name in names if name in schemas}


def _list_values(results: Sequence[ResultEvent]) -> list[Any]:
    return [result.shown_value for result in results if result.ok]


def _has_attempts_left(state: SearchState) -> bool:
    return len(state.hint.tried) < 2


def _must_answer(state: SearchState) -> bool:
    """Return whether two siblings failed although one had a result, so the model must answer."""
    tried = state.hint.tried
    return len(tried) > 1 and any(result.ok for turn in tried for result in turn.results)


def _has_ungrounded_sibling(state: SearchState) -> bool:
    return any(turn.move.mistake == UNGROUNDED_ANSWER for turn in state.hint.tried)


def _find_untried_calls(state: SearchState, results: Sequence[ResultEvent]) -> SchemasByTool:
    used = {CALCULATOR.name, *state.excluded_tools, *(result.tool for result in results)}
    tools = [tool for tool in state.tools if not (tool.writes or tool.name in used)]
    return build_grounded_schemas(tools, state.question, _list_values(results))


def build_call_steps(schemas: SchemasByTool) -> list[JsonObject]:
    return [
        build_closed_object(tool={"const": name}, arguments=schema)
        for name, schema in schemas.items()
    ]


def list_trailing_not_found(results: Sequence[ResultEvent]) -> list[ResultEvent]:
    """Return the 404 results since the last successful call."""
    failures = takewhile(lambda result: not result.ok, reversed(results))
    return [result for result in failures if result.status == 404][::-1]


def _find_required_calls(
    tools: Sequence[Tool],
    schemas: SchemasByTool,
    state: SearchState,
    results: Sequence[ResultEvent],
) -> SchemasByTool:
    """Return the calls of which the model must make one before it may answer."""
    succeeded = {result.tool for result in results if result.ok}
    not_found = {result.tool for result in results if result.status == 404} - succeeded
    read_tools = [tool for tool in tools if tool.name in schemas and not tool.writes]
    keys = {tool.name: list_lookup_keys(tool, results) for tool in read_tools}
    retryable = [name for name in keys if name in not_found and keys[name]]
    names = retryable or find_follow_up_tools(state.question, state.tools, results)
    return {name: _restrict_to_keys(schemas[name], keys[name]) for name in names if name in keys}


def _restrict_to_keys(schema: JsonObject, keys: list[str]) -> JsonObject:
    """Restrict the only required string argument in `schema` to `keys`, if there are any."""
    match schema["required"]:
        case [name] if keys and schema["properties"][name] == STRING_SCHEMA:
            return build_closed_object(**{name: {"enum": keys}})
    return schema
