"""Resumable batch work: a directory with the run's metadata and one JSON line per finished job."""

import asyncio
import json
import secrets
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from app.core.tool import JsonObject
from toolsolve.errors import CommandError
from toolsolve.lab.files import write_json


class RunStore:
    """Holds `metadata`, from `run.json`, and `results` by job key, from `records.jsonl`."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._metadata_path = directory / "run.json"
        self._results_path = directory / "records.jsonl"
        content = self._results_path.read_bytes() if self._results_path.exists() else b""
        # Bytes after the last newline are a partial write by a process that was killed.
        self._valid_size = content.rfind(b"\n") + 1
        self.metadata: JsonObject = {}
        try:
            if content or self._metadata_path.exists():
                self.metadata = json.loads(self._metadata_path.read_bytes())
            rows = map(json.loads, content[: self._valid_size].splitlines())
            self.results: dict[str, JsonObject] = {row["key"]: row for row in rows}
        except ValueError, LookupError, TypeError, FileNotFoundError:
            raise CommandError(
                f"the run in {directory} is corrupt; remove it or choose another --out"
            ) from None

    def record_metadata(self, *, has_progress: bool = False, **metadata: object) -> None:
        """Store `metadata`. Raises `CommandError` if existing work was done with other values.

        `has_progress` says that such work exists outside `results`, as a training checkpoint does.
        """
        if not (has_progress or self.results):
            self.metadata = {"id": self.metadata.get("id", secrets.token_hex(8))}
        if conflicts := " and ".join(
            f"{name} {json.dumps(self.metadata[name])}, not {json.dumps(value)}"
            for name, value in metadata.items()
            if self.metadata.get(name, value) != value
        ):
            raise CommandError(
                f"{self._directory} was started with {conflicts}; remove it or choose another --out"
            )
        self.metadata |= metadata
        self.metadata.setdefault("date", datetime.now(UTC).date().isoformat())
        write_json(self._metadata_path, self.metadata)

    async def run_jobs[T](
        self,
        label: str,
        jobs: Mapping[str, T],
        run_job: Callable[[T], Awaitable[JsonObject]],
        concurrency: int,
    ) -> list[JsonObject]:
        """Run the `jobs` that have no stored result, and return all their results in order."""
        pending_keys = [key for key in jobs if key not in self.results]
        self.metadata["planned"] = len(self.results) + len(pending_keys)
        write_json(self._metadata_path, self.metadata)
        queue, console = iter(pending_keys), Console(stderr=True)
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=console, transient=True, refresh_per_second=2) as progress:
            bar = progress.add_task(label, total=len(jobs), completed=len(jobs) - len(pending_keys))

            async def consume_queue() -> None:
                for key in queue:
                    self._append_result({"key": key} | await run_job(jobs[key]))
                    progress.advance(bar)

            try:
                async with asyncio.TaskGroup() as group:
                    for _ in range(concurrency):
                        group.create_task(consume_queue())
            except ExceptionGroup as errors:
                raise errors.exceptions[0] from None
        return [self.results[key] for key in jobs]

    def _append_result(self, row: JsonObject) -> None:
        self.results[row["key"]] = row
        with self._results_path.open("ab") as file:
            file.truncate(self._valid_size)
            self._valid_size += file.write(json.dumps(row).encode() + b"\n")


@contextmanager
def open_run_store(directory: Path) -> Iterator[RunStore]:
    """Create and lock `directory`. Raises `CommandError` if another process holds the lock."""
    directory.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(directory / ".lock", blocking=False):
            yield RunStore(directory)
    except Timeout:
        raise CommandError(f"another command is writing to {directory}") from None
