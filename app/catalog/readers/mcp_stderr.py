"""Copies a stdio MCP server's standard error to the log, without its secrets."""

import asyncio
import os
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, closing, suppress
from typing import TextIO

import structlog

from app.core.redaction import redact

log = structlog.get_logger()

MAX_LINE_BYTES = 2**16
DRAIN_TIMEOUT_S = 1


@asynccontextmanager
async def capture_stderr(program: str, secrets: Collection[str]) -> AsyncIterator[TextIO]:
    """Yield the write end of a pipe whose lines are logged with `secrets` redacted."""
    read_descriptor, write_descriptor = os.pipe()
    with os.fdopen(read_descriptor, "rb") as reader, os.fdopen(write_descriptor, "w") as writer:
        transport, protocol = await asyncio.get_running_loop().connect_read_pipe(
            lambda: StderrLogger(program, secrets), reader
        )
        with closing(transport):
            try:
                yield writer
            finally:
                writer.close()
                # The server's own children may keep the pipe open.
                with suppress(TimeoutError):
                    await asyncio.wait_for(protocol.closed.wait(), DRAIN_TIMEOUT_S)


class StderrLogger(asyncio.Protocol):
    def __init__(self, program: str, secrets: Collection[str]) -> None:
        self.closed = asyncio.Event()
        self._program = program
        # A secret such as a PEM key spans several lines.
        self._secrets = [
            line.strip() for secret in secrets for line in secret.splitlines() if line.strip()
        ]
        self._partial_line = b""

    def data_received(self, data: bytes) -> None:
        *lines, partial_line = (self._partial_line + data).split(b"\n")
        self._partial_line = partial_line[: MAX_LINE_BYTES + 1]
        for line in lines:
            self._log_line(line)

    def connection_lost(self, exc: Exception | None) -> None:
        self._log_line(self._partial_line)
        self.closed.set()

    def _log_line(self, line: bytes) -> None:
        if len(line) > MAX_LINE_BYTES:  # Truncating it could leave part of a secret unredacted.
            line = f"[a line of over {MAX_LINE_BYTES} bytes]".encode()
        if text := redact(line.decode(errors="replace"), self._secrets).rstrip():
            log.info("MCP server stderr", program=self._program, line=text)
