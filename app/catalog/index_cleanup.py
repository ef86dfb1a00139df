"""Garbage collection of the indexes and embeddings in `DATA_DIR` that no source or task uses."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import structlog
from redis.exceptions import RedisError

from app.catalog.claims import add_claim, delete_unused, lock_for_deletion
from app.catalog.errors import UnknownToolsError
from app.catalog.store import SourceStore
from app.catalog.usage import TaskUsage
from app.core.tool import DocumentsEndpoint, Tool

SWEEP_INTERVAL_S = 5

log = structlog.get_logger()


async def claim_indexes(store: SourceStore, tools: Iterable[Tool], data_dir: Path) -> None:
    for tool in tools:
        if isinstance(tool.endpoint, DocumentsEndpoint):
            directory = data_dir / "documents" / tool.endpoint.index
            await asyncio.to_thread(add_claim, directory, await store.get_id(), tool.revision)


class IndexCleaner:
    def __init__(self, store: SourceStore, data_dir: Path) -> None:
        self._store = store
        self._data_dir = data_dir
        self._lock = asyncio.Lock()
        self._version: bytes | None = None
        self._usage = TaskUsage(store.redis_client)
        self._claimed_revisions: set[str] = set()
        self._is_clean = False

    async def run_forever(self) -> None:
        while True:
            await self.sweep_unused()
            await asyncio.sleep(SWEEP_INTERVAL_S)

    async def sweep_unused(self, *, force: bool = False) -> None:
        """Delete unused directories. Without `force`, skip the scan if nothing has changed."""
        try:
            async with self._lock:
                if parents := await asyncio.to_thread(self._list_parents):
                    if (version := await self._store.get_version()) != self._version:
                        self._version, self._usage = version, TaskUsage(self._store.redis_client)
                        self._is_clean = False
                    if force or not self._is_clean:
                        self._is_clean = False
                        self._is_clean = await self._delete_unused(parents)
        except RedisError:
            pass  # The task sweeper logs outages.
        except (OSError, ValueError) as error:
            log.warning("unused indexes were not deleted", reason=str(error))

    def _list_parents(self) -> list[Path]:
        parents = (self._data_dir / "documents", self._data_dir / "vectors")
        return [parent for parent in parents if parent.is_dir()]

    async def _delete_unused(self, parents: list[Path]) -> bool:
        """Delete unused directories, and return False if a task or a build defers some."""
        sources = await self._store.list_sources()
        current_revisions = {source.revision for source in sources}
        await self._claim_revisions(
            {source.revision for source in sources if source.kind == "documents"}
        )
        if (offered_revisions := await self._usage.list_revisions()) is None:
            return False
        await self._claim_revisions(offered_revisions - current_revisions)
        catalog_id, is_complete = await self._store.get_id(), offered_revisions <= current_revisions
        for parent in parents:
            async with lock_for_deletion(parent) as is_locked:
                # An upload may have finished since the sources were read.
                if is_locked and await self._store.get_version() == self._version:
                    await asyncio.to_thread(
                        delete_unused, parent, catalog_id, current_revisions | offered_revisions
                    )
                else:
                    is_complete = False
        return is_complete

    async def _claim_revisions(self, revisions: set[str]) -> None:
        """Claim the indexes of `revisions`, which may have been stored before claims existed."""
        for revision in revisions - self._claimed_revisions:
            with suppress(UnknownToolsError):
                tools = await self._store.load_tools(revision)
                await claim_indexes(self._store, tools.values(), self._data_dir)
            self._claimed_revisions.add(revision)
