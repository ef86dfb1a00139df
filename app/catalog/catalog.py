"""A process's cached view of the stored sources and their tools."""

import asyncio
from collections.abc import Collection
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Self

from app.catalog.claims import add_claim
from app.catalog.declared import sync_declared_sources
from app.catalog.errors import SourceError, UnknownToolsError
from app.catalog.index_cleanup import IndexCleaner
from app.catalog.loading import add_source
from app.catalog.retrieval import Retriever
from app.catalog.snapshot import CatalogSnapshot, find_tool
from app.catalog.spec import Source, SourceSpec
from app.catalog.store import SourceStore
from app.core.background import run_in_background
from app.core.credential import Credential
from app.core.events import ToolRef
from app.core.settings import Settings
from app.core.stdio_server import StdioServer
from app.core.tool import Tool
from app.core.urls import get_endpoint_url
from app.credentials.provider import CredentialProvider
from app.credentials.static import ScopedCredential
from app.storage.client import REDIS_CONNECTION_ERRORS, RedisClient

__all__ = ["Catalog", "SourceError", "UnknownToolsError"]


class Catalog:
    def __init__(self, redis_client: RedisClient, settings: Settings) -> None:
        self.stdio_servers: dict[str, StdioServer] = {}
        self._settings = settings
        self._store = SourceStore(redis_client, settings.task_ttl_s)
        self._retriever = Retriever(settings, self._claim_directory)
        self._cleaner = IndexCleaner(self._store, settings.data_dir)
        self._credentials = CredentialProvider(settings, self._load_credential, self._get_server)
        self._version: bytes | None = None
        self._snapshot = CatalogSnapshot([], {})
        self._load_lock = asyncio.Lock()
        # Revisions are immutable, so entries are evicted but never invalidated.
        self._tools_by_revision: dict[str, dict[str, Tool]] = {}

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(self._retriever)
            if self._settings.config:
                declared = sync_declared_sources(
                    self._settings.config, self._store, self._settings.data_dir
                )
                self.stdio_servers = await stack.enter_async_context(declared)
            await stack.enter_async_context(
                run_in_background(self._preload_snapshot(), self._cleaner.run_forever())
            )
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def put_source(self, name: str, spec: SourceSpec) -> Source:
        """Add or replace the source `name`, or raise `SourceError`.

        Its tools are available to every process once this returns.
        """
        data_dir = self._settings.data_dir
        try:
            source = await add_source(self._store, name, spec, data_dir, declared=False)
        except SourceError:
            await self._cleaner.sweep_unused(force=True)  # The upload may have built an index.
            raise
        await self.get_snapshot()
        await self._cleaner.sweep_unused()
        return source

    async def remove_source(self, name: str) -> bool:
        """Remove the source `name`, and return whether it existed."""
        was_present = await self._store.remove_source(name)
        await self._cleaner.sweep_unused()
        return was_present

    async def get_snapshot(self) -> CatalogSnapshot:
        """Return the current snapshot, which is reloaded if the catalog's version has changed."""
        if await self._store.get_version() != self._version:
            async with self._load_lock:
                await self._refresh_snapshot()
        return self._snapshot

    async def search_tools(
        self, query: str, *, sources: Collection[str] | None, writes: bool, limit: int
    ) -> list[Tool]:
        """Return the best matches for `query` in `sources`, or in all sources if it is None."""
        snapshot = await self.get_snapshot()
        tools_by_revision = {
            snapshot.sources[name].revision: snapshot.tools_by_source[name]
            for name in snapshot.list_source_names(sources)
        }
        matches = await self._retriever.search_tools(
            query, tools_by_revision, writes=writes, limit=limit
        )
        return [snapshot.get_registered_tool(tool) for tool in matches]

    async def resolve_tool_refs(self, refs: list[ToolRef]) -> list[Tool]:
        """Return the tools of `refs`, even if their source has since been replaced or removed."""
        return [find_tool(await self._get_revision_tools(ref.revision), ref.name) for ref in refs]

    async def get_credential(self, tool: Tool) -> Credential | None:
        return await self._credentials.get_credential(tool)

    async def _load_credential(self, revision: str) -> ScopedCredential | None:
        # `_get_server` needs a snapshot, and a resumed task may not have loaded one.
        await self.get_snapshot()
        return await self._store.load_credential(revision)

    def _get_server(self, tool: Tool) -> str | StdioServer | None:
        """Return the base URL or the command of the server of `tool`.

        The base URL of a replaced revision is unknown, so the tool's full URL is used instead.
        """
        source = self._snapshot.sources.get(tool.source)
        if source and source.revision == tool.revision:
            url = source.base_url
        else:
            url = get_endpoint_url(tool)
        return url or self.stdio_servers.get(tool.source)

    async def _get_revision_tools(self, revision: str) -> dict[str, Tool]:
        if revision not in self._tools_by_revision:
            async with self._load_lock:
                if revision not in self._tools_by_revision:
                    self._tools_by_revision[revision] = await self._store.load_tools(revision)
        return self._tools_by_revision[revision]

    async def _refresh_snapshot(self) -> None:
        # The version is read first, so a concurrent change only causes another refresh.
        if (version := await self._store.get_version()) == self._version:
            return
        sources = await self._store.list_sources()
        revisions = {
            source.revision: self._tools_by_revision.get(source.revision)
            or await self._store.load_tools(source.revision)
            for source in sources
        }
        self._snapshot = await asyncio.to_thread(CatalogSnapshot, sources, revisions)
        self._version, self._tools_by_revision = version, revisions
        self._credentials.clear_cache()
        for revision, tools in revisions.items():
            self._retriever.start_indexing(revision, list(tools.values()))
        self._retriever.retain_revisions(revisions)

    async def _claim_directory(self, directory: Path, revision: str) -> None:
        await asyncio.to_thread(add_claim, directory, await self._store.get_id(), revision)

    async def _preload_snapshot(self) -> None:
        with suppress(*REDIS_CONNECTION_ERRORS):
            await self.get_snapshot()
