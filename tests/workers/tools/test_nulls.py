import pytest

from tests.support.request_building import (
    build_body_tool,
    build_reference,
    build_tool,
    object_schema,
    receive_json,
    receive_request,
)
from tests.support.sources import build_parameter
from workers.tools.validation import InvalidArgumentsError

STRING = {"type": "string"}
SCHEMAS = {"Person": object_schema(name=STRING), "Color": {"type": "string", "enum": ["red"]}}


@pytest.mark.parametrize(
    "schema",
    [
        {},
        {"enum": ["a", None]},
        {"type": "string", "x-nullable": True},
        {"type": "string", "nullable": True, "enum": ["a"]},
        {"nullable": True, "allOf": [build_reference("Color")]},
        {"nullable": True, "oneOf": [STRING, build_reference("Person")]},
        {"anyOf": [{}, {"type": "null"}]},
        {"type": ["integer", "null"]},
    ],
    ids=str,
)
@pytest.mark.parametrize("method", ["patch", "post"])
def test_a_null_that_the_schema_allows_is_sent_at_any_depth(schema, method):
    rows = {"type": "array", "items": object_schema(value=schema)}
    tool = build_body_tool(object_schema(value=schema, rows=rows), method=method, schemas=SCHEMAS)
    arguments = {"value": None, "rows": [{"value": None}]}
    assert receive_json(tool, arguments) == arguments


def test_a_merge_patch_can_remove_any_optional_field():
    labels = {"type": "object", "additionalProperties": STRING}
    schema = object_schema(
        color=build_reference("Color"), owner=build_reference("Person"), labels=labels
    )
    tool = build_body_tool(schema, "application/merge-patch+json", "patch", SCHEMAS)
    arguments = {"color": None, "owner": {"name": None}, "labels": {"old": None}}
    assert receive_json(tool, arguments) == arguments


@pytest.mark.parametrize("arguments", [{"title": None}, {"owner": {"name": None}}, {"titel": None}])
def test_a_forbidden_null_is_refused_in_a_patch_and_omitted_from_a_post(arguments):
    schema = object_schema(title=STRING, owner=build_reference("Person"))
    with pytest.raises(InvalidArgumentsError, match=r"does not accept null|unknown argument"):
        receive_json(build_body_tool(schema, method="patch", schemas=SCHEMAS), arguments)
    assert receive_json(build_body_tool(schema, schemas=SCHEMAS), arguments) in ({}, {"owner": {}})


def test_a_null_in_a_patch_form_is_refused():
    schema = object_schema(note={"type": "string", "nullable": True})
    tool = build_body_tool(schema, "application/x-www-form-urlencoded", "patch")
    with pytest.raises(InvalidArgumentsError, match="note cannot be null"):
        receive_request(tool, {"note": None})


def test_a_whole_body_can_be_null():
    assert receive_request(build_body_tool({}, method="put"), {"body": None}).data == b"null"


@pytest.mark.parametrize("schema", [STRING, {}])
def test_a_null_query_parameter_of_a_patch_is_omitted(schema):
    tool = build_tool({"parameters": [build_parameter("q", schema=schema)]}, "patch")
    assert receive_request(tool, {"q": None}).query_string == b""
