"""One call's use of the response cache that all tasks share."""

from pydantic_core import from_json, to_json

from app.core.pagination import PageInfo
from app.storage.response_cache import CacheLookup, ResponseCache
from app.storage.scope import ToolScope
from workers.tools.attempt import AttemptResult

CACHED_FIELDS = ("kind", "error", "value", "status", "response_headers", "page")
"""The fields of `AttemptResult` that a cache entry stores, in order."""


class CallCache:
    """Caches a read for its policy's `share_s` seconds. A write invalidates its source's reads."""

    def __init__(
        self,
        cache: ResponseCache,
        scope: ToolScope,
        call_digest: str,
        *,
        enabled: bool,
        fresh: bool,
    ) -> None:
        """With `fresh`, the result is stored, but no cached one is returned."""
        self._cache = cache
        self._scope = scope
        self._call_digest = call_digest
        self._fresh = fresh
        self._ttl_s = scope.tool.policy.share_s if enabled and not scope.tool.writes else None
        self._lookup: CacheLookup | None = None

    async def get_result(self) -> AttemptResult | None:
        if not self._ttl_s:
            return None
        self._lookup = await self._cache.get_response(self._scope, self._call_digest)
        if self._fresh or not self._lookup.response:
            return None
        values = from_json(self._lookup.response)
        if len(values) != len(CACHED_FIELDS):
            return None  # An earlier version stored it, with different redaction rules.
        fields = dict(zip(CACHED_FIELDS, values, strict=True))
        fields["page"] = fields["page"] and PageInfo(**fields["page"])
        return AttemptResult(**fields, served="reused" if fields["kind"] == "ok" else "memory")

    async def store_result(self, attempt: AttemptResult) -> None:
        # A truncated value would be served without its `full_value`.
        is_cacheable = attempt.kind in ("ok", "rejected") and attempt.full_value is None
        if is_cacheable and self._lookup and self._ttl_s:
            response = to_json([getattr(attempt, field) for field in CACHED_FIELDS])
            await self._cache.cache_response(self._lookup, response, self._ttl_s)

    async def invalidate_if_write(self) -> None:
        if self._scope.tool.writes:
            await self._cache.invalidate_cache(self._scope.tool.source)
