"""The `basis` of a thought event: a checksum of the model's input, which replay compares.

The keys below are part of the stored format. A paused task cannot resume if one is renamed, or if
a new key is added to input that an earlier release could produce.
"""

import json
import zlib
from typing import Any

from app.core.events import ModelAction, ResultEvent
from app.core.tool import Tool
from workers.solvers.base import BacktrackContext, SearchState, Turn
from workers.solvers.text_requests import (
    ConclusionRequest,
    PlanRequest,
    ProgramRequest,
    ReasoningRequest,
    TextRequest,
)


def compute_basis(model_input: SearchState | TextRequest) -> str:
    """Hash the data in `model_input`, not the prompt, so that tasks survive a template change."""
    serialized = json.dumps(model_input, default=_serialize, sort_keys=True)
    return f"{zlib.crc32(serialized.encode()):08x}"


def _serialize(value: Any) -> Any:  # noqa: C901
    match value:
        case SearchState():
            return {
                "question": value.question,
                "tools": value.tools,
                "history": value.history,
                "hint": value.hint,
                "barred": sorted(value.excluded_tools),
                "constrained": value.constrained,
            }
        case BacktrackContext():
            return {"tried": value.tried, "known": value.known}
        case Turn():
            return {"hint": value.hint, "move": value.move, "results": value.results}
        case PlanRequest():
            return {"question": value.question, "tools": value.tools, "sample": value.sample}
        case ReasoningRequest():
            return {"question": value.question, "sample": value.sample}
        case ConclusionRequest():
            return {
                "question": value.question,
                "findings": value.findings,
                "passages": value.passages,
            }
        case ProgramRequest():
            programs = [program.code for program in value.history]
            return {"question": value.question, "tools": value.tools, "programs": programs}
        case Tool():
            return value.name
        case ResultEvent():
            return value.signature + value.outcome
        case ModelAction():
            return [call.signature for call in value.calls]
    return str(value)
