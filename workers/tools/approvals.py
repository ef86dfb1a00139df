"""The user's decisions on one task's writes, read from its journal."""

from collections.abc import Sequence

from app.core.events import ApprovalEvent, DecisionEvent, Event, ToolCall
from app.core.tool import JsonObject
from workers.exceptions import ApprovalRequired
from workers.tools.call_events import build_event_fields


class ApprovalLog:
    """A decision applies only to the step path and call signature that the user was shown."""

    def __init__(self, past_events: Sequence[Event]) -> None:
        self._decisions: dict[tuple[str, str], DecisionEvent] = {}
        self._approved_requests: dict[tuple[str, str], JsonObject] = {}
        pending_by_path: dict[str, ApprovalEvent] = {}
        for event in past_events:
            if isinstance(event, ApprovalEvent):
                pending_by_path[event.path] = event
            elif isinstance(event, DecisionEvent) and event.path in pending_by_path:
                approval = pending_by_path.pop(event.path)
                self._decisions[event.path, approval.signature] = event
                if event.approved:
                    self._approved_requests[event.path, approval.signature] = approval.request

    def find_refusal(self, path: str, call: ToolCall) -> DecisionEvent | None:
        decision = self._decisions.get((path, call.signature))
        return decision if decision and not decision.approved else None

    def require_approval(self, path: str, call: ToolCall, request: JsonObject) -> None:
        """Raise `ApprovalRequired` unless the user approved `request`, apart from its headers.

        The requests are compared because an upgrade may build another one for the same `call`.
        """
        approved_request = self._approved_requests.get((path, call.signature))
        if approved_request is None or any(
            approved_request.get(field) != value
            for field, value in request.items()
            if field != "headers"
        ):
            raise ApprovalRequired(ApprovalEvent(**build_event_fields(path, call), request=request))
