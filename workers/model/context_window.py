"""Truncates results to fit the context window. Instructions, tools and the question stay intact."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from pydantic_core import to_json

from app.core.events import ResultEvent
from app.core.truncation import measure_json_length, truncate_json
from workers.model.base import Prompt
from workers.solvers.base import BacktrackContext, SearchState, Turn

CHARS_PER_TOKEN = 3
MIN_RESULT_CHARS = 80


def measure_prompt(prompt: Prompt) -> int:
    """Return the approximate length of `prompt` in characters."""
    return len(to_json((prompt.content, prompt.tools)))


def estimate_max_chars(prompt: Prompt, context_tokens: int) -> int:
    """Estimate the largest `measure_prompt` that leaves the model space to respond."""
    return (context_tokens - min(prompt.max_tokens, context_tokens // 8)) * CHARS_PER_TOKEN


def cap_results(state: SearchState, max_chars: int) -> SearchState:
    """Truncate each result in `state` to `max_chars`."""
    # ToolBench's unconstrained search shows a prefix of the result instead.
    by_field = state.constrained
    return _map_results(state, lambda result: _truncate_result(result, max_chars, by_field))


def truncate_results(state: SearchState, excess_chars: int) -> SearchState:
    """Remove up to `excess_chars` characters from the results, oldest first."""

    def shrink_result(result: ResultEvent) -> ResultEvent:
        nonlocal excess_chars
        if excess_chars <= 0:
            return result
        original_length = _measure_result(result)
        result = _truncate_result(
            result, max(original_length - excess_chars, MIN_RESULT_CHARS), state.constrained
        )
        excess_chars -= original_length - _measure_result(result)
        return result

    return _map_results(state, shrink_result)


def list_results(state: SearchState) -> list[ResultEvent]:
    """Return the results that the prompt for `state` shows, in prompt order."""
    results: list[ResultEvent] = []
    for turn in state.history:
        results += [*_list_hint_results(turn.hint), *turn.results]
    return results + _list_hint_results(state.hint)


def _list_hint_results(hint: BacktrackContext) -> list[ResultEvent]:
    return [*(result for turn in hint.tried for result in turn.results), *hint.known]


def _measure_result(result: ResultEvent) -> int:
    return measure_json_length(result.value)


def _truncate_result(result: ResultEvent, max_chars: int, by_field: bool) -> ResultEvent:
    if _measure_result(result) <= max_chars:
        return result
    return result.model_copy(
        update={"value": truncate_json(result.value, max_chars, by_field=by_field)}
    )


def _map_results(
    state: SearchState, transform: Callable[[ResultEvent], ResultEvent]
) -> SearchState:
    """Apply `transform` to each result that the prompt for `state` shows, in prompt order."""

    def map_sequence(results: Sequence[ResultEvent]) -> list[ResultEvent]:
        return [transform(result) for result in results]

    def map_hint(hint: BacktrackContext) -> BacktrackContext:
        if not (hint.tried or hint.known):
            return hint
        tried = [replace(turn, results=map_sequence(turn.results)) for turn in hint.tried]
        return replace(hint, tried=tried, known=map_sequence(hint.known))

    history = [
        Turn(map_hint(turn.hint), turn.move, map_sequence(turn.results)) for turn in state.history
    ]
    return replace(state, history=history, hint=map_hint(state.hint))
