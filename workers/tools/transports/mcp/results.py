"""Conversion of an MCP tool result to one value, without losing any part of it."""

from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from app.core.tool import JsonObject
from workers.tools.attempt import AttemptResult
from workers.tools.transports.http.decoding import parse_embedded_json, parse_json
from workers.tools.transports.prepared_call import PreparedCall
from workers.tools.transports.results import build_success_result, format_error

LINK_FIELDS = ("uri", "name", "title", "description", "mimeType", "size")


def parse_result(call: PreparedCall, body: bytes) -> AttemptResult:
    """Return the result of `call` from `body`, which is a `CallToolResult` as JSON."""
    result = from_json(body)
    value = _merge_content(result)
    if result.get("isError"):
        return AttemptResult("rejected", format_error(call, value or "the tool gave no reason"))
    return build_success_result(call, value)


def _merge_content(result: JsonObject) -> Any:
    """Return the structured content, with `text` and `links` added where the result has them.

    Text that only repeats the structured content is omitted. Text alone is returned as it is.
    """
    blocks = [block.get("resource", block) for block in result["content"]]
    texts = [_get_text(block) for block in blocks if block.get("type") != "resource_link"]
    links = [_select_link_fields(block) for block in blocks if "uri" in block]
    structured = result.get("structuredContent")
    additions: JsonObject = {}
    if texts and (structured is None or not _repeats_structured_content(texts, structured)):
        additions["text"] = parse_embedded_json("\n".join(texts))
    if links:
        additions["links"] = links
    if structured is None:
        return additions if links else additions.get("text", "")
    if not additions:
        return structured
    if isinstance(structured, dict) and additions.keys().isdisjoint(structured):
        return additions | structured
    return additions | {"structured_content": structured}


def _get_text(block: JsonObject) -> str:
    return str(block.get("text", f"[{block.get('mimeType', 'binary data')}]"))


def _select_link_fields(block: JsonObject) -> JsonObject:
    return {name: block[name] for name in LINK_FIELDS if name in block}


def _repeats_structured_content(texts: list[str], structured: Any) -> bool:
    """Detect the serialized copy that servers send for older clients.

    SDKs wrap a result that is not an object in one field, and send a list as one block per item.
    """
    is_wrapper = isinstance(structured, dict) and len(structured) == 1
    for value in (structured, *(structured.values() if is_wrapper else ())):
        if len(texts) == 1 and _is_serialization(texts[0], value):
            return True
        is_same_length = isinstance(value, list) and len(value) == len(texts)
        if is_same_length and all(map(_is_serialization, texts, value, strict=True)):
            return True
    return False


def _is_serialization(text: str, value: Any) -> bool:
    with suppress(ValueError):
        return bool(text == value or parse_json(text) == value)
    return False
