"""Small API descriptions, and the tools read from them."""

from pathlib import Path

from app.catalog.loading import read_inline
from app.catalog.readers.local import read_local_content
from app.catalog.spec import SourceSpec


def build_openapi_document(paths, **fields):
    return {
        "openapi": "3.0.3",
        "servers": [{"url": "https://api.test/v1"}],
        "paths": paths,
    } | fields


def build_operations_document(*names):
    return build_openapi_document({f"/{name}": {"get": {"operationId": name}} for name in names})


def build_parameter(name, location="query", **fields):
    return {"name": name, "in": location, "schema": {"type": "string"}} | fields


def build_json_body(schema):
    return {"content": {"application/json": {"schema": schema}}}


def build_tool_file(name, *apis):
    """Build a ToolBench file. Each of `apis` is a name, or fields that override a plain GET."""
    host = f"{name}.p.rapidapi.com"
    entries = [{"name": api} if isinstance(api, str) else api for api in apis]
    defaults = {"url": f"https://{host}/x", "method": "GET"}
    return {
        "standardized_name": name,
        "host": host,
        "api_list": [defaults | entry for entry in entries],
    }


def read_source(content, **options):
    source_fields = (
        read_local_content(content) if isinstance(content, Path) else {"document": content}
    )
    return read_inline("s", SourceSpec(**source_fields, **options), Path())


def read_single_tool(content, **options):
    parsed_source = read_source(content, **options)
    assert not parsed_source.skipped
    [tool] = parsed_source.tools
    return tool
