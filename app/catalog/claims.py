"""On-disk reference tracking for index directories, and deletion of the unreferenced ones.

A claim is an empty file, `claims/{catalog_id}.{revision}`, inside the directory. The catalog ID
prevents a service from deleting the indexes of one that has another Redis and the same `DATA_DIR`.
"""

import asyncio
import fcntl
import shutil
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import IO
from uuid import uuid4

CLAIMS_DIRECTORY = "claims"
LOCK_POLL_INTERVAL_S = 0.05


def add_claim(directory: Path, catalog_id: str, revision: str) -> None:
    with suppress(FileNotFoundError):  # Search reports a missing index.
        (directory / CLAIMS_DIRECTORY).mkdir(exist_ok=True)
        (directory / CLAIMS_DIRECTORY / f"{catalog_id}.{revision}").touch()


@asynccontextmanager
async def prevent_deletion(parent: Path) -> AsyncIterator[None]:
    """Hold a shared lock that blocks deletion under `parent`, from a build until its claim."""
    with await asyncio.to_thread(_open_lock_file, parent) as file:
        while True:
            if _try_lock(file, fcntl.LOCK_SH):
                break
            await asyncio.sleep(LOCK_POLL_INTERVAL_S)
        yield


@asynccontextmanager
async def lock_for_deletion(parent: Path) -> AsyncIterator[bool]:
    """Try to lock `parent` exclusively, and yield False if a build holds the lock."""
    with await asyncio.to_thread(_open_lock_file, parent) as file:
        yield _try_lock(file, fcntl.LOCK_EX)


def delete_unused(parent: Path, catalog_id: str, used_revisions: Collection[str]) -> None:
    """Remove the claims not in `used_revisions`, then delete the directories with no claims.

    The caller must hold `lock_for_deletion`.
    """
    for directory in list(parent.iterdir()):
        if directory.name.startswith("."):  # A staging directory or lock file of a past build.
            _delete_path(directory)
        # A directory without `claims` is from an earlier version, and may still be in use.
        elif (claims := directory / CLAIMS_DIRECTORY).is_dir():
            for claim in list(claims.glob(f"{catalog_id}.*")):
                if claim.suffix[1:] not in used_revisions:
                    claim.unlink()
            if not any(claims.iterdir()):
                # Rename first, so that a crash cannot leave a partial index under a valid name.
                _delete_path(directory.rename(parent / f".deleted-{uuid4().hex}"))


def _delete_path(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink()


def _open_lock_file(parent: Path) -> IO[str]:
    parent.parent.mkdir(parents=True, exist_ok=True)
    return parent.with_name(f".{parent.name}.lock").open("a+")


def _try_lock(file: IO[str], mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
