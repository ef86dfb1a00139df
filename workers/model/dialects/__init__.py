"""Prompt formats. To add one, subclass `Dialect` and add it to `DIALECTS` and `DialectName`."""

import re
from collections.abc import Callable

from app.core.settings import DialectName, Settings
from workers.model.base import Dialect, ServedModel
from workers.model.dialects.json import JsonDialect
from workers.model.dialects.toolllama import ToolLlamaDialect
from workers.model.dialects.tools import ToolsDialect

DIALECTS: dict[DialectName, Callable[[Settings], Dialect]] = {
    "tools": ToolsDialect,
    "json": JsonDialect,
    "toolllama": ToolLlamaDialect,
}
SMALL_MODEL_NAME = re.compile(
    r"smollm|tinyllama|(?<![\w.])(\d{2,3}m|[01](\.\d+)?b)\b", re.IGNORECASE
)


def create_dialect(served: ServedModel, settings: Settings) -> Dialect:
    """Create the dialect that `settings.dialect` names, or else the one detected for `served`."""
    return DIALECTS[settings.dialect or detect_dialect(served)](settings)


def detect_dialect(served: ServedModel) -> DialectName:
    if "toolllama" in served.name.lower():
        return "toolllama"
    return "tools" if served.native_tools and not SMALL_MODEL_NAME.search(served.name) else "json"
