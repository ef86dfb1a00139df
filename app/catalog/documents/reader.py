"""Read a file or a directory of documents, and report every file that is skipped."""

from collections.abc import Callable, Iterator
from pathlib import Path

from app.catalog.documents.formats import READERS
from app.catalog.documents.types import Document, DocumentError

HIDDEN_REASON = "hidden file or directory"

type OnSkip = Callable[[Path, str], object]
"""Receives a path that was fully or partly skipped, and the reason."""


def is_document(file: Path) -> bool:
    return file.suffix.lower() in READERS


def list_files(directory: Path, on_skip: OnSkip) -> Iterator[Path]:
    """Yield the regular files under `directory` in order, and pass the rest to `on_skip`."""
    try:
        entries = sorted(directory.iterdir())
    except OSError as error:
        on_skip(directory, f"cannot list the directory: {error.strerror}")
        return
    for entry in entries:
        if entry.name.startswith("."):
            on_skip(entry, HIDDEN_REASON)
        elif entry.is_file():
            yield entry
        elif entry.is_dir(follow_symlinks=False):
            yield from list_files(entry, on_skip)
        else:
            on_skip(entry, "not a regular file; symbolic links to directories are not followed")


def read_documents(path: Path) -> Iterator[Document]:
    """Yield the documents at `path`, and raise `DocumentError` for an unreadable file."""
    errors: list[str] = []
    files = list_files(path, lambda *_: None) if path.is_dir() else [path]
    for file in filter(is_document, files):
        documents = read_file(file, lambda _, reason: errors.append(reason))
        if errors:
            raise DocumentError(f"{file.name}: {errors[0]}")
        yield from documents


def read_file(file: Path, on_skip: OnSkip) -> list[Document]:
    """Return the documents of `file`, or pass it to `on_skip` if it cannot be read."""
    try:
        reader = READERS[file.suffix.lower()]
        if documents := list(reader(file, lambda omission: on_skip(file, omission))):
            return documents
        on_skip(file, "the file contains no text")
    except UnicodeDecodeError:
        on_skip(file, "the file is not UTF-8 text; save it as UTF-8")
    except OSError as error:
        on_skip(file, f"cannot read the file: {error.strerror}")
    except DocumentError as error:
        on_skip(file, str(error))
    return []
