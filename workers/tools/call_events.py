"""Construction of the journal events of a tool call."""

from typing import Any

from app.core.events import ResultEvent, ToolCall

UNKNOWN_OUTCOME_NOTICE = "It may have been applied, so it will not be sent again."


def build_event_fields(path: str, call: ToolCall) -> dict[str, Any]:
    """Return the fields that all events of `call` have in common."""
    return {"path": path, "tool": call.tool, "arguments": call.arguments, "written": call.written}


def build_interrupted_result(path: str, call: ToolCall) -> ResultEvent:
    """Return the `unknown` result that a write has from its start until its real result."""
    error = f"The write was interrupted. {UNKNOWN_OUTCOME_NOTICE}"
    return ResultEvent(**build_event_fields(path, call), outcome="unknown", error=error, write=True)
