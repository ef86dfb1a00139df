"""Local files as the content of a source. Never call this with a path from a request."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from app.catalog.documents.formats import READERS, format_path
from app.catalog.documents.reader import HIDDEN_REASON, OnSkip, is_document, list_files, read_file
from app.catalog.errors import SourceError
from app.catalog.readers.parse import MAX_DOCUMENT_BYTES, decode_document
from app.core.tool import JsonObject

type OnProgress = Callable[[int], object]

DESCRIPTION_SUFFIXES = (".json", ".yaml", ".yml")
TOOL_FILE = re.compile(rb'"api_list"\s*:\s*\[')
OPENAPI = re.compile(rb'\b(openapi|swagger)["\']?\s*:\s*["\']?[23]\b')
PROJECT_FILES = ("readme", "license", "changelog", "contributing", "notice")
MAX_ERRORS_SHOWN = 5


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return decode_document(file.read(MAX_DOCUMENT_BYTES + 1), str(path))
    except OSError as error:
        raise SourceError(f"cannot read {path}: {error.strerror}") from None


def read_local_content(path: Path, on_progress: OnProgress = lambda count: None) -> JsonObject:
    """Return the `files` or `articles` of a `SourceSpec`, and `skipped` for omitted files."""
    path = path.resolve()
    if not path.is_dir() and not is_document(path):
        # A ToolBench tool's category is the name of its directory.
        return {"files": {path.relative_to(path.parent.parent).as_posix(): read_text(path)}}
    if not path.exists():
        raise SourceError(f"cannot read {path}: No such file or directory")
    root = path if path.is_dir() else path.parent
    skipped: list[JsonObject] = []

    def record_skipped(file: Path, reason: str) -> None:
        skipped.append({"operation": format_path(file.relative_to(root)), "reason": reason})

    files = list(list_files(path, record_skipped)) if path.is_dir() else [path]
    api_files = find_api_files(files)
    content: JsonObject
    if descriptions := select_descriptions(files, api_files):
        selected, content = (
            descriptions,
            {"files": read_descriptions(descriptions, path, record_skipped)},
        )
    else:
        selected = list(filter(is_document, files))
        content = {"articles": read_articles(selected, root, record_skipped, on_progress)}
    for file in sorted(set(files).difference(selected)):
        record_skipped(file, explain_exclusion(file, api_files))
    skipped.sort(
        key=lambda entry: entry["reason"] == HIDDEN_REASON
    )  # Only the first few are printed.
    if not any(content.values()):
        reasons = [
            f"{entry['operation']}: {entry['reason']}" for entry in skipped[:MAX_ERRORS_SHOWN]
        ]
        raise SourceError(
            f"nothing to add from {path}: {'; '.join(reasons) or 'the directory is empty'}"
        )
    return content | {"skipped": skipped} if skipped else content


def find_api_files(files: list[Path]) -> dict[Path, bool]:
    """Map each file that describes an API to whether it is a ToolBench tool file."""
    api_files = {}
    for file in files:
        if file.suffix.lower() in DESCRIPTION_SUFFIXES:
            with suppress(OSError), file.open("rb") as stream:
                data = stream.read(MAX_DOCUMENT_BYTES)
                if TOOL_FILE.search(data):
                    api_files[file] = True
                elif OPENAPI.search(data):
                    api_files[file] = False
    return api_files


def select_descriptions(files: list[Path], api_files: dict[Path, bool]) -> list[Path]:
    """Return the API descriptions among `files`, or none if they are mostly documents."""
    documents = [file for file in files if is_document(file)]
    document_count = sum(file.stem.lower() not in PROJECT_FILES for file in documents)
    if sum(api_files.values()) > document_count or not (api_files or documents):
        # The service reports each of these that is not a valid tool file.
        return [file for file in files if file.suffix.lower() in DESCRIPTION_SUFFIXES]
    return [] if document_count else list(api_files)


def read_descriptions(files: list[Path], directory: Path, on_skip: OnSkip) -> dict[str, str]:
    texts = {}
    for file in files:
        try:
            texts[format_path(file.relative_to(directory.parent))] = read_text(file)
        except SourceError as error:
            on_skip(file, str(error).replace(str(file), "the file"))
    return texts


def read_articles(
    files: list[Path], root: Path, on_skip: OnSkip, on_progress: OnProgress
) -> list[JsonObject]:
    articles: list[JsonObject] = []
    articles_by_file = {}
    for file in files:
        documents = [document._asdict() for document in read_file(file, on_skip)]
        if len(documents) == 1:
            articles_by_file[file] = documents[0]
        articles += documents
        on_progress(len(articles))
    # Only the path distinguishes 2025/budget.md from 2026/budget.md, for search and for the model.
    title_counts = Counter(article["title"] for article in articles_by_file.values())
    for file, article in articles_by_file.items():
        if title_counts[article["title"]] > 1:
            article["title"] += f" ({format_path(file.relative_to(root))})"
    return articles


def explain_exclusion(file: Path, api_files: dict[Path, bool]) -> str:
    if file in api_files:
        return "the file describes an API; add it as a separate source"
    if is_document(file):
        return "the file is a document among API descriptions; add it as a separate source"
    return f"the file is neither an API description nor a document ({', '.join(READERS)})"
