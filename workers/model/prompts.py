"""Renders the Jinja prompt templates, which an operator can override individually."""

import re
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined, TemplateError
from pydantic_core import to_json

from app.core.settings import Settings
from workers.exceptions import TaskFailedError
from workers.model.base import Message

BUILT_IN_DIRECTORY = Path(__file__).with_name("templates")
ROLE_HEADER = re.compile(r"^### (system|user|assistant)\n", re.MULTILINE)


def render_template(settings: Settings, name: str, /, **variables: Any) -> str:
    """Render `name` from `templates_dir`, else `DATA_DIR/templates`, else the built-in one."""
    environment = _get_environment(settings.templates_dir, settings.data_dir)
    try:
        return environment.get_template(name).render(variables)
    except (TemplateError, UnicodeError) as error:
        raise TaskFailedError(f"the prompt template {name} cannot be rendered: {error}") from error


def render_messages(settings: Settings, name: str, /, **variables: Any) -> list[Message]:
    """Render a template in which a line such as `### user` begins each message."""
    _, *parts = ROLE_HEADER.split(render_template(settings, name, **variables))
    return list(map(build_message, parts[::2], parts[1::2], strict=True))


def build_message(role: str, text: str) -> Message:
    return {"role": role, "content": text.strip()}


def hash_templates(settings: Settings) -> str:
    directories = _list_directories(settings.templates_dir, settings.data_dir)
    files = {
        file.relative_to(directory): file
        for directory in reversed(directories)
        for file in directory.rglob("*.jinja")
    }
    return sha256(b"\0".join(files[name].read_bytes() for name in sorted(files))).hexdigest()[:12]


def to_compact_json(value: Any) -> str:
    """Serialize `value` compactly, escaping `<|` so that it cannot contain a chat control token."""
    return to_json(value).decode().replace("<|", "<\\u007c")


def _list_directories(templates_dir: Path | None, data_dir: Path) -> list[Path]:
    """Return the template directories, highest priority first."""
    return [path for path in (templates_dir, data_dir / "templates", BUILT_IN_DIRECTORY) if path]


@cache
def _get_environment(templates_dir: Path | None, data_dir: Path) -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_list_directories(templates_dir, data_dir), encoding="utf-8-sig"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters["json"] = to_compact_json
    return environment
