"""Loading of a source spec as a revision. CPU-bound work runs in a thread."""

import asyncio
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path

import aiohttp
from pydantic_core import to_json
from yarl import URL

from app.catalog.claims import prevent_deletion
from app.catalog.errors import SourceError, SourceUnreachableError
from app.catalog.index_cleanup import claim_indexes
from app.catalog.readers.descriptions import read_description, read_files
from app.catalog.readers.parse import MAX_DOCUMENT_BYTES, decode_document
from app.catalog.readers.parsed_source import ParsedSource
from app.catalog.revision import Revision, build_revision, unpack_tools
from app.catalog.spec import Article, Source, SourceOptions, SourceSpec, StdioSpec
from app.catalog.store import SourceStore
from app.core.credential import Credential
from app.core.http_client import HttpClient, OutboundPolicyError, OutboundRequest
from app.core.redaction import redact
from app.core.stdio_server import StdioServer
from app.core.urls import get_origin
from app.credentials.server_secrets import list_server_secrets
from app.credentials.static import build_credential

TIMEOUT_S = 30


async def add_source(
    store: SourceStore, name: str, spec: SourceSpec | StdioSpec, data_dir: Path, *, declared: bool
) -> Source:
    """Load and store a source, holding a lock so that its new index is not deleted meanwhile."""
    has_index = isinstance(spec, SourceSpec) and spec.articles is not None
    async with prevent_deletion(data_dir / "documents") if has_index else nullcontext():
        revision = await load_revision(name, spec, data_dir, declared=declared)
        if has_index:
            tools = unpack_tools(revision.packed_tools, revision.source.revision)
            await claim_indexes(store, tools.values(), data_dir)
        await store.put_revision(revision)
    return revision.source


async def load_revision(
    name: str, spec: SourceSpec | StdioSpec, data_dir: Path, *, declared: bool
) -> Revision:
    """Fetch and parse the content of `spec`, or raise `SourceError`."""
    credential = await asyncio.to_thread(build_credential, spec.auth)
    if isinstance(spec, StdioSpec):
        source = await read_mcp(name, spec, spec.server, None)
    elif spec.mcp_url:
        source = await read_mcp(name, spec, spec.mcp_url, credential)
    elif spec.url:
        # A document is often hosted on another origin, which must not receive the credential.
        is_same_origin = spec.base_url and get_origin(spec.base_url) == get_origin(spec.url)
        text = await fetch_document(spec.url, credential if is_same_origin else None)
        source = await asyncio.to_thread(read_description, name, spec, text, url=spec.url)
    else:
        source = await asyncio.to_thread(read_inline, name, spec, data_dir)
        source.skipped += spec.skipped
    if spec.auth.api_key:
        # The reader has applied the key according to the document's security scheme.
        credential = await asyncio.to_thread(build_credential, source.options.auth)
    return await asyncio.to_thread(build_revision, source, credential, declared=declared)


def read_inline(name: str, spec: SourceSpec, data_dir: Path) -> ParsedSource:
    if spec.articles is not None:
        return read_articles(name, spec, spec.articles, data_dir)
    if spec.files is not None:
        return read_files(name, spec, spec.files)
    try:
        text = spec.document if isinstance(spec.document, str) else to_json(spec.document).decode()
    except ValueError:
        raise SourceError("document is nested too deeply or is not valid Unicode") from None
    return read_description(name, spec, text)


def read_articles(
    name: str, options: SourceOptions, articles: list[Article], data_dir: Path
) -> ParsedSource:
    from app.catalog.documents import Document, DocumentError, build_document_tools, build_index

    try:
        index = build_index(
            (Document(article.title, article.text) for article in articles), data_dir
        )
    except (DocumentError, UnicodeError) as error:
        raise SourceError(str(error)) from None
    source = ParsedSource(name, "documents", options)
    for tool in build_document_tools(name, index):
        source.add_tool(tool, tool.name)
    return source


async def read_mcp(
    name: str, options: SourceOptions, server: str | StdioServer, credential: Credential | None
) -> ParsedSource:
    source = ParsedSource(name, "mcp", options)
    await asyncio.to_thread(import_module, "app.catalog.readers.mcp")
    from app.catalog.readers.mcp import list_tools, read_tools

    try:
        async with asyncio.timeout(TIMEOUT_S):
            mcp_tools = await list_tools(server, credential)
    except TimeoutError:
        raise SourceUnreachableError(
            f"the MCP server did not list its tools within {TIMEOUT_S} s"
        ) from None
    await asyncio.to_thread(read_tools, mcp_tools, server, source)
    return source


async def fetch_document(url: str, credential: Credential | None) -> str:
    """Download the document at `url`. Errors omit the URL's query and secrets."""
    redacted_url = redact(str(URL(url).with_query(None)), list_server_secrets(url))
    request = OutboundRequest("GET", URL(url), credential=credential)
    data = bytearray()
    try:
        async with (
            asyncio.timeout(TIMEOUT_S),
            HttpClient() as client,
            client.send_request(request, connect_timeout_s=TIMEOUT_S) as response,
        ):
            if response.status != 200:
                raise SourceUnreachableError(f"{redacted_url} returned HTTP {response.status}")
            while len(data) <= MAX_DOCUMENT_BYTES and (chunk := await response.content.readany()):
                data += chunk
    except OutboundPolicyError as error:
        raise SourceError(f"cannot fetch {redacted_url}: {error}") from None
    except (aiohttp.ClientError, TimeoutError, UnicodeError) as error:
        # Most of aiohttp's messages quote the URL, whose query may contain a key.
        cause = error if isinstance(error, aiohttp.ClientConnectorError) else type(error).__name__
        raise SourceUnreachableError(f"cannot fetch {redacted_url}: {cause}") from None
    return decode_document(bytes(data), redacted_url)
