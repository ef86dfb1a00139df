"""The requests that a solver can pass to `Model.generate_text`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from app.core.tool import Tool


@dataclass(frozen=True)
class PlanRequest:
    """Requests a chain of steps with placeholders."""

    question: str
    tools: Sequence[Tool]
    sample: int = 0
    """The sample index. Sample 0 uses greedy decoding; the others are sampled randomly."""
    writes_withheld: bool = False


@dataclass(frozen=True)
class ReasoningRequest:
    """Requests step-by-step reasoning without tools."""

    question: str
    sample: int = 0
    writes_withheld: bool = False


@dataclass(frozen=True)
class ConclusionRequest:
    """Requests an answer based on the results of a chain's steps."""

    question: str
    findings: Sequence[tuple[str, Any]]
    """The text of each step, with its arguments substituted, and its value."""
    passages: Sequence[tuple[str, str]] = ()
    """The title and text of each passage. The answer cites them by number, starting at 1."""
    writes: Sequence[str] = ()
    """The placeholders of the steps that changed data."""
    writes_withheld: bool = False


@dataclass(frozen=True)
class PreviousProgram:
    code: str
    output: str
    error: str | None
    is_mistake: bool = False
    """Whether `error` is a fault of the program, and so no reason to give up."""


@dataclass(frozen=True)
class ProgramRequest:
    """Requests a Python program that calls `tools`."""

    question: str
    tools: Sequence[Tool]
    now: datetime
    shapes: Mapping[str, Any]
    """The observed result shape, by name, of tools that declare none."""
    excluded_tools: frozenset[str] = frozenset()
    history: Sequence[PreviousProgram] = ()
    sample: int = 0
    writes_withheld: bool = False


type TextRequest = PlanRequest | ReasoningRequest | ConclusionRequest | ProgramRequest

NOT_FOUND = "NOT FOUND"
"""Marks a conclusion whose findings do not contain the answer."""
NO_TOOL = "NO TOOL"
"""Marks a plan that needs a tool that is not offered."""
WRITES_DENIED = "WRITES DENIED"
"""Marks any response that needs a withheld write tool."""
