"""The OpenAI wire format, and the differences of vLLM and llama.cpp from it."""

from collections.abc import AsyncIterable, Callable
from dataclasses import replace
from typing import Any

from pydantic_core import from_json, to_json

from app.core.events import Usage
from app.core.tool import JsonObject
from workers.model.base import Choice, Completion, Prompt, ServedModel, ServerKind

SAMPLING_TEMPERATURE = 0.8
# OpenAI defines the first two. The rest come from vLLM, OpenRouter, Mistral, DeepSeek and proxies.
INCOMPLETE_FINISH_REASONS = {
    "length",
    "content_filter",
    "error",
    "abort",
    "model_length",
    "insufficient_system_resource",
    "max_tokens",
}


class StreamInterruptedError(Exception):
    """The server ended a streamed response before it was complete."""


def build_request_body(prompt: Prompt, served: ServedModel, *, stream: bool) -> JsonObject:
    body: JsonObject = {
        "model": prompt.model or served.name,
        "prompt" if isinstance(prompt.content, str) else "messages": prompt.content,
        "max_tokens": prompt.max_tokens,
        "temperature": prompt.temperature,
    }
    if (sample_count := min(prompt.n, served.slots or prompt.n)) > 1:
        # Greedy samples would all be the same, and vLLM rejects them.
        body |= {"n": sample_count, "temperature": prompt.temperature or SAMPLING_TEMPERATURE}
    if prompt.stop:
        body["stop"] = prompt.stop
    if prompt.tools:
        body["tools"] = prompt.tools
    if stream:
        body |= {"stream": True, "stream_options": {"include_usage": True}}
    return body | _build_constraint_fields(prompt, served)


def _build_constraint_fields(prompt: Prompt, served: ServedModel) -> JsonObject:
    # Each of the two servers ignores the other's field and returns 200.
    if prompt.grammar and served.server == "vllm":
        return {"structured_outputs": {"grammar": prompt.grammar}}
    if prompt.grammar and served.server == "llamacpp":
        return {"grammar": prompt.grammar}
    if prompt.schema is None:
        return {}
    if served.server == "vllm":
        return {"structured_outputs": {"json": prompt.schema}}
    if isinstance(prompt.content, str):
        return {"json_schema": prompt.schema} if served.server == "llamacpp" else {}
    json_schema = {"name": "step", "schema": prompt.schema}
    return {"response_format": {"type": "json_schema", "json_schema": json_schema}}


def parse_model_card(card: JsonObject) -> ServedModel:
    """Parse one entry of `/v1/models`."""
    owner = card.get("owned_by")
    context_tokens = card.get("max_model_len") or (card.get("meta") or {}).get("n_ctx")
    server: ServerKind = (
        "vllm" if owner == "vllm" else "llamacpp" if owner == "llamacpp" else "other"
    )
    return ServedModel(
        _coerce_text(card["id"]), int(context_tokens) if context_tokens else None, server
    )


def parse_properties(properties: JsonObject, served: ServedModel) -> ServedModel:
    """Return `served` with the values from llama.cpp's `/props` added."""
    native_tools = properties.get("chat_template_caps", {}).get("supports_tool_calls", True)
    return replace(served, slots=int(properties["total_slots"]), native_tools=native_tools)


def parse_completion(response: JsonObject) -> Completion:
    choices = [_parse_choice(choice) for choice in response["choices"]]
    if not choices:
        raise ValueError("the response has no choices")
    return Completion(choices, _parse_usage(response.get("usage")))


async def read_stream(lines: AsyncIterable[bytes], on_text: Callable[[str], None]) -> Completion:
    """Read the server-sent events of one plain-text choice, and pass each delta to `on_text`."""
    deltas, incomplete, usage, is_finished = [], None, None, False
    async for line in lines:
        if not line.startswith(b"data:"):
            continue
        if line[5:].strip() == b"[DONE]":
            is_finished = True
            continue
        chunk = from_json(line[5:])
        if chunk.get("error"):
            raise StreamInterruptedError(parse_error(line[5:])["message"])
        usage = chunk.get("usage") or usage
        for choice in chunk.get("choices") or ():
            is_finished = is_finished or bool(choice.get("finish_reason"))
            incomplete = incomplete or _get_incomplete_reason(choice)
            if delta := _coerce_text(
                choice.get("text") or (choice.get("delta") or {}).get("content")
            ):
                deltas.append(delta)
                on_text(delta)
    if not is_finished:
        raise StreamInterruptedError("the stream ended without a finish_reason or [DONE]")
    return Completion([Choice("".join(deltas), incomplete=incomplete)], _parse_usage(usage))


def parse_error(body: bytes) -> JsonObject:
    """Return the error object in `body`, with its `message` reduced to one short line."""
    try:
        response = from_json(body)
        error = response.get("error", response)
    except ValueError, AttributeError:
        error = body.decode(errors="replace")
    fields = error if isinstance(error, dict) else {}
    return fields | {"message": " ".join(str(fields.get("message", error)).split())[:300]}


def _get_incomplete_reason(choice: JsonObject) -> str | None:
    if (choice.get("message") or choice.get("delta") or {}).get("refusal"):
        return "content_filter"
    finish_reason = _coerce_text(choice.get("finish_reason")).lower()
    return finish_reason if finish_reason in INCOMPLETE_FINISH_REASONS else None


def _parse_choice(choice: JsonObject) -> Choice:
    incomplete = _get_incomplete_reason(choice)
    if not (message := choice.get("message")):
        # A filtered response may have neither field.
        text = choice.get("text") if incomplete or message == {} else choice["text"]
        return Choice(_coerce_text(text), incomplete=incomplete)
    functions = [call["function"] for call in message.get("tool_calls") or ()]
    calls = [
        (_coerce_text(function.get("name")), _coerce_text(function.get("arguments")))
        for function in functions
    ]
    return Choice(_coerce_text(message.get("content") or message.get("refusal")), calls, incomplete)


def _coerce_text(value: Any) -> str:
    # Some servers send arguments as an object, and most send null for empty text.
    if value is None:
        return ""
    return value if isinstance(value, str) else to_json(value).decode()


def _parse_usage(usage: JsonObject | None) -> Usage:
    usage = usage or {}
    return Usage(
        model_calls=1,
        prompt_tokens=usage.get("prompt_tokens") or 0,
        completion_tokens=usage.get("completion_tokens") or 0,
        cached_tokens=(usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0,
    )
