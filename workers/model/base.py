"""Types shared by the dialects, which build prompts, and the client, which sends them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic_core import from_json

from app.core.events import ModelAction, ToolCall, Usage
from app.core.settings import DialectName
from app.core.tool import JsonObject
from workers.exceptions import TaskFailedError
from workers.solvers.base import ModelProfile, PromptLimits, SearchState

type Message = JsonObject
type ServerKind = Literal["vllm", "llamacpp", "other"]

SMALL_PROMPT_LIMITS = PromptLimits(
    max_description_chars=120, max_shape_chars=240, max_findings_chars=2400, max_output_tokens=320
)


class ModelError(TaskFailedError):
    """The model server was unreachable, or did not return a usable response."""


@dataclass(frozen=True)
class ServedModel:
    """The model that the server runs."""

    name: str
    context_tokens: int | None
    server: ServerKind
    slots: int | None = None
    """The number of responses that llama.cpp generates concurrently."""
    native_tools: bool = True
    """False if the server reports that the model's chat template has no tool calls."""


@dataclass(frozen=True)
class Prompt:
    content: str | Sequence[Message]
    """Text goes to `/completions`, messages to `/chat/completions`."""
    max_tokens: int = 512
    temperature: float = 0
    n: int = 1
    stop: Sequence[str] = ()
    tools: Sequence[JsonObject] = ()
    schema: JsonObject | None = None
    grammar: str | None = None
    """GBNF. The client puts a schema or grammar in the field that its server supports."""
    model: str | None = None
    validate_action: Callable[[ModelAction], ModelAction] = lambda action: action
    """Applies the checks that `schema` cannot express."""
    truncated: bool = False
    """Whether `content` shows only part of a result."""


@dataclass(frozen=True)
class Choice:
    text: str
    tool_calls: Sequence[tuple[str, str]] = ()
    """Each call's tool name and unparsed arguments."""
    incomplete: str | None = None
    """The `finish_reason`, if it indicates that the response ended early."""


@dataclass(frozen=True)
class Completion:
    choices: Sequence[Choice]
    usage: Usage


class Dialect(ABC):
    """A prompt format: converts search states to prompts, and responses to actions."""

    name: DialectName
    profile: ModelProfile

    @abstractmethod
    def build_prompt(self, state: SearchState) -> Prompt:
        """Build the prompt for the next action. The caller truncates the results in `state`."""

    @abstractmethod
    def parse_response(self, choice: Choice) -> ModelAction:
        """Parse `choice` without raising: an invalid response becomes an action's `mistake`."""

    def build_chat_prompt(self, messages: Sequence[Message]) -> Prompt:
        """Build the prompt for a plain-text response to system, user and assistant `messages`."""
        return Prompt(messages)

    def check_served_model(self, served: ServedModel) -> None:  # noqa: B027
        """Log a warning if the server's configuration does not suit this dialect."""


def parse_call(name: str, raw_arguments: str) -> ToolCall:
    """Parse a tool call. Arguments that are not a JSON object are kept as text, for feedback."""
    try:
        arguments = from_json(raw_arguments.strip() or "{}", allow_inf_nan=False)
    except ValueError:
        arguments = None
    if isinstance(arguments, dict) or raw_arguments.strip() == "null":
        return ToolCall(tool=name, arguments=arguments or {})
    return ToolCall(tool=name, arguments=None, written=raw_arguments)
