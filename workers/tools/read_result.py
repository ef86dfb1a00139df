"""The built-in `read_result` tool, which returns pages of a result that the task already has."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import Any

from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import to_json

from app.core.tool import CALCULATOR, JsonObject, Tool
from app.core.truncation import measure_json_length, split_marker, truncate_json

READ_RESULT = "read_result"
ENVELOPE_CHARS = 100
"""Space for the fields of a page other than `pointer` and `content`."""
CHARS_BEFORE_MATCH = 100


class PageError(ValueError):
    """The requested page does not exist. The message is for the model."""


class PageRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    result: str = Field(description="Which result to read.")
    offset: int = Field(0, ge=0, description="The first item, key or character, from 0.")
    contains: str = Field("", description="Return only what contains this text.")
    pointer: str = Field("", description="A part, such as /items/3/body. Default: the largest.")
    fields: list[str] = Field([], description="Return only these fields of each item.")


def build_reader_tool(description: str, result_paths: Sequence[str]) -> Tool:
    """Describe `read_result` to the model, for the results at `result_paths`."""
    properties = {
        name: {key: value for key, value in schema.items() if key not in ("title", "default")}
        for name, schema in PageRequest.model_json_schema()["properties"].items()
    }
    properties["result"]["enum"] = list(result_paths)
    parameters = {"type": "object", "properties": properties, "required": ["result"]}
    # Like the calculator, it is a built-in tool with no source.
    names = {"name": READ_RESULT, "api": READ_RESULT}
    return CALCULATOR.model_copy(
        update=names | {"description": description, "parameters": parameters}
    )


def read_page(value: Any, request: PageRequest, max_chars: int) -> JsonObject:
    """Return the page of `value` that `request` names, in about `max_chars` of JSON at most."""
    pointer, target = (
        _resolve_pointer(value, request.pointer) if request.pointer else _find_payload(value)
    )
    if not isinstance(target, str | list | dict):
        return {"pointer": pointer, "content": target}
    stored, missing_count = split_marker(target)
    total = len(stored) + missing_count
    if request.offset and request.offset >= len(stored):
        cause = "the rest was not stored" if request.offset < total else f"the total is {total}"
        raise PageError(f"offset {request.offset} is past the end: {cause}")
    max_chars = max(max_chars - len(pointer), 2 * ENVELOPE_CHARS) - ENVELOPE_CHARS
    read_content = _read_text if isinstance(stored, str) else _read_members
    offset, end, content = read_content(stored, request, max_chars)
    position = {"total": total, "offset": offset, "next_offset": end if end < total else None}
    return {"pointer": pointer, **position, "content": content}


def join_pointer(pointer: str, key: str | int) -> str:
    """Extend a JSON Pointer (RFC 6901) by one key or index."""
    return f"{pointer}/{str(key).replace('~', '~0').replace('/', '~1')}"


def _resolve_pointer(value: Any, requested: str) -> tuple[str, Any]:
    pointer = ""
    for token in filter(None, requested.split("/")):
        key = token.replace("~1", "/").replace("~0", "~")
        try:
            value = value[int(key) if isinstance(value, list) else key]
        except LookupError, TypeError, ValueError:
            raise PageError(f"pointer {requested[:100]!r} is not in the result") from None
        pointer = join_pointer(pointer, key)
    return pointer, value


def _find_payload(value: Any) -> tuple[str, Any]:
    """Descend through envelopes, such as `{"data": {"items": [...]}}`, to their payload."""
    pointer = ""
    while isinstance(value, dict) and value:
        lengths = {key: measure_json_length(member) for key, member in value.items()}
        key = max(lengths, key=lengths.__getitem__)
        if 2 * lengths[key] <= sum(lengths.values()):
            break
        pointer, value = join_pointer(pointer, key), value[key]
    return pointer, value


def _read_text(text: str, request: PageRequest, max_chars: int) -> tuple[int, int, Any]:
    offset = request.offset
    if request.contains:
        match = re.compile(re.escape(request.contains), re.IGNORECASE).search(text, offset)
        if match is None:
            return offset, len(text), ""
        offset = max(offset, match.start() - CHARS_BEFORE_MATCH)
    content = text[offset : offset + max_chars]
    while (length := measure_json_length(content)) > max_chars:  # JSON escapes add characters.
        content = content[: len(content) * max_chars // length]
    return offset, offset + len(content), content


def _read_members(container: Any, request: PageRequest, max_chars: int) -> tuple[int, int, Any]:
    is_object = isinstance(container, dict)
    members = container.items() if is_object else enumerate(container)
    search_text = request.contains.casefold()
    page: dict[Any, Any] = {}
    end = request.offset
    for key, member in islice(members, request.offset, None):
        label = f"{key}:" if is_object else ""
        if not search_text or search_text in (label + to_json(member).decode()).casefold():
            selected = _select_fields(member, request.fields)
            overhead = measure_json_length(label) if is_object else 0
            length = measure_json_length(selected) + overhead + 1
            if page and length > max_chars:
                break
            page[key] = truncate_json(selected, max_chars - overhead - 1)
            max_chars -= length
        end += 1
    return request.offset, end, page if is_object else list(page.values())


def _select_fields(member: Any, names: Sequence[str]) -> Any:
    if not (names and isinstance(member, dict)):
        return member
    return {name: member[name] for name in names if name in member}
