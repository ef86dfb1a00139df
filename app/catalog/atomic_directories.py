"""Atomic creation of immutable directories on a volume that replicas share."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path


@contextmanager
def create_staging_directory(parent: Path) -> Iterator[Path]:
    """Yield an empty directory in `parent`, and delete it on exit unless it was published."""
    staging_directory = parent / f".draft-{uuid.uuid4().hex}"
    staging_directory.mkdir(parents=True)
    try:
        yield staging_directory
    finally:
        shutil.rmtree(staging_directory, ignore_errors=True)


def publish_directory(staging_directory: Path, directory: Path) -> None:
    """Atomically rename `staging_directory` to `directory`, unless that already exists."""
    try:
        staging_directory.rename(directory)
    except OSError:
        if not directory.exists():  # Otherwise another replica published the same content.
            raise


def lock_build(directory: Path) -> AbstractContextManager[object]:
    """Return a file lock that lets only one process at a time build `directory`."""
    from filelock import FileLock

    return FileLock(directory.with_name(f".{directory.name}.lock"), poll_interval=0.5)
