"""Format detection for API descriptions, and dispatch to the matching reader."""

from typing import Any

from app.catalog.errors import MALFORMED_INPUT_ERRORS, SourceError, describe_error
from app.catalog.readers.openapi.reader import OpenApiReader
from app.catalog.readers.parse import parse_document
from app.catalog.readers.parsed_source import ParsedSource
from app.catalog.readers.toolbench import ToolFileReader
from app.catalog.spec import SourceOptions

FORMATS_BY_KEY = {
    "item": "a Postman collection; convert it to OpenAPI",
    "asyncapi": "an AsyncAPI document",
    "swaggerVersion": "a Swagger 1 document; convert it to OpenAPI",
    "mcpServers": "an MCP client's settings; pass the server's URL with --mcp",
    "__schema": "a GraphQL schema",
    "log": "a HAR recording",
    "apiVersion": "a Kubernetes manifest",
    "services": "a Compose file",
    "paths": "OpenAPI without its `openapi` or `swagger` version",
    "$schema": "a JSON Schema",
}


def read_description(
    name: str, options: SourceOptions, text: str, *, path: str = "", url: str | None = None
) -> ParsedSource:
    if text.lstrip("\ufeff \t\r\n").startswith("<"):
        raise _build_format_error("HTML or XML; use the JSON or YAML document that it renders")
    document = parse_document(text)
    try:
        if is_tool_file(document):
            source = ParsedSource(name, "toolbench", options)
            ToolFileReader(document, path, source).read_tools()
        elif isinstance(document, dict) and ("openapi" in document or "swagger" in document):
            source = ParsedSource(name, "openapi", options)
            OpenApiReader(document, source, url).read_tools()
        else:
            raise _build_format_error(_guess_format(document))
    except SourceError:
        raise
    except MALFORMED_INPUT_ERRORS as error:
        raise SourceError(f"the document cannot be read: {describe_error(error)}") from error
    return source


def read_files(name: str, options: SourceOptions, files: dict[str, str]) -> ParsedSource:
    if len(files) == 1:
        [(path, text)] = files.items()
        return read_description(name, options, text, path=path)
    source = ParsedSource(name, "toolbench", options)
    for path in sorted(files):
        with source.skip_on_error(path):
            if not is_tool_file(file := parse_document(files[path])):
                raise SourceError(
                    "not a ToolBench tool file; add other formats as separate sources"
                )
            ToolFileReader(file, path, source).read_tools()
    return source


def is_tool_file(document: Any) -> bool:
    return isinstance(document, dict) and isinstance(document.get("api_list"), list)


def _build_format_error(format_name: str) -> SourceError:
    return SourceError(f"this is not an OpenAPI or ToolBench document; it looks like {format_name}")


def _guess_format(document: Any) -> str:
    if not document:
        return "an empty file"
    if isinstance(document, list):
        is_query_file = is_tool_file(document[0]) and "query" in document[0]
        return (
            "ToolBench's queries, which contain no URLs" if is_query_file else "a list of records"
        )
    if not isinstance(document, dict):
        return "plain text or a table"
    format_names = (format_name for key, format_name in FORMATS_BY_KEY.items() if key in document)
    return next(format_names, f"other data, with the keys {', '.join(list(document)[:5])[:200]}")
