"""The typed events of a task's journal.

A solver names each step by a path, such as `coa/y3` or `dfsdt/0.1/call0`. Recovery finds a
recorded step by its `key`, never by its position.
"""

import json
import time
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, TypeAdapter

from app.core.pagination import PageInfo
from app.core.tool import JsonObject

CANONICAL_JSON = json.JSONEncoder(sort_keys=True, check_circular=False)

type Outcome = Literal[
    "ok", "invalid", "rejected", "dead", "unavailable", "refused", "unknown", "duplicate"
]
type GiveUpCode = Literal["no_tool", "writes_denied", "needs_input", "not_found", "api_failed"]


class Usage(BaseModel):
    model_calls: int = 0
    tool_calls: int = Field(0, description="Calls sent. Retries and reuse are not counted.")
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached_tokens: int = Field(0, description="Prompt tokens served from the prefix cache.")

    def add(self, other: Usage) -> None:
        self.model_calls += other.model_calls
        self.tool_calls += other.tool_calls
        self.prompt_tokens += other.prompt_tokens
        self.completion_tokens += other.completion_tokens
        self.cached_tokens += other.cached_tokens


class ToolCall(BaseModel):
    """A tool call that the model requested."""

    tool: str
    arguments: JsonObject | None = Field(description="Null if they were not a JSON object.")
    written: str | None = Field(None, description="The raw argument text, if it is needed.")

    @cached_property
    def signature(self) -> str:
        """A key that is equal for calls that differ only in whitespace or argument order."""
        arguments = self.written if self.arguments is None else self.arguments
        return self.tool + CANONICAL_JSON.encode(arguments)


class ModelAction(BaseModel):
    """One parsed model response: text, then calls, an answer, a give-up or a parse error."""

    text: str = ""
    calls: list[ToolCall] = []
    answer: str | None = None
    gave_up: bool = False
    give_up_code: GiveUpCode | None = Field(None, description="The model's reason for `gave_up`.")
    mistake: str | None = Field(None, description="Why the response could not be parsed.")
    incomplete: str | None = Field(
        None, description="The `finish_reason` of a response that ended early and was discarded."
    )
    truncated: bool = Field(False, description="Whether the prompt showed only part of a result.")


class Event(BaseModel):
    type: str
    path: str
    at: float = Field(default_factory=lambda: round(time.time(), 3), description="Unix time.")

    @property
    def key(self) -> tuple[str, ...]:
        return (self.type, self.path)


class BaseCallEvent(ToolCall, Event):
    # A chain that is regenerated after a crash may have a different call at the same path.
    @property
    def key(self) -> tuple[str, ...]:
        return (self.type, self.path, self.signature)


class ToolRef(BaseModel):
    name: str
    source: str
    revision: str


class ToolsEvent(Event):
    """Tools were offered to the model."""

    type: Literal["tools"] = "tools"
    tools: list[ToolRef]
    withheld: dict[str, str] = Field(
        {}, description="The reason, for each API whose tools are unavailable."
    )
    writes_withheld: bool = Field(
        False, description='Whether `"writes": "deny"` kept write tools from the model.'
    )


class ThoughtEvent(ModelAction, Event):
    """The model responded."""

    type: Literal["thought"] = "thought"
    usage: Usage | None = Field(None, description="Set on the first of a batch of samples.")
    seconds: float = 0
    basis: str = Field("", description="A checksum of the model's input.")


class CallEvent(BaseCallEvent):
    """A call is being sent. For a write, this is the recorded intent."""

    type: Literal["call"] = "call"
    write: bool = False


class RetryEvent(Event):
    """A call failed with a transient error, and will be retried."""

    type: Literal["retry"] = "retry"
    tool: str
    attempt: int
    wait_s: float
    reason: str

    @property
    def key(self) -> tuple[str, ...]:
        return (self.type, self.path, str(self.at))


class ResultEvent(BaseCallEvent):
    """A call ended. The value is as the solver saw it: redacted and truncated."""

    type: Literal["result"] = "result"
    outcome: Outcome = Field(
        description="`invalid`: bad arguments or an unknown tool. `rejected`: the API refused "
        "this call. `dead`: it will refuse every call. `unavailable`: transient errors used up the "
        "retries. `refused`: a write was not approved. `unknown`: a write may have been applied. "
        "`duplicate`: a write was not sent, because the task had already made it."
    )
    value: Any = None
    value_id: str | None = Field(
        None, description="If `value` is truncated, names the full value that the task keeps."
    )
    error: str | None = None
    status: int | None = Field(None, description="The HTTP status, if there was one.")
    response_headers: dict[str, str] | None = Field(
        None, description="The response headers that the API's document declares."
    )
    page: PageInfo | None = Field(None, description="Set if `value` is one page of a list.")
    served: Literal["sent", "reused", "memory", "unsent"] = "sent"
    dead: Literal["tool", "api"] | None = Field(
        None, description="The scope of a permanent failure."
    )
    write: bool = False
    seconds: float = 0

    @property
    def ok(self) -> bool:
        return self.outcome == "ok"

    @property
    def shown_value(self) -> Any:
        """`value` as a prompt shows it: beside its headers and the state of its list, if any."""
        notes: JsonObject = {"headers": self.response_headers} if self.response_headers else {}
        if self.page and self.page.is_partial:
            notes["pagination"] = self.page.describe_list()
        return notes | {"body": self.value} if notes else self.value


class BacktrackEvent(Event):
    """The search abandoned the node at `path`."""

    type: Literal["backtrack"] = "backtrack"
    reason: str


class PlaceholderEvent(Event):
    """A chain's placeholder was filled, or could not be."""

    type: Literal["placeholder"] = "placeholder"
    name: str
    step: str = Field(description="The raw text of the step that defines it.")
    value: Any = None
    error: str | None = None

    @property
    def key(self) -> tuple[str, ...]:
        return (self.type, self.path, self.step, repr(self.value))


class ProgramEvent(Event):
    """A program ended, or was rejected before it ran."""

    type: Literal["program"] = "program"
    code: str
    output: str = Field("", description="What it printed, as the model is shown it.")
    error: str | None = None


class ApprovalEvent(BaseCallEvent):
    """A write awaits the user's approval."""

    type: Literal["approval"] = "approval"
    request: JsonObject = Field(description="The exact request, without credentials.")


class DecisionEvent(Event):
    """The user approved or refused the write at `path`."""

    type: Literal["decision"] = "decision"
    approved: bool
    reason: str | None = None


type Step = Annotated[
    ToolsEvent
    | ThoughtEvent
    | CallEvent
    | RetryEvent
    | ResultEvent
    | BacktrackEvent
    | PlaceholderEvent
    | ProgramEvent
    | ApprovalEvent
    | DecisionEvent,
    Field(discriminator="type"),
]
STEP_ADAPTER: TypeAdapter[Step] = TypeAdapter(Step)
