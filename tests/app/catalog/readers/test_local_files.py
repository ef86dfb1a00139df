import io
import json
import os

import pytest
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from app.catalog.catalog import Catalog
from app.catalog.documents import Document
from app.catalog.documents.index import split_passages
from app.catalog.errors import SourceError
from app.catalog.readers.local import read_local_content
from app.core.settings import Settings
from tests.support.sources import build_operations_document, build_tool_file

API = json.dumps(build_operations_document("x"))


def build_pdf(*page_texts, password=None):
    def build_dictionary(**members):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in members.items()})

    font = build_dictionary(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    writer, output = PdfWriter(), io.BytesIO()
    for text in page_texts:
        page, stream = writer.add_blank_page(300, 300), DecodedStreamObject()
        stream.set_data(f"BT /F1 12 Tf 20 200 Td ({text}) Tj ET".encode())
        page[NameObject("/Resources")] = build_dictionary(Font=build_dictionary(F1=font))
        page.replace_contents(stream)
    if password:
        writer.encrypt(password)
    writer.write(output)
    return output.getvalue()


def write_files(directory, files):
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return directory


def list_passages(content):
    return [
        passage
        for article in content["articles"]
        for passage in split_passages(Document(**article))
    ]


def get_skipped(content):
    return {entry["operation"]: entry["reason"] for entry in content.get("skipped", [])}


@pytest.mark.parametrize("text", ["Done ✅", "Café", "5 €", "½ ok", "да", "→ ñ"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_short_utf8_notes_are_read_exactly(tmp_path, text, encoding):
    write_files(tmp_path, {"note.txt": text.encode(encoding)})
    assert read_local_content(tmp_path) == {"articles": [{"title": "note", "text": text}]}


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("name", ["old.txt", "old.html"])
def test_a_file_that_is_not_utf8_is_reported(tmp_path, name, encoding):
    write_files(tmp_path, {name: "Café".encode(encoding), "new.txt": "Tea"})
    assert "not UTF-8" in get_skipped(read_local_content(tmp_path))[name]
    with pytest.raises(SourceError, match=f"{name}: .*not UTF-8"):
        read_local_content(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "data", "expected"),
    [
        ("a.rst", "Rota\n====\nAda", ("a", "Rota ==== Ada")),
        ("a.md", "# Buy milk\n", ("Buy milk", "Buy milk")),
        ("a.md", "---\nowner: Ada\n---\n# Plan\nShip.", ("Plan", "Ship. owner: Ada")),
        ("a.txt", "---\nGate 4\n---\nBye", ("a", "--- Gate 4 --- Bye")),
        ("a.jsonl", '{"title": "T", "text": "", "body": "Kept"}', ("T", "Kept")),
        ("a.PDF", build_pdf("Gate 4", "Seat 9"), ("a", "Gate 4 Seat 9")),
        (
            "a.htm",
            "<title>R&amp;D</title><script>x()</script><p>un<b>split</b><table><td>1<td>2</table>",
            ("R&D", "unsplit 1 2"),
        ),
    ],
    ids=["rst", "heading only", "front matter", "rules", "empty field", "pdf", "html"],
)
def test_all_text_is_extracted_from_each_format(tmp_path, name, data, expected):
    content = read_local_content(write_files(tmp_path, {name: data}) / name)
    assert (list_passages(content), get_skipped(content)) == ([expected], {})


def test_every_skipped_file_is_reported(tmp_path):
    files = {
        "api.json": (API, "describes an API"),
        "deep/logo.png": (b"\x89PNG", "neither"),
        "empty.md": ("\n", "no text"),
        "gaps.jsonl": ('{"text": "Read"}\n{"text": null}', "no text: 1, from line 2"),
        "locked.pdf": (build_pdf("Secret", password="x"), "password"),
        "mixed.pdf": (build_pdf("Typed", ""), "no text layer: 2"),
        "scan.pdf": (build_pdf(""), "OCR"),
        "corrupt.pdf": (b"%PDF-1.4", "not a readable PDF"),
        ".private.txt": ("Hidden", "hidden"),
    }
    write_files(tmp_path, {name: data for name, (data, _) in files.items()})
    (tmp_path / "loop").symlink_to(tmp_path)
    content = read_local_content(tmp_path)
    assert [passage.text for passage in list_passages(content)] == ["Read", "Typed"]
    skipped = get_skipped(content)
    assert skipped.keys() == {*files, "loop"}
    assert all(reason in skipped[name] for name, (_, reason) in files.items())


def test_a_file_name_need_not_be_utf8(tmp_path):
    write_files(tmp_path, {os.fsdecode(b"caf\xe9.txt"): "Tea", os.fsdecode(b"\xe9.png"): ""})
    content = read_local_content(tmp_path)
    assert (list_passages(content), list(get_skipped(content))) == ([("caf�", "Tea")], ["�.png"])


@pytest.mark.parametrize(
    ("files", "field", "skipped"),
    [
        ({"note.md": "Tea", "api.json": API}, "articles", ["api.json"]),
        ({"note.md": "Tea", "a.json": API, "b.json": API}, "articles", ["a.json", "b.json"]),
        ({"note.md": "Tea", "t.json": json.dumps(build_tool_file("t"))}, "articles", ["t.json"]),
        ({"README.md": "Tea", "api.json": API, "x.json": "{}"}, "files", ["README.md", "x.json"]),
        (
            {
                "note.md": "Tea",
                **dict.fromkeys(["a.json", "b.json"], json.dumps(build_tool_file("t"))),
            },
            "files",
            ["note.md"],
        ),
    ],
)
def test_a_mixed_directory_is_read_as_its_main_content(tmp_path, files, field, skipped):
    content = read_local_content(write_files(tmp_path, files))
    assert (content.keys(), list(get_skipped(content))) == ({field, "skipped"}, skipped)


async def test_a_declared_directory_lists_its_skipped_files(redis_client, tmp_path):
    files = {"notes/a.md": "Tea", "notes/api.json": API, "c.yaml": "sources: {n: {path: notes}}"}
    settings = Settings(data_dir=tmp_path, config=write_files(tmp_path, files) / "c.yaml")
    async with Catalog(redis_client, settings) as catalog:
        source = (await catalog.get_snapshot()).sources["n"]
    assert (source.kind, [entry.operation for entry in source.skipped]) == (
        "documents",
        ["api.json"],
    )


def test_duplicate_titles_are_disambiguated_by_path(tmp_path):
    files = {"2025/b.md": "# Budget\n5", "2026/b.md": "# Budget\n9", "rota.md": "Ada"}
    titles = [
        passage.title for passage in list_passages(read_local_content(write_files(tmp_path, files)))
    ]
    assert titles == ["Budget (2025/b.md)", "Budget (2026/b.md)", "rota"]
