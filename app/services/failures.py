"""Lists and clears the API failures that workers have recorded."""

import asyncio

from app.core.failure import Failure
from app.services.sources import SourceService
from app.storage.client import RedisClient
from app.storage.failures import FailureStore
from app.storage.response_cache import ResponseCache


class FailureService:
    """Each method applies to one source, or to every source if `source` is None."""

    def __init__(self, redis_client: RedisClient, sources: SourceService) -> None:
        self._store = FailureStore(redis_client)
        self._cache = ResponseCache(redis_client)
        self._sources = sources

    async def list_failures(self, source: str | None) -> list[Failure]:
        """List the failures that block calls to a source's current revision."""
        failures = await self._store.list_failures()
        revisions = await self._sources.get_revisions(source)
        return [
            failure for failure in failures if revisions.get(failure.source) == failure.revision
        ]

    async def clear_failures(self, source: str | None) -> None:
        """Delete failures and invalidate cached responses, which may be errors too."""
        revisions = await self._sources.get_revisions(source)
        await asyncio.gather(
            self._store.clear_failures(source), *map(self._cache.invalidate_cache, revisions)
        )
