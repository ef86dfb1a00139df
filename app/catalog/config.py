"""The config file of sources. Only it may specify a path, environment variable or command."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, ValidationError, model_validator

from app.catalog.errors import SourceError
from app.catalog.readers.local import read_local_content, read_text
from app.catalog.readers.parse import parse_document
from app.catalog.spec import (
    SOURCE_NAME,
    BaseAddress,
    SourceOptions,
    SourceSpec,
    StdioSpec,
    WebAddress,
)
from app.core.stdio_server import StdioServer
from app.core.strict_model import StrictModel

VARIABLE = re.compile(r"\$\{(\w+)\}")


class SourceDeclaration(SourceOptions):
    path: Path | None = None
    url: WebAddress | None = None
    mcp_url: BaseAddress | None = None
    command: list[str] | None = Field(None, min_length=1)
    env: dict[str, str] = Field({}, repr=False)

    @model_validator(mode="after")
    def _validate_content(self) -> Self:
        if self.env and not self.command:
            raise ValueError("env applies only to command")
        return self.require_exactly_one("path", "url", "mcp_url", "command")

    def build_spec(self, directory: Path) -> SourceSpec | StdioSpec:
        """Build the source's spec, resolving relative paths against `directory`."""
        options = {field: getattr(self, field) for field in SourceOptions.model_fields}
        if self.command:
            server = StdioServer(command=self.command, env=self.env, working_directory=directory)
            return StdioSpec(server=server, **options)
        content = read_local_content(directory / self.path.expanduser()) if self.path else {}
        return SourceSpec(url=self.url, mcp_url=self.mcp_url, **content, **options)


class ConfigFile(StrictModel):
    sources: dict[Annotated[str, Field(pattern=SOURCE_NAME)], SourceDeclaration] | None = None


def read_config(path: Path) -> dict[str, SourceSpec | StdioSpec]:
    """Return the specs in the config file at `path` by source name, or raise `SourceError`."""
    try:
        document = parse_document(read_text(path), is_config=True)
        config = ConfigFile.model_validate(expand_variables(document) or {})
        return {
            name: declaration.build_spec(path.parent)
            for name, declaration in (config.sources or {}).items()
        }
    except ValidationError as error:
        messages = (
            f"{'.'.join(map(str, detail['loc']))}: {detail['msg']}" for detail in error.errors()
        )
        raise SourceError(f"{path}: {'; '.join(messages)}") from None
    except SourceError as error:
        raise SourceError(f"{path}: {error}") from None


def expand_variables(value: Any) -> Any:
    """Substitute each `${NAME}` in the parsed `value`, so that variables cannot inject YAML."""
    if isinstance(value, dict):
        return {key: expand_variables(item) for key, item in value.items()}
    if isinstance(value, list):
        return [expand_variables(item) for item in value]
    return VARIABLE.sub(_get_variable, value) if isinstance(value, str) else value


def _get_variable(match: re.Match[str]) -> str:
    if not (value := os.environ.get(match[1])):
        raise SourceError(f"the environment variable {match[1]} is not set")
    return value
