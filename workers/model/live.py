"""Builds each request in the model's dialect, fits it to the context window and sends it."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from app.core.events import ModelAction, Usage
from app.core.settings import Settings
from workers.exceptions import LimitExceededError
from workers.model.base import Choice, Completion, Dialect, Prompt, ServedModel
from workers.model.client import ContextLengthError, ModelClient
from workers.model.context_window import (
    cap_results,
    estimate_max_chars,
    list_results,
    measure_prompt,
    truncate_results,
)
from workers.model.coverage import find_truncated, is_covered
from workers.model.prompts import render_template
from workers.model.text_prompts import build_text_prompt
from workers.solvers.base import SearchState
from workers.solvers.text_requests import TextRequest
from workers.tools.pagination.coverage import has_partial_list
from workers.tools.read_result import READ_RESULT, build_reader_tool

CONTEXT_EXCEEDED_MESSAGE = (
    "the prompt exceeds the model's context window; request fewer tools or shorten the query"
)


class LiveModel:
    """The served model, shared by all of a worker's tasks."""

    def __init__(
        self, client: ModelClient, served: ServedModel, dialect: Dialect, settings: Settings
    ) -> None:
        self.served = served
        max_tools = settings.max_tools or dialect.profile.max_tools
        self.profile = replace(dialect.profile, max_tools=max_tools)
        self._client = client
        self._dialect = dialect
        self._settings = settings
        max_concurrency = settings.model_concurrency or served.slots or settings.worker_concurrency
        self._request_slots = asyncio.Semaphore(max_concurrency)

    async def sample_actions(
        self, state: SearchState, count: int, max_tokens: int
    ) -> tuple[list[ModelAction], Usage]:
        """Sample up to `count` actions. Raise `LimitExceededError` if the prompt cannot fit."""
        if state.constrained or not self.profile.truncates_observations:
            state = cap_results(state, self.profile.max_result_chars)
        prompt = self._build_prompt(state)
        if context_tokens := self.served.context_tokens:
            for _ in range(2):  # The first pass may add `read_result`, which takes space too.
                excess_chars = measure_prompt(prompt) - estimate_max_chars(prompt, context_tokens)
                if excess_chars > 0:
                    state = truncate_results(state, excess_chars)
                    prompt = self._build_prompt(state)
        while True:
            try:
                completion = await self._send_prompt(replace(prompt, n=count), max_tokens // count)
                return [
                    self._parse_action(choice, prompt) for choice in completion.choices
                ], completion.usage
            except ContextLengthError as error:
                truncated_state = truncate_results(state, measure_prompt(prompt) // 4)
                if truncated_state == state:
                    raise LimitExceededError(CONTEXT_EXCEEDED_MESSAGE) from error
                state, prompt = truncated_state, self._build_prompt(truncated_state)

    async def generate_text(
        self,
        text_request: TextRequest,
        max_tokens: int,
        on_text: Callable[[str], None] | None = None,
    ) -> tuple[ModelAction, Usage]:
        prompt = build_text_prompt(text_request, self._dialect, self._settings)
        try:
            completion = await self._send_prompt(prompt, max_tokens, on_text)
        except ContextLengthError as error:
            raise LimitExceededError(CONTEXT_EXCEEDED_MESSAGE) from error
        return _build_text_action(completion.choices[0], prompt), completion.usage

    def _build_prompt(self, state: SearchState) -> Prompt:
        """Build the dialect's prompt, and offer `read_result` if it shows a truncated result."""
        results = list_results(state)
        truncated = find_truncated(results)
        if truncated and state.constrained and READ_RESULT not in state.excluded_tools:
            description = render_template(self._settings, "read_result.jinja", results=truncated)
            reader = build_reader_tool(description, [result.path for result in truncated])
            state = replace(state, result_reader=reader)
        prompt = self._dialect.build_prompt(state)
        is_whole = all(is_covered(result, results) for result in truncated)
        if is_whole and not has_partial_list(results, state.tools):
            return prompt
        return replace(prompt, truncated=True)

    def _parse_action(self, choice: Choice, prompt: Prompt) -> ModelAction:
        if choice.incomplete:
            return _build_text_action(choice, prompt)
        action = prompt.validate_action(self._dialect.parse_response(choice))
        action.truncated = prompt.truncated
        return action

    async def _send_prompt(
        self, prompt: Prompt, max_tokens: int, on_text: Callable[[str], None] | None = None
    ) -> Completion:
        if context_tokens := self.served.context_tokens:
            max_tokens = min(max_tokens, context_tokens // 2)
        if max_tokens < prompt.max_tokens:
            prompt = replace(prompt, max_tokens=max(max_tokens, 1))
        async with self._request_slots:
            return await self._client.create_completion(prompt, self.served, on_text)


def _build_text_action(choice: Choice, prompt: Prompt) -> ModelAction:
    """Keep the text of `choice` unparsed, so that an incomplete one yields no call or answer."""
    action = ModelAction(text=choice.text, incomplete=choice.incomplete, truncated=prompt.truncated)
    if choice.incomplete:
        action.mistake = f"The reply was cut off (finish_reason: {choice.incomplete}) and not used."
    return action
