"""Rejection of arguments that contain a redaction or truncation marker instead of real data."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from pydantic_core import to_json

from app.core.events import ResultEvent
from app.core.redaction import REDACTED
from app.core.tool import JsonObject
from workers.tools.validation import InvalidArgumentsError

REDACTION_MARKER = re.compile(re.escape(REDACTED))
# A read with a truncated argument destroys nothing, so only writes are checked for the others.
ANY_MARKER = re.compile(
    rf"{REDACTION_MARKER.pattern}|…\[\+\d+ (?:chars|items|keys)\]|\[\d+ bytes of [\w .+/-]+\]"
)


def reject_markers(
    arguments: JsonObject,
    query: str,
    list_reads: Callable[[], Iterable[ResultEvent]],
    *,
    write: bool,
) -> None:
    """Raise `InvalidArgumentsError` if `arguments` contain a marker.

    A marker is ordinary text if the user wrote it in `query` and no read can have supplied it.
    """
    pattern = ANY_MARKER if write else REDACTION_MARKER
    for marker in dict.fromkeys(pattern.findall(_serialize_json(arguments))):
        if marker not in query or any(_may_contain_marker(read, marker) for read in list_reads()):
            raise InvalidArgumentsError(
                f"they contain {marker}, which replaces data that you were not shown, so nothing "
                "was sent. Omit that argument, or give its full value"
            )


def _may_contain_marker(read: ResultEvent, marker: str) -> bool:
    return read.value_id is not None or marker in _serialize_json([read.value, read.error])


def _serialize_json(value: Any) -> str:
    return to_json(value).decode()
