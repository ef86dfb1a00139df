import mcp
import pytest

from app.catalog.readers.mcp import convert_mcp_tool
from tests.support.request_building import object_schema, validate_arguments
from workers.tools.validation import InvalidArgumentsError

STRING = {"type": "string"}
INTEGER = {"type": "integer"}
BY_ID = object_schema("id", id=INTEGER)
BY_NAME = object_schema("first", "last", first=STRING, last=STRING)


def build_tool(schema):
    return convert_mcp_tool(
        mcp.Tool(name="find", input_schema={"type": "object"} | schema), None, "s"
    )


@pytest.mark.parametrize(
    "schema",
    [
        {"oneOf": [BY_ID, BY_NAME]},
        {"anyOf": [{"$ref": "#/$defs/a"}, BY_NAME], "$defs": {"a": BY_ID}},
        {"allOf": [{"oneOf": [BY_ID, BY_NAME]}, {"anyOf": [object_schema(page=INTEGER)]}]},
        {
            "properties": BY_ID["properties"] | BY_NAME["properties"],
            "oneOf": [{"required": ["id"]}, {"required": ["first", "last"]}],
        },
    ],
)
def test_branches_are_flattened_and_one_must_be_complete(schema):
    tool = build_tool(schema)
    assert tool.parameters.keys() == {"type", "properties", "required"}
    assert validate_arguments(tool, {"id": "7"}) == {"id": 7}
    assert validate_arguments(tool, {"first": "A", "last": "B"}) == {"first": "A", "last": "B"}
    with pytest.raises(
        InvalidArgumentsError, match=r'"id" is a required property, or "last" is a required'
    ):
        validate_arguments(tool, {"first": "A"})
    with pytest.raises(InvalidArgumentsError, match="unknown argument"):
        validate_arguments(tool, {"id": 7, "other": 1})


def test_a_field_of_several_branches_takes_the_values_of_each():
    branches = [
        object_schema("action", "value", action={"const": "rename"}, value=STRING),
        object_schema("action", action={"const": "resize"}, value=INTEGER),
    ]
    tool = build_tool({"oneOf": branches})
    assert tool.parameters["required"] == ["action"]
    for arguments in ({"action": "rename", "value": "5"}, {"action": "resize", "value": 5}):
        assert validate_arguments(tool, arguments) == arguments
    with pytest.raises(InvalidArgumentsError):
        validate_arguments(tool, {"action": "resize", "value": "large"})


@pytest.mark.parametrize(
    "schema",
    [
        {},
        {"additionalProperties": True},
        {"properties": {"a": STRING}, "additionalProperties": INTEGER},
        {"properties": {}, "patternProperties": {"^x_": INTEGER}, "additionalProperties": False},
        {"properties": {}, "required": ["x_1"]},
        {"properties": {}, "if": {"required": ["a"]}, "else": object_schema(x_1=INTEGER)},
        {"allOf": [object_schema(x_1=INTEGER), {"$ref": "#"}]},
    ],
    ids=str,
)
def test_an_argument_outside_the_top_level_properties_is_accepted(schema):
    assert validate_arguments(build_tool(schema), {"x_1": 1}) == {"x_1": 1}


def test_additional_arguments_are_checked_against_their_schema():
    with pytest.raises(InvalidArgumentsError, match="not of type"):
        validate_arguments(build_tool({"additionalProperties": INTEGER}), {"count": "many"})
