"""Builds the prompts for text requests. Examples come first, so servers can cache the prefix."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from app.core.settings import Settings
from app.core.text import contains_quantity
from app.core.tool import DocumentsEndpoint, JsonObject, Tool
from app.core.truncation import is_truncated, truncate_json
from workers.model.base import Dialect, Message, Prompt
from workers.model.chain_grammar import build_chain_grammar
from workers.model.program_prompts import build_program_prompt
from workers.model.prompts import build_message, render_messages, render_template
from workers.model.schemas import simplify_parameters
from workers.solvers.base import ModelProfile, PromptLimits
from workers.solvers.text_requests import (
    NO_TOOL,
    NOT_FOUND,
    WRITES_DENIED,
    ConclusionRequest,
    PlanRequest,
    ProgramRequest,
    ReasoningRequest,
    TextRequest,
)

SAMPLING_TEMPERATURE = 0.7
MAX_CACHED_DESCRIPTIONS = 4096
MAX_STEP_CHARS = 1000
MAX_SHAPE_DEPTH = 6
MIN_VALUE_CHARS = 200
MARKERS = {"not_found": NOT_FOUND, "no_tool": NO_TOOL, "writes_denied": WRITES_DENIED}


_prefix_cache: dict[tuple[str, Path | None, Path], list[Message]] = {}
_tool_description_cache: dict[tuple[str, str, bool, PromptLimits], str] = {}


def build_text_prompt(text_request: TextRequest, dialect: Dialect, settings: Settings) -> Prompt:
    profile = dialect.profile
    if isinstance(text_request, ConclusionRequest):
        return _build_conclusion_prompt(text_request, dialect, settings)
    temperature = SAMPLING_TEMPERATURE if text_request.sample else 0
    if isinstance(text_request, ProgramRequest):
        prompt = build_program_prompt(text_request, dialect, settings)
        return replace(prompt, temperature=max(prompt.temperature, temperature))
    offered_tools = text_request.tools if isinstance(text_request, PlanRequest) else ()
    tools = [tool for tool in offered_tools if not isinstance(tool.endpoint, DocumentsEndpoint)]
    has_documents = len(tools) < len(offered_tools)
    user_text = render_template(
        settings,
        "writing/question.jinja",
        question=text_request.question,
        tools=[_describe_tool(tool, profile, settings) for tool in tools],
        documents=has_documents,
        writes_withheld=text_request.writes_withheld,
        **MARKERS,
    )
    if isinstance(text_request, ReasoningRequest):
        prompt = _build_chat_prompt("reasoning", user_text, dialect, settings)
    else:
        template_name = "tools" if tools else "documents" if has_documents else "maths"
        prompt = replace(
            _build_chat_prompt(template_name, user_text, dialect, settings),
            model=settings.coa_model,
        )
        needs_arithmetic_grammar = not profile.supports_chains and contains_quantity(
            text_request.question
        )
        if (profile.is_small and offered_tools) or needs_arithmetic_grammar:
            grammar = build_chain_grammar(
                tools, has_documents=has_documents, writes_withheld=text_request.writes_withheld
            )
            prompt = replace(prompt, grammar=grammar)
    return replace(
        prompt, max_tokens=profile.prompt_limits.max_output_tokens, temperature=temperature
    )


def _build_chat_prompt(
    template_name: str, user_text: str, dialect: Dialect, settings: Settings
) -> Prompt:
    if (key := (template_name, settings.templates_dir, settings.data_dir)) not in _prefix_cache:
        _prefix_cache[key] = render_messages(settings, f"writing/{template_name}.jinja", **MARKERS)
    # A passage or a description must not contain a chat control token such as `<|im_end|>`.
    return dialect.build_chat_prompt(
        [*_prefix_cache[key], build_message("user", user_text.replace("<|", "< |"))]
    )


def _build_conclusion_prompt(
    text_request: ConclusionRequest, dialect: Dialect, settings: Settings
) -> Prompt:
    limits = dialect.profile.prompt_limits
    values = _fit_values([value for _, value in text_request.findings], limits.max_findings_chars)
    steps = [truncate_json(step, MAX_STEP_CHARS) for step, _ in text_request.findings]
    user_text = render_template(
        settings,
        "writing/findings.jinja",
        question=text_request.question,
        findings=list(zip(steps, values, strict=True)),
        passages=text_request.passages,
        writes=text_request.writes,
        writes_withheld=text_request.writes_withheld,
        **MARKERS,
    )
    prompt = _build_chat_prompt(
        "citation" if text_request.passages else "conclusion", user_text, dialect, settings
    )
    truncated = is_truncated([*values, *(text for _, text in text_request.passages)])
    return replace(prompt, max_tokens=limits.max_output_tokens, truncated=truncated)


def _fit_values(values: list[Any], max_chars: int) -> list[Any]:
    """Truncate `values` to equal shares of `max_chars`. Short values leave more to others."""
    sizes = [len(to_json(value).decode()) for value in values]
    share = max_chars
    for index, size in enumerate(sorted(sizes)):
        share = max_chars // (len(sizes) - index)
        if size > share:
            break
        max_chars -= size
    return [truncate_json(value, max(share, MIN_VALUE_CHARS)) for value in values]


def _describe_tool(tool: Tool, profile: ModelProfile, settings: Settings) -> str:
    key = (tool.revision, tool.name, profile.is_small, profile.prompt_limits)
    if key not in _tool_description_cache or not tool.revision:
        if len(_tool_description_cache) >= MAX_CACHED_DESCRIPTIONS:
            _tool_description_cache.clear()
        variables = _build_tool_variables(tool, profile)
        _tool_description_cache[key] = render_template(settings, "writing/tool.jinja", **variables)
    return _tool_description_cache[key]


def _build_tool_variables(tool: Tool, profile: ModelProfile) -> JsonObject:
    simplified = simplify_parameters(tool).get("properties", {})
    declared = {
        name: schema if isinstance(schema, dict) else {}
        for name, schema in tool.parameters.get("properties", {}).items()
    }
    names = simplified if profile.is_small else declared
    return {
        "tool": tool,
        "arguments": {name: declared[name] | simplified.get(name, {}) for name in names},
        "shape": _fit_shape(tool.response, profile.prompt_limits.max_shape_chars),
        "room": profile.prompt_limits.max_description_chars,
    }


def _fit_shape(shape: Any, max_chars: int) -> str:
    """Format `shape` at the greatest depth that fits in `max_chars`, or else truncate it."""
    for depth in range(MAX_SHAPE_DEPTH, 0, -1):
        if len(text := _format_shape(shape, depth)) <= max_chars:
            return text
    return _format_shape(shape, 2)[:max_chars] + "…"


def _format_shape(shape: Any, depth: int) -> str:
    """Format the field names in `shape` without types, as in `{items: [{id, name}], total}`."""
    if isinstance(shape, list):
        return f"[{''.join(_format_shape(item, depth) for item in shape[:1])}]"
    if not isinstance(shape, dict):
        return ""
    if not depth:
        return "{…}"
    fields = (f"{name}: {_format_shape(child, depth - 1)}" for name, child in shape.items())
    return f"{{{', '.join(field.removesuffix(': ') for field in fields)}}}"
