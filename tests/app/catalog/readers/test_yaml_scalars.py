import json

import pytest

from app.catalog.errors import SourceError
from app.catalog.readers.parse import parse_document
from tests.support.sources import read_single_tool

AMBIGUOUS_SCALARS = ["1.10", "010", "no", "2024-01-31", "1e3", "True", "NULL", "-0", "2.0", "7"]
DOCUMENT = """
openapi: 3.0.3
servers: [{url: "https://api.test/{version}", variables: {version: {default: 1.10}}}]
components: {schemas: {Text: {type: string}}}
paths:
  /releases:
    get:
      parameters:
        - {name: release, in: query, schema: %s}
"""


def test_a_string_enum_and_a_server_variable_keep_their_source_text():
    tool = read_single_tool(
        DOCUMENT % f"{{type: string, enum: [{', '.join(AMBIGUOUS_SCALARS)}], default: 1.10}}"
    )
    schema = tool.parameters["properties"]["release"]
    assert (schema["enum"], schema["default"]) == (AMBIGUOUS_SCALARS, "1.10")
    assert tool.endpoint.url == "https://api.test/1.10/releases"


@pytest.mark.parametrize(
    ("members", "expected"),
    [
        ("type: [string, 'null'], default: 1.10", "1.10"),
        ("type: string, nullable: true, default: null", None),
        ("allOf: [$ref: '#/Text'], default: 1.10", "1.10"),
        ("$ref: '#/Text', default: 1.10", "1.10"),
        ("anyOf: [{type: string}, {type: 'null'}], default: 1.10", "1.10"),
        ("<<: *text, default: 1.10", "1.10"),
        ("schema: *text, default: TRUE", "TRUE"),
        ("type: array, items: *text, default: [1.10]", ["1.10"]),
        ("properties: {a: *text}, default: {a: 1.10, b: 1.10}", {"a": "1.10", "b": 1.1}),
        ("type: number, default: 1.10", 1.1),
        ("type: boolean, default: True", True),
        ("$ref: '#/missing', default: 1.10", 1.1),
    ],
)
def test_the_schema_decides_the_type_of_a_scalar(members, expected):
    document = parse_document(f"Text: &text {{type: string}}\nnode: {{{members}}}")
    assert json.dumps(document["node"]["default"]) == json.dumps(expected)


def test_config_file_scalars_stay_strings():
    config = parse_document("key: 0.50\nenv: {PORT: 80, DEBUG: true}\nhide:", is_config=True)
    assert config == {"key": "0.50", "env": {"PORT": "80", "DEBUG": "true"}, "hide": None}


@pytest.mark.parametrize(
    ("text", "is_config", "key"),
    [
        ("paths:\n  /a: {get: {}}\n  /a: {put: {}}", False, "/a"),
        ('{"/a": {"get": {"summary": "x"}, "get": {}}}', False, "get"),
        ("sources:\n  shop: {path: a}\n  shop: {path: b}", True, "shop"),
        ('{"url": "a", "url": "b"}', True, "url"),
    ],
)
def test_a_repeated_key_that_would_discard_input_is_rejected(text, is_config, key):
    with pytest.raises(SourceError, match=f"'{key}' is defined twice"):
        parse_document(text, is_config=is_config)


def test_aliases_that_nest_too_deeply_are_rejected():
    levels = [f"a{level}: &a{level} {'[' * 100}*a{level - 1}{']' * 100}" for level in range(1, 20)]
    with pytest.raises(SourceError, match="nest the document"):
        parse_document("\n".join(["a0: &a0 x", *levels]))
