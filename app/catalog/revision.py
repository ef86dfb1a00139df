"""Revisions: immutable versions of a source, identified by a hash of their content."""

import zlib
from dataclasses import dataclass
from hashlib import sha256

from pydantic_core import from_json

from app.catalog.disclosure import redact_tool
from app.catalog.errors import SourceError
from app.catalog.readers.parsed_source import ParsedSource
from app.catalog.reclassification import reclassify_tool
from app.catalog.spec import Source, StdioSpec
from app.core.credential import Credential
from app.core.tool import Tool
from app.core.urls import get_endpoint_url, get_origin
from app.credentials.server_secrets import list_server_secrets
from app.credentials.static import ScopedCredential

FORMAT_HEADER = b'{"format":1}'
MAX_TOOLS_BYTES = 256 * 2**20


@dataclass(frozen=True)
class Revision:
    source: Source
    packed_tools: bytes
    credential: ScopedCredential | None


def build_revision(
    source: ParsedSource, credential: Credential | None, *, declared: bool
) -> Revision:
    """Redact, serialize and hash the tools of `source`, or raise `SourceError`."""
    if not source.tools:
        raise SourceError(f"no tools to add: {_explain_empty_source(source)}")
    source.check_patterns()
    server = source.options.server if isinstance(source.options, StdioSpec) else source.base_url
    secrets = list_server_secrets(server) + (credential.secrets if credential else ())
    lines = _serialize_tools([redact_tool(tool, secrets) for tool in source.tools])
    digest = sha256(lines)
    digest.update(credential.fingerprint.encode() if credential else b"")
    record = Source(
        name=source.name,
        kind=source.kind,
        revision=digest.hexdigest()[:24],
        tool_count=len(source.tools),
        write_count=sum(tool.writes for tool in source.tools),
        base_url=source.base_url,
        has_credential=credential is not None,
        declared=declared,
        skipped=source.skipped,
        missing_credentials=[
            f"{credential}, for {count:,} of {len(source.tools):,} tools"
            for credential, count in source.missing_credentials.most_common()
        ],
    )
    # An operation may declare its own server, which the operator has not chosen to trust.
    urls = [source.base_url] if source.base_url else map(get_endpoint_url, source.tools)
    origins = frozenset(get_origin(url) for url in urls if url)
    scoped_credential = (
        ScopedCredential(credential=credential, origins=origins) if credential else None
    )
    return Revision(record, zlib.compress(lines, 1), scoped_credential)


def _explain_empty_source(source: ParsedSource) -> str:
    if source.filtered_count:
        return f"include and exclude filter out all {source.filtered_count} tools"
    if source.skipped:
        first = source.skipped[0]
        return f"{first.reason} ({first.operation}; {len(source.skipped)} skipped in total)"
    return "the source describes no operations"


def _serialize_tools(tools: list[Tool]) -> bytes:
    """Serialize `tools` as JSON Lines, so that parsing releases the GIL between tools."""
    lines = bytearray(FORMAT_HEADER)
    for tool in tools:
        try:
            line = tool.model_dump_json().encode()
            from_json(line)  # One unparsable tool would make the whole catalog fail to load.
        except ValueError:
            raise SourceError(
                f"{tool.operation} contains a value that is nested too deeply"
            ) from None
        lines += b"\n" + line
        if len(lines) > MAX_TOOLS_BYTES:
            raise SourceError(
                f"the tools exceed {MAX_TOOLS_BYTES >> 20} MiB; select fewer with include"
            )
    return bytes(lines)


def unpack_tools(packed: bytes, revision: str) -> dict[str, Tool]:
    header, *lines = zlib.decompress(packed).split(b"\n")
    if header != FORMAT_HEADER:
        raise SourceError(
            f"revision {revision} has a newer format; upgrade toolsolve, or add the source again"
        )
    tools = (_parse_tool(line, revision) for line in lines)
    return {tool.name: tool for tool in tools}


def _parse_tool(line: bytes, revision: str) -> Tool:
    fields = from_json(line)
    tool = Tool.model_validate(fields | {"revision": revision})
    # Only the first release stored tools without a `constraints` field.
    return tool if "constraints" in fields else reclassify_tool(tool)
