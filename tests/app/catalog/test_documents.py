import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.catalog.documents import Document, DocumentError, PassageIndex, build_index, read_documents
from app.catalog.documents.index import MAX_PASSAGE_CHARS, split_passages

OSLO = Document("Oslo", "A city. It lies on a fjord.")
SENTENCES = ["A city.", " It lies on a fjord."]


def read_passages(path):
    return [passage for document in read_documents(path) for passage in split_passages(document)]


@pytest.mark.parametrize(
    "record",
    [
        {"title": "Oslo", "text": OSLO.text},
        {"wikipedia_title": "Oslo", "text": ["Oslo\n", "A city.\n", "BULLET::::" + SENTENCES[1]]},
        {"title": "Oslo", "text": [["Oslo"], SENTENCES]},
        {"question": "Where?", "context": [["Oslo", SENTENCES]]},
        {"context": {"title": ["Oslo"], "sentences": [SENTENCES]}},
        {"contexts": [{"title": "Oslo", "paragraph_text": OSLO.text}]},
    ],
)
def test_json_lines_layouts_read_the_same(tmp_path, record):
    path = tmp_path / "pages.JSONL"
    path.write_text(f"\ufeff{json.dumps(record)}\r\n\r\n")
    assert read_passages(path) == [OSLO]


def test_a_directory_is_read_without_hidden_files(tmp_path):
    (tmp_path / "a.md").write_text(f"# Oslo\r\n\r\n{OSLO.text}")
    (tmp_path / "b").mkdir()
    (tmp_path / "b/Tromsø.txt").write_text("Far north.", encoding="utf-8-sig")
    (tmp_path / ".secret.txt").write_text("Hidden.")
    (tmp_path / "logo.png").write_bytes(b"\x89PNG")
    assert read_passages(tmp_path) == [OSLO, Document("Tromsø", "Far north.")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"text": "a"}\n{"text": ', "line 2: not JSON"),
        (b'{"name": "a"}', "line 1: expected an object such as"),
        (b"[" * 10_000, "recursion limit"),
        (b'{"text": "\xe9"}', "not UTF-8"),
        (b'{"text": " "}\n{"text": null}', "records with no text: 2"),
    ],
    ids=["truncated", "no text field", "deep", "latin-1", "blank"],
)
def test_invalid_documents_are_rejected_and_leave_no_index(tmp_path, content, message):
    (tmp_path / "pages.jsonl").write_bytes(content)
    with pytest.raises(DocumentError, match=message):
        build_index(read_documents(tmp_path / "pages.jsonl"), tmp_path)
    assert list((tmp_path / "documents").iterdir()) == []


def test_an_index_is_named_by_its_content(tmp_path):
    kyoto, progress = Document("京都", "日本の古い都です。"), []
    name = build_index([OSLO, kyoto], tmp_path, progress.append)
    assert progress == [1, 2]
    assert build_index([OSLO, kyoto, OSLO], tmp_path) == name != build_index([OSLO], tmp_path)
    index = PassageIndex(tmp_path, name)
    assert index.search_passages('fjords AND "(', 10) == [OSLO]
    assert index.search_passages("京都はどこ", 10) == [kyoto]


@given(st.text(), st.integers(1, 400))
def test_passages_fit_the_limit_and_preserve_all_text(text, repeats):
    texts = [passage.text for passage in split_passages(Document("", text * repeats))]
    assert all(0 < len(passage_text) <= MAX_PASSAGE_CHARS for passage_text in texts)
    assert "".join("".join(texts).split()) == "".join((text * repeats).split())
