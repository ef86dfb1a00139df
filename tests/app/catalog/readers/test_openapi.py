import copy
from contextlib import suppress

import jsonschema_rs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.catalog.errors import SourceError
from app.catalog.readers.descriptions import read_description
from app.catalog.revision import build_revision, unpack_tools
from app.catalog.spec import SourceOptions
from tests.support.data import get_public_data
from tests.support.sources import (
    build_json_body,
    build_openapi_document,
    build_operations_document,
    build_parameter,
    read_single_tool,
    read_source,
)

NODE = {"$ref": "#/components/schemas/Node"}
TREES = build_openapi_document(
    {
        "/trees/{id}": {
            "parameters": [
                build_parameter("id", "path"),
                build_parameter("page-size", description="old"),
            ],
            "post": {
                "parameters": [build_parameter("page-size"), build_parameter("Host", "header")],
                "requestBody": build_json_body(
                    {"allOf": [NODE, {"properties": {"id": {"type": "integer"}}}]}
                )
                | {"required": True},
                "responses": {"201": build_json_body({"type": "array", "items": NODE})},
            },
        }
    },
    components={
        "schemas": {
            "Node": {
                "required": ["label", "made"],
                "properties": {
                    "label": {"type": "string", "nullable": True},
                    "made": {"type": "string", "readOnly": True},
                    "size": {"oneOf": [{"type": "integer"}, {"type": "string", "enum": [1]}]},
                    "parent": NODE,
                },
            }
        }
    },
)


def test_parameters_and_body_fields_become_one_flat_object():
    tool = read_single_tool(TREES)
    assert tool.name == "post_trees_id_for_s"
    assert {
        name: (parameter.location, parameter.wire_name)
        for name, parameter in tool.endpoint.parameters.items()
    } == {
        "id": ("path", "id"),
        "page_size": ("query", "page-size"),
        "label": ("field", "label"),
        "size": ("field", "size"),
        "parent": ("field", "parent"),
        "id_2": ("field", "id"),
    }
    assert tool.parameters["required"] == ["id", "label"]
    assert tool.parameters["properties"]["page_size"] == {"type": "string"}


def test_a_circular_schema_is_validated_to_a_limited_depth():
    is_valid = jsonschema_rs.validator_for(read_single_tool(TREES).parameters).is_valid
    deep = {"label": None, "size": "1"}
    for _ in range(20):
        deep = {"label": "x", "parent": deep}
    assert is_valid({"id": "1", "size": "1"} | deep)
    assert not is_valid({"id": "1", "label": "x", "parent": {"label": 5}})


def test_the_response_shape_is_derived_from_its_schema():
    [node] = read_single_tool(TREES).response
    assert (node["made"], node["size"], node["parent"]["label"]) == ("string", "integer", "string")


def test_an_invalid_operation_is_skipped_and_the_others_load():
    outside = {"post": {"requestBody": build_json_body({"$ref": "other.yaml#/Pet"})}}
    source = read_source(
        build_openapi_document({"/a": outside, "/b": {"get": {}}, "/c": {"get": {"parameters": 3}}})
    )
    assert [tool.name for tool in source.tools] == ["get_b_for_s"]
    assert [entry.operation for entry in source.skipped] == ["POST /a", "GET /c"]
    assert "outside the document" in source.skipped[0].reason


VARIABLE = {"url": "https://{zone}.test/v2/", "variables": {"zone": {"default": "eu"}}}


@pytest.mark.parametrize(
    ("head", "base_url", "fetched_from", "url"),
    [
        ('openapi: 3.1.0\nservers: [{url: "/v1"}]', None, "http://a/d/o.yaml", "http://a/v1/x"),
        ("openapi: 3.1.0", None, "http://a/d/o.yaml", "http://a/x"),
        (f"openapi: 3.0.0\nservers: [{VARIABLE}]", None, None, "https://eu.test/v2/x"),
        (f"openapi: 3.0.0\nservers: [{VARIABLE}]", "http://b", None, "http://b/x"),
        ("swagger: 2.0\nhost: a\nbasePath: /v2\nschemes: [http]", None, None, "http://a/v2/x"),
        ("swagger: 2.0\nbasePath: /v2/", "http://b", None, "http://b/v2/x"),
        ("swagger: 2.0\nbasePath: /v2/", "http://b/v2", None, "http://b/v2/x"),
        ("swagger: 2.0\nbasePath: /v2/", "http://b/", None, "http://b/x"),
    ],
)
def test_server_url_resolution(head, base_url, fetched_from, url):
    text = head + "\npaths: {/x: {get: {}}}"
    source = read_description("s", SourceOptions(base_url=base_url), text, url=fetched_from)
    assert source.tools[0].endpoint.url == url


