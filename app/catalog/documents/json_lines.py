"""Read documents from JSON Lines, in the layouts that public corpora use."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from app.catalog.documents.types import MAX_DOCUMENT_SIZE, Document, DocumentError, ReportOmission

TITLE_KEYS = ("title", "wikipedia_title")
TEXT_KEYS = ("text", "paragraph_text", "contents", "content", "body")
COLLECTION_KEYS = ("context", "contexts", "paragraphs")

_KILT_MARKERS = re.compile(r"^(Section|BULLET)::::", re.MULTILINE)


def read_json_lines(file: Path, report_omission: ReportOmission) -> Iterator[Document]:
    empty_lines = []
    with file.open(encoding="utf-8-sig") as stream:
        for number, line in enumerate(iter(partial(stream.readline, MAX_DOCUMENT_SIZE), ""), 1):
            try:
                if len(line) == MAX_DOCUMENT_SIZE:
                    raise ValueError(f"exceeds {MAX_DOCUMENT_SIZE:,} characters; split it")
                if not line.strip():
                    continue
                documents = [
                    document
                    for document in _extract_documents(_parse_line(line))
                    if "".join(document).strip()
                ]
            except ValueError as error:
                raise DocumentError(f"line {number}: {error}") from None
            if not documents:
                empty_lines.append(number)
            yield from documents
    if empty_lines:
        report_omission(f"records with no text: {len(empty_lines):,}, from line {empty_lines[0]}")


def _parse_line(line: str) -> Any:
    try:
        return from_json(line)
    except ValueError as error:
        message = str(error).partition(" at line")[0]
        raise ValueError(f"not JSON ({message}); each line must be one complete object") from None


def _extract_documents(record: Any) -> list[Document]:
    match record:
        case [str(title), list(sentences)]:  # The original HotpotQA format
            return [Document(title, _join_text(sentences))]
        case {"title": list(titles), "sentences": list(texts)}:  # HotpotQA on Hugging Face
            return [
                Document(str(title), _join_text(text))
                for title, text in zip(titles, texts, strict=True)
            ]
        case dict() if isinstance(text := _get_first_value(record, TEXT_KEYS), str | list):
            title = str(_get_first_value(record, TITLE_KEYS) or "")
            return [
                Document(title, _KILT_MARKERS.sub("", _join_text(text)).removeprefix(f"{title}\n"))
            ]
        case dict() if isinstance(
            collection := _get_first_value(record, COLLECTION_KEYS), list | dict
        ):
            parts = collection if isinstance(collection, list) else [collection]
            return [document for part in parts for document in _extract_documents(part)]
        case dict() if record.keys() & {*TEXT_KEYS, *COLLECTION_KEYS} and _is_blank(record):
            return [Document(str(_get_first_value(record, TITLE_KEYS) or ""), "")]
    raise ValueError('expected an object such as {"title": "…", "text": "…"}')


def _get_first_value(record: dict[str, Any], keys: tuple[str, ...]) -> Any:
    return next((record[key] for key in keys if record.get(key) not in (None, "", [])), None)


def _is_blank(record: dict[str, Any]) -> bool:
    return _get_first_value(record, TEXT_KEYS + COLLECTION_KEYS) is None


def _join_text(text: Any) -> str:
    return "\n".join(map(_join_text, text)) if isinstance(text, list) else str(text)
