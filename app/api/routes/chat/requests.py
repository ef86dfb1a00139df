"""Converts a chat completion request to a `SolveRequest`."""

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from app.api.errors import ApiError
from app.core.solvers import SOLVERS
from app.core.task import Limits, RequestModel, SolveRequest

MODELS = tuple(SOLVERS)
MAX_CONTEXT_CHARS = 32_000
INSTRUCTION_ROLES = ("system", "developer")


class ContentPart(BaseModel):
    type: str
    text: str = ""


class ChatMessage(BaseModel):
    role: str
    content: str | list[ContentPart] | None = None

    @property
    def parts(self) -> list[ContentPart]:
        content = self.content or []
        return [ContentPart(type="text", text=content)] if isinstance(content, str) else content

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.parts if part.text)


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class TaskOptions(RequestModel):
    """The fields of the same names in `POST /solve`."""

    tools: list[str] | None = None
    limits: Limits = Field(default_factory=Limits)
    memory: bool = True
    samples: int = 1


class ChatRequest(BaseModel):
    """Other fields, such as `temperature` and `tools`, are accepted and ignored."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"model": "auto", "messages": [{"role": "user", "content": "What is 17% of 2350?"}]}
            ]
        }
    )

    model: str = Field("auto", description="The solver.")
    messages: list[ChatMessage] = Field(description="The last user message is the query.")
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    toolsolve: TaskOptions = Field(default_factory=TaskOptions)


def validate_model(name: str) -> str:
    if name not in MODELS:
        raise ApiError(404, f"model: {name[:100]!r} is not one of {', '.join(MODELS)}")
    return name


def build_solve_request(chat: ChatRequest) -> SolveRequest:
    question = next(
        (message for message in reversed(chat.messages) if message.role == "user"), None
    )
    if question is None:
        raise ApiError(422, "messages: no message has the role 'user'")
    if unsupported := next((part for part in question.parts if part.type != "text"), None):
        raise ApiError(
            422,
            f"messages: content parts must have the type 'text', not {unsupported.type[:100]!r}",
        )
    fields = chat.toolsolve.model_dump(exclude_unset=True) | {
        "query": question.text,
        "context": _build_context(
            [message for message in chat.messages if message is not question]
        ),
        "solver": validate_model(chat.model),
        "stream": bool(chat.stream),
    }
    try:
        return SolveRequest.model_validate(fields)
    except ValidationError as error:
        first_error = error.errors()[0]
        # The only rule between fields that a chat request can break is that on `samples`.
        field = str(first_error["loc"][0]) if first_error["loc"] else "samples"
        location = f"toolsolve.{field}" if field in TaskOptions.model_fields else "messages"
        raise ApiError(422, f"{location}: {first_error['msg']}") from None


def _build_context(messages: list[ChatMessage]) -> str:
    """Join the instructions and the most recent turns, up to `MAX_CONTEXT_CHARS`."""
    instructions = "\n".join(
        message.text for message in messages if message.role in INSTRUCTION_ROLES
    )
    turns = "\n".join(
        f"{message.role}: {text}"
        for message in messages
        if message.role not in INSTRUCTION_ROLES and (text := message.text)
    )
    head = instructions[: max(MAX_CONTEXT_CHARS // 2, MAX_CONTEXT_CHARS - len(turns) - 2)]
    return f"{head}\n{turns[len(head) + 1 - MAX_CONTEXT_CHARS :]}".strip()
