"""Estimates which tools are relevant for a small model, from the word stems that texts share."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from app.core.events import ResultEvent
from app.core.text import extract_stems
from app.core.tool import CALCULATOR, Tool
from workers.solvers.base import SearchState

MIN_SIMILARITY = 0.15
MAX_STEM_LENGTH = 5
MAX_KEY_CHARS = 60
# A key such as "author_id" refers to an author, and contains no information about one.
REFERENCE_KEY = re.compile(r"\w(_id|Id|ID)s?$")
CODED_ENTITY = re.compile(r"\b([a-z]{3,30}) #?[A-Z]{1,4}-?\d")
STOP_WORDS = re.compile(
    r"the|and|for|with|get|give|list|return|that|what|which|who|whose|how|many|much|when|where|doe"
    r"|did|have|from|are|were|there|their|thi|tell|show|find|look|current|currently|now|right|please"
    r"|can|you|any|all|one|about|name|named|called|number|given|use|used|into|not|today"
)


@lru_cache(maxsize=4096)
def get_stems(text: str) -> frozenset[str]:
    return extract_stems(text, STOP_WORDS, max_length=MAX_STEM_LENGTH)


def iter_scalar_fields(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each scalar in `value`, with the name of the nearest field that contains it."""
    if isinstance(value, dict):
        for name, child in value.items():
            yield from iter_scalar_fields(child, name)
    elif isinstance(value, list):
        for item in value:
            yield from iter_scalar_fields(item, key)
    else:
        yield key, value


def list_lookup_keys(tool: Tool, results: Sequence[ResultEvent]) -> list[str]:
    """Return the unused values of result fields named like `tool`, such as `room` for get_room."""
    subject_stems = _get_subject_stems(tool)
    used = {
        str(value)
        for result in results
        if result.tool == tool.name
        for _, value in iter_scalar_fields(result.arguments)
    }
    result_fields = iter_scalar_fields([result.shown_value for result in results])
    candidates = dict.fromkeys(
        str(value) for key, value in result_fields if value and get_stems(key) & subject_stems
    )
    return [text for text in candidates if text not in used and len(text) <= MAX_KEY_CHARS]


def find_substitute_tool(failed: ResultEvent, state: SearchState) -> str | None:
    """Return the tool most similar to an unavailable one, if any reaches `MIN_SIMILARITY`."""
    if failed.outcome not in ("dead", "unavailable") and failed.status not in (401, 403, 410):
        return None
    stems_by_tool = {
        tool.name: _get_description_stems(tool)
        | get_stems(" ".join(tool.parameters.get("properties", ())))
        for tool in state.tools
        if tool.name == failed.tool or not (tool.writes or tool.name in state.excluded_tools)
    }
    failed_stems = stems_by_tool.pop(failed.tool, frozenset())
    similarities = {
        name: len(failed_stems & other_stems) / len(failed_stems | other_stems)
        for name, other_stems in stems_by_tool.items()
        if other_stems
    }
    best_name = max(similarities, key=similarities.__getitem__, default=None)
    return best_name if best_name and similarities[best_name] >= MIN_SIMILARITY else None


def find_initial_tools(state: SearchState) -> list[str]:
    """Return the tools about an entity that the question gives a code for: "parcel PK7731"."""
    entity_stems = get_stems(" ".join(CODED_ENTITY.findall(state.question)))
    names = [tool.name for tool in state.tools if entity_stems & _get_description_stems(tool)]
    return [*names, *(tool.name for tool in state.tools if tool.writes)] if names else []


def find_follow_up_tools(
    question: str, tools: Sequence[Tool], results: Sequence[ResultEvent]
) -> list[str]:
    """Return the uncalled read tools that match a part of `question` that no call has covered.

    A tool matches if it mentions that part, or looks up an entity that both the question and a
    result name.
    """
    called = {result.tool for result in results}
    question_stems = get_stems(question)
    uncovered_stems = set(question_stems)
    for tool in tools:
        if tool.name in called:
            uncovered_stems -= _get_description_stems(tool)
    result_fields = iter_scalar_fields(
        [[result.arguments, result.shown_value] for result in results]
    )
    result_text = " ".join(
        f"{key} {value}" for key, value in result_fields if not REFERENCE_KEY.search(key)
    )
    uncovered_stems -= get_stems.__wrapped__(result_text)  # Bypasses the cache.
    untried = [
        tool
        for tool in tools
        if not (tool.name in called or tool.writes or tool.name == CALCULATOR.name)
    ]
    matches = [tool.name for tool in untried if uncovered_stems & _get_topic_stems(tool)]
    if matches or not uncovered_stems:
        return matches
    return [
        tool.name
        for tool in untried
        if question_stems & _get_subject_stems(tool) and list_lookup_keys(tool, results)
    ]


def find_relevant_tools(state: SearchState) -> list[str]:
    """Return the tools that share a stem with the question, the calculator and write tools."""
    question_stems = get_stems(state.question)
    return [
        tool.name
        for tool in state.tools
        if question_stems & _get_topic_stems(tool) or tool.writes or tool.name == CALCULATOR.name
    ]


def list_response_fields(tool: Tool) -> list[str]:
    """Return the field names in the response of `tool`, outermost first."""
    names: list[str] = []
    queue = [tool.response]
    for node in queue:
        if isinstance(node, dict):
            names += node
            queue += node.values()
        elif isinstance(node, list):
            queue += node
    return list(dict.fromkeys(names))


def _get_description_stems(tool: Tool) -> frozenset[str]:
    return get_stems(f"{tool.operation} {tool.description[:200]}")


def _get_topic_stems(tool: Tool) -> frozenset[str]:
    return _get_description_stems(tool) | get_stems(" ".join(list_response_fields(tool)))


def _get_subject_stems(tool: Tool) -> frozenset[str]:
    return get_stems(" ".join([tool.operation, *tool.parameters.get("required", ())]))
