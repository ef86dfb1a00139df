"""Builds prompts as text for `/completions`, because the checkpoint has no chat template."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import structlog

from app.core.events import ModelAction
from app.core.settings import Settings
from app.core.tool import Tool
from workers.model.base import SMALL_PROMPT_LIMITS, Choice, Dialect, Message, Prompt, ServedModel
from workers.model.context_window import list_results
from workers.model.dialects.toolllama.functions import build_system_turn
from workers.model.dialects.toolllama.grammar import build_action_grammar
from workers.model.dialects.toolllama.parser import parse_action
from workers.model.dialects.toolllama.turns import is_observation_truncated, iter_history_turns
from workers.model.prompts import render_template
from workers.solvers.base import ModelProfile, SearchState

log = structlog.get_logger()

TRAINED_CONTEXT_TOKENS = 8192
ROPE_OVERRIDES = '{"rope_parameters": {"rope_type": "linear", "factor": 2.0, "rope_theta": 10000}}'
LAUNCH_FLAGS = f"--max-model-len {TRAINED_CONTEXT_TOKENS} --hf-overrides '{ROPE_OVERRIDES}'"

MAX_TOKENS = 1024
STOP_SEQUENCES = ("\nFunction:", "\nUser:")
# Llama's tokenizer reads these HTML tags as the start and the end of a sequence.
CONTROL_TOKEN = re.compile(r"<(?=/?s>)")


@dataclass(frozen=True)
class ToolsCacheKey:
    """A cache key that compares tools by identity. `tools` prevents their IDs from being reused."""

    ids: tuple[int, ...]
    tools: tuple[Tool, ...] = field(compare=False)


class ToolLlamaDialect(Dialect):
    name = "toolllama"
    profile = ModelProfile(
        max_tools=8,
        expand="parallel",
        supports_chains=False,
        writes_code=False,
        is_small=True,
        max_result_chars=2048,
        truncates_observations=True,
        prompt_limits=SMALL_PROMPT_LIMITS,
    )

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._get_system_turn = lru_cache(256)(
            lambda cache_key: build_system_turn(cache_key.tools, self._render_template)
        )

    def check_served_model(self, served: ServedModel) -> None:
        if served.context_tokens and served.context_tokens < TRAINED_CONTEXT_TOKENS:
            log.warning(
                f"The model has a context window of {served.context_tokens} tokens, but ToolLLaMA "
                f"was trained with {TRAINED_CONTEXT_TOKENS}. Start vLLM with {LAUNCH_FLAGS}"
            )

    def build_prompt(self, state: SearchState) -> Prompt:
        tools, question = state.all_tools, state.question
        cache_key = ToolsCacheKey(tuple(map(id, tools)), tuple(tools))
        if state.writes_withheld:
            question = f"{question}\n{self._render_template('writes_withheld')}"
        turns = [
            f"System: {self._get_system_turn(cache_key)}\n",
            f"User: {self._render_template('question', question=question)}\n",
            *iter_history_turns(state, self._render_template),
            "Assistant: \n",
        ]
        allowed = (tool for tool in tools if tool.name not in state.excluded_tools)
        grammar = build_action_grammar(allowed) if state.constrained else None
        truncated = not state.constrained and any(
            map(is_observation_truncated, list_results(state))
        )
        return Prompt(
            _join_turns(turns),
            max_tokens=MAX_TOKENS,
            stop=STOP_SEQUENCES,
            grammar=grammar,
            truncated=truncated,
        )

    def parse_response(self, choice: Choice) -> ModelAction:
        return parse_action(choice.text)

    def build_chat_prompt(self, messages: Sequence[Message]) -> Prompt:
        turns = [f"{message['role'].title()}: {message['content']}\n" for message in messages]
        return Prompt(_join_turns([*turns, "Assistant:"]), stop=STOP_SEQUENCES)

    def _render_template(self, template: str, /, **variables: str) -> str:
        return render_template(self._settings, f"toolllama/{template}.jinja", **variables)


def _join_turns(turns: Sequence[str]) -> str:
    return CONTROL_TOKEN.sub("< ", "".join(turns))
