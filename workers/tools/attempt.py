"""The result of one attempt at a tool call."""

from dataclasses import dataclass, field
from typing import Any, Literal

from app.core.events import Outcome
from app.core.failure import PermanentFailureKind
from app.core.pagination import PageInfo
from app.storage.values import CompressedValue
from workers.tools.rate_limit_headers import Headers

type TransientKind = Literal["throttled", "unreachable", "fault"]
type AttemptKind = Literal[
    "ok", "rejected", "unknown", "misconfigured", TransientKind, PermanentFailureKind
]

OUTCOME_BY_KIND: dict[AttemptKind, Outcome] = {
    "ok": "ok",
    "rejected": "rejected",
    "unknown": "unknown",
    "throttled": "unavailable",
    "unreachable": "unavailable",
    "fault": "unavailable",
}


@dataclass(frozen=True)
class AttemptResult:
    kind: AttemptKind
    """`unreachable` means that nothing was sent. `fault` is a server error, timeout or reset."""
    error: str | None = None
    value: Any = None
    status: int | None = None
    dead: Literal["tool", "api"] | None = None
    """The scope of a permanent failure."""
    retry_after_s: float | None = None
    """The delay that the API requested before the next call."""
    headers: Headers = field(default_factory=dict)
    """All response headers, unredacted. They are never stored."""
    served: Literal["sent", "reused", "memory", "unsent"] = "sent"
    full_value: CompressedValue | None = None
    """The redacted value before truncation, if `value` is truncated."""
    response_headers: dict[str, str] | None = None
    """The declared headers of a successful response that also has a body, redacted."""
    page: PageInfo | None = None

    @property
    def is_transient(self) -> bool:
        return self.outcome == "unavailable"

    @property
    def outcome(self) -> Outcome:
        return OUTCOME_BY_KIND.get(self.kind, "dead")
