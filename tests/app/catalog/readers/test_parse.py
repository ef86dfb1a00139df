import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.catalog.errors import SourceError
from app.catalog.readers.parse import MAX_DOCUMENT_BYTES, parse_document
from tests.support.sources import build_operations_document, read_source


def test_yaml_scalars_have_json_types():
    text = "\ufeff200: [NO, on, 2024-01-31, 12:30, 007, 1.5, true, ~, '3']\r\n"
    assert parse_document(text) == {
        "200": ["NO", "on", "2024-01-31", "12:30", "007", 1.5, True, None, "3"]
    }


def test_aliases_and_merge_keys_are_followed():
    assert parse_document("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}")["b"] == {"x": 1, "y": 3}


def build_alias_bomb():
    levels = [
        f"a{level}: &a{level} [{', '.join([f'*a{level - 1}'] * 10)}]" for level in range(1, 12)
    ]
    return "\n".join(["a0: &a0 x", *levels])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (build_alias_bomb, "aliases expand"),
        (lambda: "a: &a [*a]", "contains itself"),
        (lambda: "".join(f"{' ' * level}a:\n" for level in range(250)), "nested over 200"),
        (lambda: "[" * 100_000, "recursion limit"),
        (lambda: " " * (MAX_DOCUMENT_BYTES + 1), "32 MiB"),
        (lambda: "a: 1\n b: [", "line 2"),
        (lambda: "a:\n\tb: 1", "line 2 has a tab"),
        (lambda: "a:\xa01\nb: 2", "line 1 has a no-break space"),
        (lambda: "```yaml\na: 1\n```", "line 1 has a Markdown code fence"),
        (lambda: '// Shop\n{\n"a": 1}', "line 1 has a comment"),
    ],
)
def test_malformed_or_oversized_text_is_rejected(text, message):
    with pytest.raises(SourceError, match=message):
        parse_document(text())


@pytest.mark.parametrize(
    ("text", "format_name"),
    [
        ("<!doctype html><p>Swagger UI", "HTML"),
        ('{"info": {}, "item": []}', "Postman"),
        ("name,age\nAda,36", "plain text or a table"),
        ("", "empty"),
        ("colour: red", "keys colour"),
    ],
)
def test_the_error_for_an_unsupported_file_names_its_format(text, format_name):
    with pytest.raises(SourceError, match=format_name):
        read_source(text)


def test_a_file_with_a_bom_crlf_and_an_upper_case_suffix_reads_the_same(tmp_path):
    path = tmp_path / "API.JSON"
    path.write_text(
        json.dumps(build_operations_document("a"), indent=1), encoding="utf-8-sig", newline="\r\n"
    )
    assert read_source(path).tools == read_source(build_operations_document("a")).tools


@given(st.text("[]{}:,-&*a1<!?|#'\" \n\x00"))
def test_any_text_is_parsed_or_rejected(text):
    with suppress(SourceError):
        json.dumps(parse_document(text))
