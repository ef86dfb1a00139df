"""ToolBench's tool files: `{Category}/{tool}.json`, one RapidAPI service each."""

from pathlib import PurePosixPath
from typing import Any
from urllib.parse import urlsplit

from app.catalog.errors import SourceError
from app.catalog.names import build_identifier, build_tool_name, standardize_name
from app.catalog.readers.arguments import ArgumentsBuilder
from app.catalog.readers.effects import is_write
from app.catalog.readers.parsed_source import ParsedSource
from app.catalog.readers.url_templates import PLACEHOLDER, validate_url
from app.core.shapes import infer_shape
from app.core.tool import HttpEndpoint, JsonObject, Parameter, Tool

# Every other type, ENUM and DATE among them, is sent as text.
TYPES = {"NUMBER": "number", "BOOLEAN": "boolean"}
# Some examples and descriptions are many pages long, which exceeds any prompt's limit.
MAX_CHARS = 2000
METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")


class ToolFileReader:
    def __init__(self, file: JsonObject, path: str, source: ParsedSource) -> None:
        self.file = file
        self.source = source
        file_path = PurePosixPath(path)
        self.category = _to_text(file.get("category_name")) or file_path.parent.name
        api_name = file.get("standardized_name") or file_path.stem or file.get("tool_name")
        self.api = standardize_name(_to_text(api_name)) or standardize_name(
            _to_text(file.get("host")) or source.name
        )

    def read_tools(self) -> None:
        host = _to_text(self.file.get("host"))
        groups = [self.api, self.category, f"{self.category}/{self.api}", host]
        for entry in self.file["api_list"]:
            name = _to_text(entry.get("name"))
            identity = f"{self.category}/{self.api}/{name}".lstrip("/")
            with self.source.skip_on_error(identity):
                self.source.add_tool(self._build_tool(name, entry, host), identity, groups)

    def _build_tool(self, name: str, entry: JsonObject, host: str) -> Tool:
        parts = urlsplit(validate_url(_to_text(entry.get("url"))))
        if host and host.lower() not in (parts.hostname, parts.netloc):
            raise SourceError(f"URL host {parts.netloc} differs from the file's host, {host}")
        method = _to_text(entry.get("method")).upper() or "GET"
        if method not in METHODS:
            raise SourceError(f"method {method!r} is not supported")
        base_url = self.source.base_url
        root = base_url.rstrip("/") if base_url else f"{parts.scheme}://{parts.netloc}"
        url = f"{root}{parts.path}?{parts.query}".removesuffix("?")
        arguments = self._build_arguments(entry, url)
        description = _to_text(entry.get("description"))
        example = entry.get("test_endpoint")
        return Tool(
            name=build_tool_name(name, self.api),
            description=description,
            parameters=arguments.build_schema(),
            response=infer_shape(example) if example and isinstance(example, dict | list) else None,
            writes=is_write(method, name, parts.path, description),
            source=self.source.name,
            operation=name,
            api=self.api,
            api_description=_to_text(self.file.get("tool_description")),
            category=self.category,
            endpoint=HttpEndpoint(
                method=method,
                url=url,
                parameters=arguments.parameters,
                toolbench=(self.category, self.api, build_identifier(name)),
                rapidapi_host=parts.netloc if base_url else None,
            ),
        )

    def _build_arguments(self, entry: JsonObject, url: str) -> ArgumentsBuilder:
        # A placeholder and its parameter often differ in case or punctuation.
        placeholders = {build_identifier(name): name for name in PLACEHOLDER.findall(url)}
        arguments = ArgumentsBuilder(self.source)
        added_parameters = set()
        for group in ("required_parameters", "optional_parameters"):
            for parameter in entry.get(group) or []:
                name = _to_text(parameter["name"])
                placeholder = placeholders.get(build_identifier(name))
                wire_parameter = Parameter(
                    wire_name=placeholder or name, location="path" if placeholder else "query"
                )
                if wire_parameter not in added_parameters:
                    added_parameters.add(wire_parameter)
                    required = group == "required_parameters"
                    arguments.add_argument(
                        build_identifier(name),
                        wire_parameter,
                        _build_parameter_schema(parameter),
                        required=required,
                    )
        for name in arguments.list_unbound_placeholders(url):
            wire_parameter = Parameter(wire_name=name, location="path")
            arguments.add_argument(
                build_identifier(name), wire_parameter, _build_parameter_schema({}), required=True
            )
        return arguments


def _build_parameter_schema(parameter: JsonObject) -> JsonObject:
    schema: JsonObject = {
        "type": TYPES.get(_to_text(parameter.get("type")), "string"),
        "description": str(parameter.get("description") or "")[:MAX_CHARS],
    }
    # ToolBench's "default" is only an example; it is not sent for an omitted argument.
    if 0 < len(str(example := parameter.get("default", ""))) <= MAX_CHARS:
        schema["examples"] = [example]
    return schema


def _to_text(value: Any) -> str:
    return "" if value is None else str(value).strip()
