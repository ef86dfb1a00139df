from itertools import permutations

import pytest

from tests.support.request_building import build_tool, object_schema, receive_request
from tests.support.sources import (
    build_json_body,
    build_openapi_document,
    build_parameter,
    read_single_tool,
    read_source,
)
from workers.tools.validation import InvalidArgumentsError

STRING = {"type": "string"}
FORM = "application/x-www-form-urlencoded"
VERSIONED = "application/vnd.shop+json; version=2"


@pytest.mark.parametrize(
    "names", [*permutations(["size", "size>", "size!"]), ("$top", "top"), ("a[b]", "a.b", "a_b")]
)
def test_colliding_names_each_set_their_own_parameter(names):
    tool = build_tool({"parameters": [build_parameter(name) for name in names]})
    for name in names:
        assert receive_request(tool, {name: "1"}).args.to_dict() == {name: "1"}
    for argument, parameter in tool.endpoint.parameters.items():
        description = tool.parameters["properties"][argument].get("description", "")
        assert argument == parameter.wire_name or f"`{parameter.wire_name}`" in description


def test_a_renamed_argument_keeps_its_schema_and_stays_required():
    parameters = [
        build_parameter("age<", schema={"type": "integer"}, required=True),
        build_parameter("age"),
    ]
    tool = build_tool({"parameters": parameters})
    assert tool.parameters["required"] == ["age_2"]
    assert tool.parameters["properties"]["age_2"]["type"] == "integer"


def test_a_name_with_an_operator_is_explained_without_a_collision():
    tool = build_tool({"parameters": [build_parameter("due<")]})
    assert tool.parameters["properties"]["due"]["description"] == "The query parameter `due<`."


@pytest.mark.parametrize(
    "fields",
    [
        {"schema": {"const": VERSIONED}},
        {"schema": {"type": "string", "enum": ["text/csv", VERSIONED]}},
        {"example": VERSIONED},
        {"examples": {"current": {"value": VERSIONED}}},
        {"schema": {"default": "a/b\r\nX-Other: 1", "example": VERSIONED}},
    ],
    ids=str,
)
def test_a_documented_accept_header_is_sent_and_not_offered(fields):
    accept = build_parameter("accept", "header", required=True, **fields)
    tool = build_tool({"parameters": [accept], "responses": {"200": build_json_body({})}})
    assert tool.parameters["properties"] == {}
    assert receive_request(tool, {}).headers["Accept"] == VERSIONED


@pytest.mark.parametrize(
    ("media_types", "expected"),
    [
        (["application/xml", "application/json"], "application/json"),
        (["text/html", VERSIONED], VERSIONED),
        (["text/csv", "text/plain"], "text/csv, text/plain"),
        ([], None),
    ],
)
def test_the_accept_header_lists_declared_media_types(media_types, expected):
    responses = {"200": {"content": dict.fromkeys(media_types)}, "404": build_json_body({})}
    swagger = {"swagger": "2.0", "host": "api.test", "produces": media_types}
    for tool in (
        build_tool({"responses": responses}),
        build_tool({"responses": {"200": {}}}, **swagger),
    ):
        assert receive_request(tool, {}).headers.get("Accept") == expected


def test_the_operators_accept_header_replaces_the_documented_one():
    document = build_openapi_document({"/x": {"get": {"responses": {"200": build_json_body({})}}}})
    assert (
        read_single_tool(document, auth={"headers": {"accept": "text/csv"}}).endpoint.accept is None
    )


def test_the_headers_of_an_empty_response_are_its_shape():
    tool = build_tool({"responses": {"201": {"headers": {"Location": {}}}}}, "post")
    assert (tool.endpoint.response_headers, tool.response) == (
        ("Location",),
        {"Location": "string"},
    )


def test_query_and_additional_operations_are_read_or_listed_as_skipped():
    search = {"requestBody": build_json_body(object_schema(text=STRING))}
    item = {"query": search, "additionalOperations": {"COPY": {}, "CONNECT": {}, "A B": {}}}
    source = read_source(build_openapi_document({"/x": item}) | {"openapi": "3.2.0"})
    assert [(tool.endpoint.method, tool.writes) for tool in source.tools] == [
        ("QUERY", False),
        ("COPY", True),
    ]
    assert [entry.operation for entry in source.skipped] == ["CONNECT /x", "A B /x"]
    assert receive_request(source.tools[0], {"text": "a"}).json == {"text": "a"}


@pytest.mark.parametrize(
    ("media_type", "schema", "arguments", "expected"),
    [
        (
            FORM,
            object_schema(a=STRING, b={"type": "object"}),
            {"a": "&", "b": {}},
            b"a=%26&b=%7B%7D",
        ),
        (FORM, {"type": "object"}, {"q": {"a": 1, "b": [2, 3]}}, b"a=1&b=2&b=3"),
        ("application/json", {"type": "object"}, {"q": {"a": 1}}, b"%7B%22a%22%3A1%7D"),
    ],
)
def test_a_querystring_parameter_is_the_whole_query(media_type, schema, arguments, expected):
    querystring = {"name": "q", "in": "querystring", "content": {media_type: {"schema": schema}}}
    assert (
        receive_request(build_tool({"parameters": [querystring]}), arguments).query_string
        == expected
    )


def test_the_cookie_style_escapes_nothing_and_cannot_add_a_cookie():
    tool = build_tool({"parameters": [build_parameter("token", "cookie", style="cookie")]})
    assert receive_request(tool, {"token": "a/b="}).headers["Cookie"] == "token=a/b="
    with pytest.raises(InvalidArgumentsError, match="without ';'"):
        receive_request(tool, {"token": "a; role=admin"})
