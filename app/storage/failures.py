"""API failures and circuit breaker state, shared by all workers.

Every key expires. A call to a healthy tool costs one `MGET`.
"""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import batched
from math import ceil

from app.core.failure import Failure, FailureKind
from app.core.settings import HOUR
from app.storage.client import LUA_DIRECTORY, LuaScript, RedisClient, build_key
from app.storage.scope import ToolScope

MIN_HOLD_S, MAX_HOLD_S = 300, HOUR
"""The range of the hold time, for which a failure blocks calls."""
MIN_CIRCUIT_HOLD_S, MAX_CIRCUIT_HOLD_S = 1, 30
PROBE_TIMEOUT_S = 10
FAULT_THRESHOLD = 5
"""How many consecutive failed calls open a tool's circuit."""
FAULT_TTL_S = 300

INDEX_KEY = build_key("failures")
RECORD_FAILURE = LuaScript(LUA_DIRECTORY / "record_failure.lua")
COUNT_FAULT = LuaScript(LUA_DIRECTORY / "count_fault.lua")


@dataclass(frozen=True)
class FailureSnapshot:
    """A tool's failures just before an attempt."""

    failures: Sequence[Failure]
    """Includes expired failures, which are kept for their `strikes`."""
    failed_call_digests: Sequence[bytes]
    """The calls that have failed since the last successful one."""

    def circuit_covers(self, call_digest: str) -> bool:
        """Check whether an open circuit applies to the call with `call_digest`.

        It applies only to the calls that failed, until `FAULT_THRESHOLD` distinct calls have.
        """
        distinct_digests = set(self.failed_call_digests)
        return len(self.failed_call_digests) >= FAULT_THRESHOLD and (
            call_digest.encode() in distinct_digests or len(distinct_digests) >= FAULT_THRESHOLD
        )


class FailureStore:
    def __init__(self, redis_client: RedisClient) -> None:
        self.redis_client = redis_client

    async def get_snapshot(self, scope: ToolScope) -> FailureSnapshot:
        keys = [*_list_failure_keys(scope), scope.build_key_for_tool("tally")]
        *records, digests = await self.redis_client.execute_command("MGET", *keys)
        return FailureSnapshot(_parse_failures(records), (digests or b"").split())

    async def find_dead_tools(self, scopes: Sequence[ToolScope]) -> dict[str, str]:
        """Map the name of each tool that a permanent failure blocks to that failure's reason."""
        keys = [key for scope in scopes for key in _list_failure_keys(scope)]
        records = await self.redis_client.execute_command("MGET", *keys) if keys else []
        return {
            scope.tool.name: failure.reason
            for scope, scope_records in zip(scopes, batched(records, 2, strict=True), strict=True)
            for failure in _parse_failures(scope_records)
            if failure.is_permanent and failure.remaining_s > 0
        }

    async def record_failure(
        self,
        scope: ToolScope,
        snapshot: FailureSnapshot,
        kind: FailureKind,
        status: int | None,
        *,
        whole_api: bool,
        hold_s: float | None,
    ) -> Failure:
        """Block calls for `hold_s`, or if that is None, with exponential backoff."""
        tool = scope.tool
        tool_name = None if whole_api else tool.name
        strikes = sum(
            failure.strikes
            for failure in snapshot.failures
            if (failure.tool, failure.kind) == (tool_name, kind)
        )
        min_s, max_s = MIN_HOLD_S, MAX_HOLD_S
        if kind == "failing":
            min_s, max_s = MIN_CIRCUIT_HOLD_S, MAX_CIRCUIT_HOLD_S
        hold_s = hold_s or min(min_s * 2 ** min(strikes, 16), max_s)
        now = time.time()
        failure = Failure(
            source=tool.source,
            revision=tool.revision,
            api=tool.api,
            tool=tool_name,
            kind=kind,
            status=status,
            until=datetime.fromtimestamp(now + hold_s, UTC),
            strikes=strikes + 1,
        )
        ttl_ms = ceil(1000 * (hold_s + (0 if kind == "paused" else HOUR)))
        keys = [_build_failure_key(scope, whole_api=whole_api), INDEX_KEY]
        await self.redis_client.run_script(
            RECORD_FAILURE, keys, failure.model_dump_json(), now + hold_s, ttl_ms, now
        )
        return failure

    async def count_fault(self, scope: ToolScope, call_digest: str) -> int:
        """Record a failed call, and return the number of consecutive ones."""
        keys = [scope.build_key_for_tool("tally")]
        return int(await self.redis_client.run_script(COUNT_FAULT, keys, call_digest, FAULT_TTL_S))

    async def claim_probe(self, scope: ToolScope) -> bool:
        """Try to take the lock that allows one trial call through a half-open circuit."""
        key = scope.build_key_for_tool("probe")
        reply = await self.redis_client.execute_command("SET", key, 1, "NX", "EX", PROBE_TIMEOUT_S)
        return bool(reply)

    async def release_probe(self, scope: ToolScope) -> None:
        await self.redis_client.execute_command("DEL", scope.build_key_for_tool("probe"))

    async def reset_failures(self, scope: ToolScope, snapshot: FailureSnapshot) -> None:
        """Delete the failures in `snapshot` other than pauses, after the tool has responded."""
        keys = [
            _build_failure_key(scope, whole_api=failure.tool is None)
            for failure in snapshot.failures
            if failure.kind != "paused"
        ]
        if keys or snapshot.failed_call_digests:
            await self.redis_client.execute_command("DEL", scope.build_key_for_tool("tally"), *keys)

    async def list_failures(self) -> list[Failure]:
        """List the failures that currently block calls."""
        now = time.time()
        keys = await self.redis_client.execute_command("ZRANGEBYSCORE", INDEX_KEY, now, "+inf")
        if not keys:
            return []
        return _parse_failures(await self.redis_client.execute_command("MGET", *keys))

    async def clear_failures(self, source: str | None) -> None:
        """Delete the failures of `source`, or of every source if it is None."""
        prefix = (build_key("failure", source, "") if source else build_key("failure")).encode()
        all_keys = await self.redis_client.execute_command("ZRANGE", INDEX_KEY, 0, -1)
        if keys := [key for key in all_keys if key.startswith(prefix)]:
            digest_keys = [key.replace(b":failure:", b":tally:", 1) for key in keys]
            await asyncio.gather(
                self.redis_client.execute_command("DEL", *keys, *digest_keys),
                self.redis_client.execute_command("ZREM", INDEX_KEY, *keys),
            )


def _build_failure_key(scope: ToolScope, *, whole_api: bool) -> str:
    return scope.build_key_for_api("failure") if whole_api else scope.build_key_for_tool("failure")


def _list_failure_keys(scope: ToolScope) -> list[str]:
    return [_build_failure_key(scope, whole_api=True), _build_failure_key(scope, whole_api=False)]


def _parse_failures(records: Sequence[bytes | None]) -> list[Failure]:
    return [Failure.model_validate_json(record) for record in records if record]
