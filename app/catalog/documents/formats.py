"""Extract documents from one file: text, Markdown, reStructuredText, HTML, PDF or JSON Lines."""

import logging
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from app.catalog.documents.json_lines import read_json_lines
from app.catalog.documents.types import MAX_DOCUMENT_SIZE, Document, DocumentError, ReportOmission

type FileReader = Callable[[Path, ReportOmission], Iterator[Document]]

MAX_PDF_BYTES = 200_000_000

_MARKDOWN_TITLE = re.compile(
    r"\s*+(?P<front_matter>(?>---\n(?s:.*?)\n---\n))?\s*+# +(?P<title>\S.*)"
)
_NON_TEXT_TAGS = ["head", "script", "style", "template"]
_BLOCK_SELECTOR = (
    "address,article,aside,blockquote,br,button,caption,dd,details,div,dt,figcaption,footer,form,"
    "h1,h2,h3,h4,h5,h6,header,hr,legend,li,main,nav,option,p,pre,section,summary,td,th,tr"
)


def read_plain_text(file: Path, _: ReportOmission) -> Iterator[Document]:
    text = _load_text(file)
    if title_match := _MARKDOWN_TITLE.match(text):
        front_matter = (title_match["front_matter"] or "").strip("-\n")
        yield Document(title_match["title"], f"{text[title_match.end() :]}\n{front_matter}")
    elif text.strip():
        yield Document(format_path(file.stem), text)


def read_html(file: Path, _: ReportOmission) -> Iterator[Document]:
    from selectolax.lexbor import LexborHTMLParser

    page = LexborHTMLParser(_load_text(file))
    heading = page.css_first("head > title") or page.css_first("h1")
    title = heading.text().strip() if heading else ""
    page.strip_tags(_NON_TEXT_TAGS)
    # Inline markup may divide a word, so only block elements separate text.
    for block in page.css(_BLOCK_SELECTOR):
        block.insert_before("\n")
        block.insert_after("\n")
    if page.body and (text := page.body.text().strip()):
        yield Document(title or format_path(file.stem), text)


def read_pdf(file: Path, report_omission: ReportOmission) -> Iterator[Document]:
    from pypdf import PdfReader
    from pypdf.errors import FileNotDecryptedError

    _check_size(file, MAX_PDF_BYTES)
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # Its messages do not name the file.
    try:
        pages = [page.extract_text().strip() for page in PdfReader(file).pages]
    except FileNotDecryptedError:
        raise DocumentError("the PDF is protected by a password") from None
    except Exception as error:  # pypdf raises built-in exceptions too for a damaged file.
        raise DocumentError(f"not a readable PDF ({error})") from None
    if not any(pages):
        raise DocumentError("the PDF has no text layer; run OCR on it first")
    if empty_pages := [str(number) for number, text in enumerate(pages, 1) if not text]:
        report_omission(f"pages with no text layer: {', '.join(empty_pages)}")
    # A font with a broken Unicode map yields lone surrogates, which JSON cannot encode.
    yield Document(format_path(file.stem), "\n".join(pages).encode(errors="replace").decode())


READERS: dict[str, FileReader] = {
    **dict.fromkeys((".txt", ".md", ".markdown", ".rst"), read_plain_text),
    **dict.fromkeys((".html", ".htm"), read_html),
    **dict.fromkeys((".jsonl", ".ndjson"), read_json_lines),
    ".pdf": read_pdf,
}


def format_path(path: Path | str) -> str:
    """Return `path` as valid Unicode, which a file name need not be."""
    return os.fsencode(path).decode(errors="replace")


def _load_text(file: Path) -> str:
    _check_size(file, MAX_DOCUMENT_SIZE)
    text = file.read_text(encoding="utf-8-sig")
    if "\0" in text:
        raise DocumentError(
            "the file contains NUL bytes, so it is not UTF-8 text; save it as UTF-8"
        )
    return text


def _check_size(file: Path, max_bytes: int) -> None:
    if file.stat().st_size > max_bytes:
        raise DocumentError(f"the file exceeds {max_bytes:,} bytes; split it")
