import email
import json
from contextlib import suppress
from urllib.parse import unquote

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.support.data import get_public_data
from tests.support.sources import (
    build_json_body,
    build_openapi_document,
    build_parameter,
    read_single_tool,
    read_source,
)
from workers.tools.transports.http.request import build_request
from workers.tools.validation import InvalidArgumentsError

COLORS = {"primitive": "blue", "array": ["blue", "black"], "object": {"R": 100, "G": 200}}


@pytest.fixture(scope="module")
def build_styled_request():
    tools = read_source(get_public_data("openapi/parameter_styles.yaml")).tools
    endpoints = {tool.operation: tool.endpoint for tool in tools}

    def build_for_operation(operation):
        endpoint = endpoints[operation]
        return build_request(endpoint, {name: COLORS[name] for name in endpoint.parameters})

    return build_for_operation


@pytest.mark.parametrize(
    ("operation", "expected_suffix"),
    {
        "paths_standard": "/blue/blue,black/R,100,G,200",
        "paths_simple_exploded": "/blue/blue,black/R=100,G=200",
        "paths_matrix_nonExploded": "/;primitive=blue/;array=blue,black/;object=R,100,G,200",
        "paths_matrix_exploded": "/;primitive=blue/;array=blue;array=black/;R=100;G=200",
        "paths_label_nonExploded": "/.blue/.blue,black/.R,100,G,200",
        "paths_label_exploded": "/.blue/.blue.black/.R=100.G=200",
        "query_standard": "?primitive=blue&array=blue&array=black&R=100&G=200",
        "query_form_nonExploded": "?primitive=blue&array=blue,black&object=R,100,G,200",
        "query_spaceDelimited_nonExploded": "?array=blue%20black&object=R%20100%20G%20200",
        "query_pipeDelimited_nonExploded": "?array=blue%7Cblack&object=R%7C100%7CG%7C200",
        "query_deepObject_nonExploded": "?object%5BR%5D=100&object%5BG%5D=200",
    }.items(),
)
def test_urls_follow_the_openapi_styles(build_styled_request, operation, expected_suffix):
    assert str(build_styled_request(operation).url).endswith(expected_suffix)


def test_headers_and_cookies_follow_the_openapi_styles(build_styled_request):
    simple = {"primitive": "blue", "array": "blue,black", "object": "R,100,G,200"}
    assert build_styled_request("headers_standard").headers == simple
    assert build_styled_request("headers_simple_exploded").headers == simple | {
        "object": "R=100,G=200"
    }
    cookies = build_styled_request("cookies_form_nonExploded")
    assert cookies.headers == {"Cookie": "primitive=blue; array=blue,black; object=R,100,G,200"}
    assert cookies.url.path_qs == "/cookies"


def list_parts(request):
    head = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
    return [
        f"{part.get_param('name', header='content-disposition')}={part.get_payload()}"
        for part in email.message_from_bytes(head + request.body).get_payload()
    ]


def test_multipart_bodies_follow_the_openapi_styles(build_styled_request):
    assert list_parts(build_styled_request("formData_standard"))[-2:] == [
        "array=black",
        'object={"R":100,"G":200}',
    ]
    assert list_parts(build_styled_request("formData_form_nonExploded"))[-2:] == [
        "array=blue,black",
        "object=R,100,G,200",
    ]
    assert list_parts(build_styled_request("form_data_deepObject_exploded"))[-2:] == [
        "object[R]=100",
        "object[G]=200",
    ]


def build_endpoint(operation, path="/x", **document_fields):
    return read_single_tool(
        build_openapi_document({path: {"post": operation}}) | document_fields
    ).endpoint


def test_json_bodies_are_built_from_fields_or_a_whole_value():
    fields = build_endpoint({"requestBody": build_json_body({"properties": {"due-date": {}}})})
    assert json.loads(build_request(fields, {"due_date": None}).body) == {"due-date": None}
    assert build_request(fields, {}).body == b"{}"
    whole_body = build_endpoint({"requestBody": build_json_body({"type": "array"})})
    assert build_request(whole_body, {"body": [1]}).body == b"[1]"


def test_swagger_forms_and_collection_formats():
    parameters = [
        {"name": "tags", "in": "query", "type": "array"},
        {"name": "ids", "in": "query", "type": "array", "collectionFormat": "multi"},
        {"name": "text", "in": "formData", "type": "string"},
        {"name": "loud", "in": "formData", "type": "boolean"},
    ]
    endpoint = build_endpoint({"parameters": parameters}, swagger="2.0", host="a.test")
    arguments = {"tags": ["a", "b"], "ids": [1, 2.0], "text": "a&b", "loud": True}
    request = build_request(endpoint, arguments)
    assert str(request.url) == "https://a.test/x?tags=a,b&ids=1&ids=2"
    assert request.body == b"text=a%26b&loud=true"
    assert request.headers == {"Content-Type": "application/x-www-form-urlencoded"}


INJECTION_ENDPOINT = build_endpoint(
    {
        "parameters": [
            build_parameter("q"),
            build_parameter("note", "header"),
            build_parameter("c", "cookie"),
        ]
    },
    "/items/{id}/view",
)


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        *({"id": value} for value in ("", ".", "..", "/", "a/../b", "..\\b", "..;", [], None)),
        *(
            {"id": value}
            for value in ("%2e%2e%2fb", "%252E%252E", "..?a", "..#", ".\t./b", ".. /b")
        ),
        {"id": "\ud800"},
        {"id": "1", "note": "a\r\nX-Admin: 1"},
        {"id": "1", "Host": "evil.test"},
    ],
)
def test_path_traversal_and_header_injection_are_rejected(arguments):
    with pytest.raises(InvalidArgumentsError):
        build_request(INJECTION_ENDPOINT, arguments)


@given(st.text("./\\%2eF?#@:;&= \r\né{}"))
@example("a/b?c#d")
def test_any_argument_stays_in_its_declared_location(text):
    with suppress(InvalidArgumentsError):
        request = build_request(INJECTION_ENDPOINT, dict.fromkeys(("id", "q", "note", "c"), text))
        *before, item_id, after = request.url.raw_parts
        assert (request.url.host, before, after) == ("api.test", ["/", "v1", "items"], "view")
        assert unquote(item_id) == text
        assert list(request.url.query.items()) == [("q", text)]
        assert request.headers.keys() == {"note", "Cookie"}
        assert ";" not in request.headers["Cookie"]
