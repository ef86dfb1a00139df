import pytest

from tests.support.request_building import (
    build_body_tool,
    build_tool,
    object_schema,
    receive_request,
)
from tests.support.sources import build_parameter

FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"
STRING = {"type": "string"}
OBJECT = {"type": "object"}
BINARY = {"type": "string", "format": "binary"}


def list_pairs(values):
    return list(values.items(multi=True))


def list_files(request):
    return [(name, file.read().decode()) for name, file in request.files.items(multi=True)]


@pytest.mark.parametrize("media_type", [FORM, MULTIPART])
@pytest.mark.parametrize(
    ("encoding", "value", "expected"),
    [
        ({}, {"a": {"b": [1]}}, [("v", '{"a":{"b":[1]}}')]),
        ({}, [{"a": 1}, {"a": 2}], [("v", '{"a":1}'), ("v", '{"a":2}')]),
        ({"contentType": "application/json"}, ["a", "b"], [("v", '["a","b"]')]),
        ({"style": "deepObject"}, {"a": {"b": ["é"]}}, [("v[a][b][0]", "é")]),
        ({"explode": True}, {"$a": [1, 2], "é": 3}, [("$a", "1"), ("$a", "2"), ("é", "3")]),
    ],
    ids=str,
)
def test_a_nested_value_in_a_form_follows_its_encoding(media_type, encoding, value, expected):
    schema = object_schema(v={"type": ["object", "array"]})
    tool = build_body_tool(schema, media_type, encoding={"v": encoding})
    assert list_pairs(receive_request(tool, {"v": value}).form) == expected


def test_an_exploded_query_object_contains_no_json():
    tool = build_tool({"parameters": [build_parameter("filter", schema=OBJECT)]})
    value = {"sort": ["a,desc", "b"], "price": {"min": 1}, "any": [{"id": 2}]}
    assert list_pairs(receive_request(tool, {"filter": value}).args) == [
        ("sort", "a,desc"),
        ("sort", "b"),
        ("price[min]", "1"),
        ("any[0][id]", "2"),
    ]


@pytest.mark.parametrize(
    ("schema", "encoding", "media_type"),
    [
        (BINARY, {}, "application/octet-stream"),
        (BINARY, {"contentType": "image/*, text/csv"}, "text/csv"),
        (BINARY, {"contentType": "text/csv\r\nX-Other: 1"}, "application/octet-stream"),
        ({"type": "string", "contentMediaType": "text/markdown"}, {}, "text/markdown"),
        ({"anyOf": [BINARY, {"type": "null"}]}, {}, "application/octet-stream"),
        ({}, {"contentType": "text/csv"}, "text/csv"),
    ],
    ids=str,
)
def test_a_file_is_a_part_with_a_filename_and_a_media_type(schema, encoding, media_type):
    tool = build_body_tool(object_schema(report=schema), MULTIPART, encoding={"report": encoding})
    request = receive_request(tool, {"report": "a,é\r\n"})
    assert list_files(request) == [("report", "a,é\r\n")]
    assert request.files["report"].content_type == media_type


def test_base64_text_is_not_a_file():
    schema = {"type": "string", "contentMediaType": "image/png", "contentEncoding": "base64"}
    request = receive_request(build_body_tool(object_schema(v=schema), MULTIPART), {"v": "YQ=="})
    assert list_pairs(request.form) == [("v", "YQ==")]


def test_each_file_of_an_array_has_its_own_filename():
    files = {"name": "pages", "in": "formData", "type": "array", "items": {"type": "file"}}
    tool = build_tool({"parameters": [files]}, "post", swagger="2.0", host="api.test")
    request = receive_request(tool, {"pages": ["one", "two"]})
    assert list_files(request) == [("pages", "one"), ("pages", "two")]
    assert [file.filename for file in request.files.getlist("pages")] == ["pages_1", "pages_2"]


def test_a_form_with_branches_keeps_its_files_and_encodings():
    schema = {"oneOf": [object_schema(url=STRING), object_schema(file=BINARY, tags=OBJECT)]}
    tool = build_body_tool(schema, MULTIPART, encoding={"tags": {"style": "deepObject"}})
    request = receive_request(tool, {"body": {"file": "text", "tags": {"a": "b"}}})
    assert (list_files(request), list_pairs(request.form)) == (
        [("file", "text")],
        [("tags[a]", "b")],
    )


def test_multipart_is_preferred_to_json_for_a_body_with_a_file():
    media = {"schema": object_schema(file=BINARY)}
    content = {"application/json": media, MULTIPART: media}
    tool = build_tool({"requestBody": {"content": content}}, "post")
    assert list_files(receive_request(tool, {"file": "text"})) == [("file", "text")]


@pytest.mark.parametrize(
    ("declared", "expected"),
    [
        ("*/*", "application/octet-stream"),
        ("image/*", "application/octet-stream"),
        ("text/*", "text/plain"),
    ],
)
def test_a_file_body_under_a_media_range_is_not_sent_as_json(declared, expected):
    request = receive_request(build_body_tool(BINARY, declared), {"body": "text"})
    assert (request.content_type, request.data) == (expected, b"text")
