"""The types of a task: its request, limits, result and summary."""

from datetime import UTC, datetime
from typing import Annotated, Literal, Self, get_args

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, StringConstraints, model_validator

from app.core.events import Step, ToolCall, Usage
from app.core.solvers import SOLVERS, SolverName, SolverSpec
from app.core.timezones import TimezoneName
from app.core.tool import CALCULATOR

type FinalStatus = Literal["answered", "gave_up", "exhausted", "failed", "cancelled"]
type Status = Literal["queued", "running", "awaiting_approval", FinalStatus]
type ErrorCode = Literal[
    "no_tool",
    "writes_denied",
    "refused",
    "needs_input",
    "needs_credential",
    "not_found",
    "api_failed",
    "incomplete_reply",
    "no_answer",
    "limit_exceeded",
    "cancelled",
    "model_failed",
    "service_error",
]
FINAL_STATUSES: frozenset[str] = frozenset(get_args(FinalStatus.__value__))
MIN_TIME, MAX_TIME = datetime(1900, 1, 1, tzinfo=UTC), datetime(9000, 1, 1, tzinfo=UTC)


class RequestModel(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Limits(RequestModel):
    max_depth: int = Field(6, ge=1, le=200, description="Model turns on one branch.")
    max_children: int = Field(3, ge=1, le=16, description="Attempts at one search node.")
    max_model_calls: int = Field(30, ge=1, le=1000)
    max_tool_calls: int = Field(200, ge=0, le=1000, description="Each page of a list counts.")
    max_tokens: int = Field(100_000, ge=1, le=10_000_000, description="Prompt and completion.")
    timeout_s: float = Field(300, gt=0, le=86_400, description="Excludes time queued or paused.")


class SolveRequest(RequestModel):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"query": "What is 17% of 2,350?", "solver": "auto"}]}
    )

    query: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=32_000)]
    context: str = Field("", max_length=32_000, description="Background, such as earlier messages.")
    solver: SolverName = "auto"
    tools: list[Annotated[str, Field(max_length=200)]] | None = Field(
        None, max_length=256, description="Names of sources or tools. Default: all tools."
    )
    writes: Literal["deny", "ask", "allow"] = "deny"
    memory: bool = Field(True, description="False disables failure memory and result caching.")
    samples: int = Field(1, ge=1, le=16, description="Programs or chains that vote on the answer.")
    expand: Literal["lazy", "parallel"] | None = Field(None, description="Default: by dialect.")
    timezone: TimezoneName | None = Field(None, description="An IANA name. Default: the service's.")
    now: Annotated[AwareDatetime, Field(strict=False, gt=MIN_TIME, lt=MAX_TIME)] | None = Field(
        None, description="Replaces the clock that programs see, for evaluation."
    )
    limits: Limits = Field(default_factory=Limits)
    stream: bool = False

    @property
    def catalog_names(self) -> list[str] | None:
        """`tools` without the calculator, which is built in."""
        return self.tools and [name for name in self.tools if name != CALCULATOR.name]

    @property
    def solver_spec(self) -> SolverSpec:
        return SOLVERS[self.solver]

    @model_validator(mode="after")
    def _apply_solver_rules(self) -> Self:
        if self.samples > 1 and self.writes != "deny":
            raise ValueError(
                f'samples={self.samples} requires "writes": "deny", not "{self.writes}"'
            )
        if self.samples > 1 and not self.solver_spec.supports_samples:
            names = ", ".join(name for name, spec in SOLVERS.items() if spec.supports_samples)
            raise ValueError(f"samples={self.samples} requires one of {names}, not {self.solver}")
        if defaults := self.solver_spec.default_limits:
            self.limits = Limits(**{**defaults, **self.limits.model_dump(exclude_unset=True)})
        return self


class TaskResult(BaseModel):
    status: FinalStatus
    answer: str | None = None
    error: str | None = None
    error_code: ErrorCode | None = None
    truncated: bool = False


class TaskSummary(BaseModel):
    id: str
    status: Status
    query: str
    solver: SolverName
    answer: str | None = None
    error: str | None = Field(None, description="Why the task did not answer.")
    error_code: ErrorCode | None = Field(None, description="The category of `error`.")
    truncated: bool = Field(
        False, description="Whether the model that wrote the answer saw only part of a result."
    )
    usage: Usage = Field(default_factory=Usage)
    unsettled_writes: list[ToolCall] = Field([], description="Sent, but with no known outcome.")
    created_at: datetime
    finished_at: datetime | None = None


class Task(TaskSummary):
    steps: list[Step] = []
