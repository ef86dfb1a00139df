"""Limits on the memory that large responses use.

A large body is spooled to a temporary file, so downloads use no memory and never block each other.
Parsing needs many times the size of the body, so one thread parses large bodies one at a time.
"""

import asyncio
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from tempfile import SpooledTemporaryFile
from weakref import WeakValueDictionary

from workers.tools.transports.errors import UnusableResponseError

MAX_INLINE_BYTES = 64 * 1024
"""A response up to this size is parsed on the event loop."""
MAX_IN_MEMORY_BYTES = 256 * 1024
"""A response up to this size is neither spooled nor queued."""
MAX_RESPONSE_BYTES = 8 * 2**20
MAX_SPOOLED_BYTES_PER_OWNER = 2**30

current_owner: ContextVar[str] = ContextVar("current_owner", default="")
"""The owner of the running task."""


class SpoolFullError(UnusableResponseError):
    """The responses of one owner exceed `MAX_SPOOLED_BYTES_PER_OWNER`."""


def check_response_size(size: int) -> None:
    if size > MAX_RESPONSE_BYTES:
        raise UnusableResponseError(
            f"the response exceeds the limit of {MAX_RESPONSE_BYTES >> 20} MiB"
        )


class ResponseBuffer:
    """The body of one response, which counts toward its owner's limit until it is closed."""

    def __init__(self, bytes_by_owner: Counter[str]) -> None:
        self.size = 0
        self._owner = current_owner.get()
        self._bytes_by_owner = bytes_by_owner
        self._file = SpooledTemporaryFile(MAX_IN_MEMORY_BYTES)  # noqa: SIM115

    async def append(self, chunk: bytes) -> None:
        self.size += len(chunk)
        self._bytes_by_owner[self._owner] += len(chunk)
        if self.size <= MAX_IN_MEMORY_BYTES:
            self._file.write(chunk)
        elif self._bytes_by_owner[self._owner] <= MAX_SPOOLED_BYTES_PER_OWNER:
            await asyncio.to_thread(self._file.write, chunk)
        else:
            limit_mib = MAX_SPOOLED_BYTES_PER_OWNER >> 20
            raise SpoolFullError(
                f"this API key's pending responses exceed the limit of {limit_mib} MiB"
            )

    def read(self) -> bytes:
        self._file.seek(0)
        return self._file.read()

    def close(self) -> None:
        self._bytes_by_owner[self._owner] -= self.size
        self._file.close()


class ParseQueue:
    def __init__(self) -> None:
        self._bytes_by_owner: Counter[str] = Counter()
        self._locks: WeakValueDictionary[tuple[str, ...], asyncio.Lock] = WeakValueDictionary()
        self._executor = ThreadPoolExecutor(1, thread_name_prefix="parse")

    def create_buffer(self) -> ResponseBuffer:
        return ResponseBuffer(self._bytes_by_owner)

    async def run_parser[T](self, parse: Callable[[], T], size: int, source: str) -> T:
        """Call `parse` for a body of `size` bytes, round-robin by owner and then by `source`."""
        if size <= MAX_INLINE_BYTES:
            return parse()
        if size <= MAX_IN_MEMORY_BYTES:
            return await asyncio.to_thread(parse)
        owner = current_owner.get()
        # The locks and the executor are FIFO, so each owner has at most one job in the executor.
        async with self._get_lock(owner, source), self._get_lock(owner):
            return await asyncio.get_running_loop().run_in_executor(self._executor, parse)

    def close(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)

    def _get_lock(self, *scope: str) -> asyncio.Lock:
        return self._locks.setdefault(scope, asyncio.Lock())
