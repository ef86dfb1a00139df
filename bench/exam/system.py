"""The interface between the runner and a system under test."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

from bench.exam.hosting import HostedApi


class ExamError(Exception):
    """A setup or connection failure. It stops the run, and no result is recorded for it."""


@dataclass(frozen=True)
class Attempt:
    status: str
    answer: str | None
    model_calls: int
    prompt_tokens: int
    completion_tokens: int
    task: dict[str, Any]


class System(Protocol):
    label: str
    """Identifies the system's rows in the results file."""

    def register_api(self, api: HostedApi) -> AbstractContextManager[None]: ...

    def ask_question(self, api: HostedApi, text: str) -> Attempt: ...
