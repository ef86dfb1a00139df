"""What the runner sends to a peer process, and the events that the process prints."""

import json
import sys
from dataclasses import dataclass
from typing import Any

MAX_MODEL_CALLS = 15
MAX_COMPLETION_TOKENS = 1024
DECLINE_MARKER = "CANNOT_ANSWER"
INSTRUCTIONS = (
    "Answer the user's question with the tools. Lists may span several pages. Your final answer "
    "must be only the requested value or values. If the tools cannot provide the answer, do not "
    f"guess: your final answer must be {DECLINE_MARKER}."
)


@dataclass(frozen=True)
class ModelOptions:
    url: str
    key: str
    name: str
    is_smollm3: bool
    """Disables thinking, and sends tools and past tool calls as text."""

    def get_extra_body(self) -> dict[str, Any]:
        return {"chat_template_kwargs": {"enable_thinking": False}} if self.is_smollm3 else {}


def emit_event(**event: Any) -> None:
    """Print a JSON line at once, so that it is kept if the process is killed at its timeout."""
    print(json.dumps(event, default=str), file=sys.__stdout__, flush=True)


def emit_model_call(messages: list[Any], completion: Any) -> None:
    usage = completion.usage
    emit_event(
        type="model_call",
        last_message=messages[-1],
        reply=completion.choices[0].message.model_dump(exclude_none=True),
        prompt_tokens=usage.prompt_tokens,
        completion_tokens=usage.completion_tokens,
    )