def test_a_document_with_no_host_requires_base_url():
    with pytest.raises(SourceError, match="set base_url"):
        build_revision(
            read_source(build_operations_document("a") | {"servers": []}), None, declared=False
        )


def test_patterns_filter_operations_and_override_write_detection():
    document = build_openapi_document(
        {
            "/search": {"post": {"operationId": "search", "tags": ["open"]}},
            "/ping": {"get": {"operationId": "ping", "tags": ["open"]}},
            "/old": {"get": {"tags": ["open"]}},
            "/admin": {"get": {}},
        }
    )
    tools = read_source(
        document, include=["open"], exclude=["* /old"], reads=["POST /search"], writes=["ping_*"]
    ).tools
    assert [(tool.operation, tool.writes) for tool in tools] == [("search", False), ("ping", True)]


@pytest.mark.parametrize("option", ["include", "exclude", "writes", "hide"])
def test_an_unmatched_pattern_is_rejected(option):
    document = build_openapi_document(
        {"/a": {"get": {"parameters": [build_parameter("as-user")]}}, "/b": {"get": {}}}
    )
    valid_pattern = "as_user" if option == "hide" else "/a"

    with pytest.raises(SourceError, match=f"{option}: /typo matches nothing"):
        build_revision(
            read_source(document, **{option: [valid_pattern, "/typo"]}), None, declared=False
        )


def test_credential_parameters_and_hidden_parameters_are_not_offered():
    parameters = [
        build_parameter("key"),
        build_parameter("X-Key", "header"),
        build_parameter("sudo"),
        build_parameter("q"),
    ]
    auth = {"query": {"key": "one"}, "headers": {"x-key": "two"}}
    tool = read_single_tool(
        build_openapi_document({"/": {"get": {"parameters": parameters}}}), auth=auth, hide=["sudo"]
    )
    assert list(tool.parameters["properties"]) == ["q"]


def test_a_value_too_deep_to_deserialize_is_rejected_before_storage():
    text = "openapi: 3.0.0\na: &a " + "[" * 198 + "]" * 198
    text += "\npaths: {/: {get: {parameters: [{name: q, in: query, schema: {default: *a}}]}}}"
    with pytest.raises(SourceError, match="nested too deep"):
        build_revision(read_source(text, base_url="http://a"), None, declared=False)


@pytest.mark.parametrize(
    ("file", "count"),
    {
        "alertmanager.yaml": 9,
        "circular.json": 3,
        "gitea.json": 416,
        "parameter_styles.yaml": 25,
        "petstore2.json": 20,
        "petstore3.yaml": 19,
        "slack.json": 174,
        "stripe.yaml": 402,
        "tictactoe.yaml": 3,
        "tmdb.json": 54,
        "uspto.yaml": 3,
    }.items(),
)
def test_real_documents_load_completely(file, count):
    source = read_source(get_public_data(f"openapi/{file}"), base_url="http://127.0.0.1:1")
    assert (len(source.tools), source.skipped) == (count, [])
    for tool in source.tools:
        jsonschema_rs.validator_for(tool.parameters)


PET = {"$ref": "#/components/schemas/Pet"}
UPLOAD = {"schema": PET, "encoding": {"photos": {"contentType": "image/png"}}}
WHOLE_QUERY = {"application/x-www-form-urlencoded": {"schema": PET}}
PETS = build_openapi_document(
    {
        "/pets": {
            "query": {
                "parameters": [
                    build_parameter("Accept", "header", examples={"a": {"value": "a/b"}}),
                    {"name": "q", "in": "querystring", "content": WHOLE_QUERY},
                ]
            },
            "additionalOperations": {
                "COPY": {"requestBody": {"content": {"multipart/form-data": UPLOAD}}}
            },
        }
    },
    components={
        "schemas": {
            "Pet": {
                "properties": {"photos": {"items": {"format": "binary"}}, "friend": PET},
                "discriminator": {"propertyName": "kind", "mapping": {"cat": "Cat"}},
            },
            "Cat": {"allOf": [PET, {"properties": {"id": {"readOnly": True}}, "required": ["id"]}]},
        }
    },
)


def iterate_locations(node):
    if isinstance(node, dict | list):
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from iterate_locations(node[key])


@pytest.mark.parametrize("original", [TREES, PETS], ids=["trees", "pets"])
@given(
    st.data(), st.sampled_from([None, 1, True, "x", [], [1], {}, {"$ref": "#"}, {"allOf": [NODE]}])
)
def test_a_corrupted_document_yields_valid_tools_or_a_source_error(original, data, invalid_value):
    document = copy.deepcopy(original)
    parent, key = data.draw(st.sampled_from(list(iterate_locations(document))))
    parent[key] = invalid_value
    with suppress(SourceError):
        revision = build_revision(read_source(document), None, declared=False)
        for tool in unpack_tools(revision.packed_tools, "r").values():
            jsonschema_rs.validator_for(tool.parameters)
