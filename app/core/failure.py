"""The record of an API's failure. Any caller may read it, so it has no text from the API."""

import time
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field, computed_field

type PermanentFailureKind = Literal["subscription", "credential", "quota", "overage", "gone"]
type FailureKind = Literal[PermanentFailureKind, "paused", "failing"]

REASONS: dict[FailureKind, str] = {
    "subscription": "the source's account is not subscribed to this API",
    "credential": "the API key is invalid or missing",
    "quota": "the API's quota is exceeded",
    "overage": "its quota is spent and more calls may be billed; `past_quota` allows them",
    "gone": "the endpoint does not exist, or is not in the account's plan",
    "paused": "the API asked for a wait, or its rate limit is used up",
    "failing": "calls to the endpoint failed repeatedly",
}


class Failure(BaseModel):
    source: str
    revision: str
    api: str
    tool: str | None = Field(description="Null if it applies to the whole API.")
    kind: FailureKind = Field(
        description="`overage`: the quota is spent and more calls may be billed. `paused`: the "
        "API requested a delay. `failing`: the circuit breaker is open."
    )
    status: int | None = Field(None, description="The HTTP status, if it was an error status.")
    until: datetime
    strikes: int = Field(description="Consecutive failures. Each doubles the next hold time.")

    # Derived, so that a `reason` that an earlier version stored is never shown.
    @computed_field(description="A fixed description of `kind`, with `status`.")  # type: ignore[prop-decorator]
    @property
    def reason(self) -> str:
        return f"{REASONS[self.kind]} (HTTP {self.status})" if self.status else REASONS[self.kind]

    @property
    def remaining_s(self) -> float:
        return self.until.timestamp() - time.time()

    @property
    def is_permanent(self) -> bool:
        return self.kind not in ("paused", "failing")
