"""Extracts the final answer, or a refusal, from generated text."""

import re

from app.core.task import ErrorCode
from workers.solvers.base import NoAnswerError
from workers.solvers.text_requests import NO_TOOL, WRITES_DENIED

_STATED_ANSWER = re.compile(
    r"^.*\b(?:answer is\b|answer:)[\s:*]*(.*)", re.IGNORECASE | re.MULTILINE
)
_REFUSALS: dict[str, tuple[ErrorCode, str]] = {
    WRITES_DENIED: ("writes_denied", 'the request needs a write, and "writes" is "deny"'),
    NO_TOOL: ("no_tool", "no offered tool matches the request"),
}


def find_stated_answer(text: str) -> str | None:
    """Return the rest of the line after the last "The answer is" in `text`."""
    matches = _STATED_ANSWER.findall(text)
    return (matches[-1].rstrip(" \r*").removesuffix(".").strip("*") or None) if matches else None


def extract_final_answer(text: str) -> str:
    """Return the answer stated in the last two lines of `text`, or else all of `text`.

    Raises `NoAnswerError` if `text` is blank.
    """
    last_lines = "\n".join(re.split(r"\n\s*", text.strip())[-2:])
    if answer := find_stated_answer(last_lines) or text.strip():
        return answer
    raise NoAnswerError("the model's response is empty")


def check_refusal(text: str) -> None:
    """Raise `NoAnswerError` if a line or stated answer in `text` starts with a refusal marker."""
    for marker, (error_code, message) in _REFUSALS.items():
        if re.search(rf"(?:^|answer is)\W{{0,4}}{marker}\b", text, re.MULTILINE):
            raise NoAnswerError(message, error_code)
