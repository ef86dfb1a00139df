"""The Redis client. It pipelines the commands issued in one iteration of the event loop."""

import asyncio
from hashlib import sha1
from pathlib import Path
from typing import Any, Self

import hiredis
import redis.exceptions
from redis.asyncio import Redis

type RedisArgument = str | bytes | int | float

REDIS_CONNECTION_ERRORS = (redis.exceptions.ConnectionError, redis.exceptions.TimeoutError)
BATCH_TIMEOUT_S = 10
MAX_CONNECTIONS = 10_000
"""redis-py's default is 100, and each running task may briefly hold a connection."""
LUA_DIRECTORY = Path(__file__).with_name("lua")


def build_key(*parts: str) -> str:
    return ":".join(("toolsolve", *parts))


class LuaScript:
    """A script made by concatenating the files at `paths`."""

    def __init__(self, *paths: Path) -> None:
        self.source = b"\n".join(path.read_bytes() for path in paths)
        self.sha = sha1(self.source, usedforsecurity=False).hexdigest()


class RedisClient:
    def __init__(self, url: str) -> None:
        self.url = f"{url}{'&' if '?' in url else '?'}max_connections={MAX_CONNECTIONS}"
        # One timeout for each batch is far cheaper than redis-py's timeout for each reply.
        self.redis = Redis.from_url(self.url, socket_timeout=None, protocol=2)
        self._connection = self.redis.connection_pool.make_connection()  # type: ignore[no-untyped-call]
        self._pending_commands: list[tuple[bytes, asyncio.Future[Any]]] = []
        self._flush_task: asyncio.Task[None] | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._flush_task:
            await self._flush_task
        await self._connection.disconnect()
        await self.redis.aclose()

    def execute_command(self, *command: RedisArgument) -> asyncio.Future[Any]:
        """Queue a non-blocking command, and return a future of Redis's raw reply."""
        reply = asyncio.get_running_loop().create_future()
        self._pending_commands.append((hiredis.pack_command(command), reply))  # type: ignore[arg-type]
        if self._flush_task is None:
            self._flush_task = asyncio.create_task(self._flush_commands())
        return reply

    async def run_script(
        self, script: LuaScript, keys: list[str], *arguments: RedisArgument
    ) -> Any:
        try:
            return await self.execute_command("EVALSHA", script.sha, len(keys), *keys, *arguments)
        except redis.exceptions.NoScriptError:
            return await self.execute_command("EVAL", script.source, len(keys), *keys, *arguments)

    async def _flush_commands(self) -> None:
        while self._pending_commands:
            batch, self._pending_commands = self._pending_commands, []
            try:
                async with asyncio.timeout(BATCH_TIMEOUT_S):
                    replies = await self._send_batch([command for command, _ in batch])
            except TimeoutError:
                message = f"Redis did not respond within {BATCH_TIMEOUT_S} s"
                replies = [redis.exceptions.TimeoutError(message)] * len(batch)
            except Exception as error:
                replies = [error] * len(batch)
            for (_, future), reply in zip(batch, replies, strict=True):
                if future.cancelled():
                    continue
                if isinstance(reply, Exception):
                    future.set_exception(reply)
                else:
                    future.set_result(reply)
        self._flush_task = None

    async def _send_batch(self, commands: list[bytes]) -> list[Any]:
        connection, replies = self._connection, []
        try:
            await self.redis.connection_pool.ensure_connection(connection)
            await connection.send_packed_command(b"".join(commands))
            for _ in commands:
                try:
                    replies.append(await connection.read_response())
                except redis.exceptions.ResponseError as error:
                    replies.append(error)
        except BaseException:
            # Unread replies would be mistaken for those of the next batch.
            await connection.disconnect(nowait=True)
            raise
        return replies
