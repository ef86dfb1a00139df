"""An on-disk BM25 index of short passages, in a directory named by their content hash."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import tantivy

from app.catalog.atomic_directories import create_staging_directory, publish_directory
from app.catalog.claims import CLAIMS_DIRECTORY
from app.catalog.documents.types import Document, DocumentError
from app.core.text import extract_terms, split_sentences

MAX_PASSAGE_CHARS = 600
MAX_TITLE_CHARS = 200

# The longest text that fits in a passage, ending at a word boundary if possible.
_CHUNK = re.compile(rf"\S.{{0,{MAX_PASSAGE_CHARS - 1}}}(?= |$)|\S{{1,{MAX_PASSAGE_CHARS}}}")


def build_index(
    documents: Iterable[Document],
    data_dir: Path,
    on_progress: Callable[[int], object] = lambda count: None,
) -> str:
    """Index `documents` under `data_dir`, blocking until done, and return the index's name."""
    content_hash = hashlib.sha256()
    with create_staging_directory(data_dir / "documents") as staging_directory:
        with tantivy.Index(_build_schema(), str(staging_directory)).writer(num_threads=1) as writer:
            passage_digests = set()
            for count, document in enumerate(documents, 1):
                for title, text in split_passages(document):
                    digest = hashlib.sha256(f"{title}\n{text}".encode()).digest()
                    if digest not in passage_digests:
                        passage_digests.add(digest)
                        content_hash.update(digest)
                        writer.add_document(_build_entry(title, text))
                on_progress(count)
        if not passage_digests:
            raise DocumentError("the documents contain no text")
        name = content_hash.hexdigest()[:32]
        (staging_directory / CLAIMS_DIRECTORY).mkdir()
        publish_directory(staging_directory, staging_directory.with_name(name))
    return name


def split_passages(document: Document) -> Iterator[Document]:
    """Split `document` into passages of whole sentences, each with the document's title."""
    title, text = (" ".join(part.split()) for part in document)
    if not text or len(title) > MAX_TITLE_CHARS:  # Otherwise the title, or its end, would be lost.
        title, text = title[:MAX_TITLE_CHARS], f"{title} {text}".strip()
    passage = ""
    for sentence in split_sentences(text):
        for chunk in _CHUNK.findall(sentence):
            if passage and len(passage) + len(chunk) >= MAX_PASSAGE_CHARS:
                yield Document(title, passage)
                passage = ""
            passage = f"{passage} {chunk}".lstrip()
    if passage:
        yield Document(title, passage)


class PassageIndex:
    def __init__(self, data_dir: Path, name: str) -> None:
        index = tantivy.Index.open(str(data_dir / "documents" / name))
        index.config_reader("manual")  # The index is immutable, so it needs no watcher thread.
        self._schema = index.schema
        self._searcher = index.searcher()

    def search_passages(self, query: str, limit: int) -> list[Document]:
        clauses = [
            (tantivy.Occur.Should, tantivy.Query.term_query(self._schema, "terms", term, "freq"))
            for term in dict.fromkeys(extract_terms(query))
        ]
        result = self._searcher.search(tantivy.Query.boolean_query(clauses), limit, count=False)
        entries = (self._searcher.doc(address) for _, address in result.hits)
        return [Document(*entry["passage"][0].decode().split("\n")) for entry in entries]


def _build_schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    builder.add_text_field("terms", tokenizer_name="whitespace", index_option="freq")
    builder.add_bytes_field("passage", stored=True)
    return builder.build()


def _build_entry(title: str, text: str) -> tantivy.Document:
    entry = tantivy.Document()
    # The title has double weight, so that a page about a topic outranks one that mentions it.
    entry.add_text("terms", " ".join(extract_terms(f"{title} {title} {text}")))
    entry.add_bytes("passage", f"{title}\n{text}".encode())
    return entry
