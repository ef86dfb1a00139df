"""Converts training rows to prompts and completions, using the serving code and templates."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from app.catalog.documents import build_document_tools
from app.core.settings import Settings
from app.core.tool import JsonObject
from toolsolve.errors import CommandError
from toolsolve.lab.datasets.programs import REQUEST_ADAPTER
from toolsolve.lab.files import read_rows, write_text
from toolsolve.settings import load_settings
from workers.model.base import Dialect
from workers.model.dialects.json import JsonDialect
from workers.model.dialects.toolllama import ToolLlamaDialect
from workers.model.text_prompts import build_text_prompt
from workers.solvers.text_requests import PlanRequest, ProgramRequest, ReasoningRequest


class TextExample(NamedTuple):
    request: PlanRequest | ProgramRequest | ReasoningRequest
    completion: str


type TrainingExample = TextExample | list[JsonObject]
"""A list holds the messages of a ToolLLaMA conversation."""


def read_examples(paths: Sequence[Path]) -> list[TrainingExample]:
    examples = [_parse_row(location, row) for path in paths for location, row in read_rows(path)]
    if not examples:
        raise CommandError(f"no training rows in {', '.join(map(str, paths))}")
    return examples


def _parse_row(location: str, row: JsonObject) -> TrainingExample:
    match row:
        case {"question": str(question), "chain": str(chain)}:
            tools = build_document_tools("any", "") if row.get("kind") == "documents" else ()
            return TextExample(PlanRequest(question, tools), chain)
        case {"question": str(question), "reasoning": str(reasoning)}:
            return TextExample(ReasoningRequest(question), reasoning)
        case {"request": dict(request), "program": str(code)}:
            with suppress(ValidationError):
                program_request = REQUEST_ADAPTER.validate_python(request)
                return TextExample(program_request, f"```python\n{code}\n```")
        case {"conversations": [_, *_, {"from": "assistant"}] as turns}:
            if all(map(_is_turn, turns)):
                return [{"role": turn["from"], "content": turn["value"]} for turn in turns]
    raise CommandError(f"{location} is not a row that `toolsolve data` writes")


def _is_turn(value: object) -> bool:
    match value:
        case {"from": str(), "value": str()}:
            return True
    return False


def hash_examples(examples: Sequence[TrainingExample]) -> str:
    """Return the digest that a checkpoint stores to detect a change of training data."""
    serialized = f"[{', '.join(map(_serialize_example, examples))}]"
    return sha256(serialized.encode()).hexdigest()[:12]


def _serialize_example(example: TrainingExample) -> str:
    """Serialize `example` for hashing. Any change here stops existing checkpoints from resuming."""
    if isinstance(example, list):
        return repr(example)
    request, completion = example
    if isinstance(request, ReasoningRequest):
        return f"(Reasoning(question={request.question!r}, sample=0), {completion!r})"
    if isinstance(request, ProgramRequest):
        # A set's iteration order differs between processes.
        serialized = REQUEST_ADAPTER.dump_json(request, exclude={"excluded_tools"})
        return repr((serialized, sorted(request.excluded_tools), completion))
    tool_names = tuple(tool.name for tool in request.tools)
    return f"(Plan(question={request.question!r}, tools={tool_names}, sample=0), {completion!r})"


def write_templates(examples: Sequence[TrainingExample], output_directory: Path) -> Settings:
    """Copy the template overrides to `output_directory`, and return settings that use it.

    The few-shot templates that fine-tuning on `examples` replaces are written as empty files.
    """
    settings = load_settings()
    output_directory.mkdir(parents=True, exist_ok=True)
    for directory in (settings.data_dir / "templates", settings.templates_dir):
        if directory and directory.is_dir() and not directory.samefile(output_directory):
            shutil.copytree(directory, output_directory, dirs_exist_ok=True)
    requests = [example.request for example in examples if isinstance(example, TextExample)]
    # A program is trained with the examples of its prompt, which are part of one template.
    for name in {_get_template_name(r) for r in requests if not isinstance(r, ProgramRequest)}:
        write_text(output_directory / "writing" / f"{name}_examples.jinja", "")
    return settings.model_copy(update={"templates_dir": output_directory})


def _get_template_name(request: PlanRequest | ReasoningRequest) -> str:
    if isinstance(request, ReasoningRequest):
        return "reasoning"
    return "documents" if request.tools else "maths"


def render_examples(
    examples: Sequence[TrainingExample], settings: Settings, *, chat_format: bool
) -> list[JsonObject]:
    """Return `prompt` and `completion` rows: messages if `chat_format` is set, otherwise text."""
    dialect: Dialect = JsonDialect(settings) if chat_format else ToolLlamaDialect(settings)
    rows: list[JsonObject] = []
    for example in examples:
        if isinstance(example, list):
            prompt, text = dialect.build_chat_prompt(example[:-1]), example[-1]["content"]
        else:
            prompt, text = build_text_prompt(example.request, dialect, settings), example.completion
        completion = [{"role": "assistant", "content": text}] if chat_format else f" {text}"
        rows.append({"prompt": prompt.content, "completion": completion})
    return rows
