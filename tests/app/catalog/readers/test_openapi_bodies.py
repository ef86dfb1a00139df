import pytest

from tests.support.request_building import (
    build_body_tool,
    build_reference,
    build_tool,
    object_schema,
    receive_json,
    receive_request,
)
from tests.support.sources import build_json_body, build_parameter
from workers.model.schemas import simplify_parameters
from workers.tools.validation import InvalidArgumentsError

STRING = {"type": "string"}
INTEGER = {"type": "integer"}
READ_ONLY = {"type": "string", "readOnly": True}


def extend_schema(parent, *required, **properties):
    return {"allOf": [build_reference(parent), object_schema(*required, **properties)]}


def build_pets(**discriminator):
    parent = object_schema("kind", kind=STRING, name=STRING)
    return {
        "Pet": parent | {"discriminator": {"propertyName": "kind", **discriminator}},
        "Cat": extend_schema("Pet", "lives", lives=INTEGER, size=STRING),
        "Dog": extend_schema("Pet", tricks=INTEGER, size=INTEGER),
        "Puppy": extend_schema("Dog", weeks=INTEGER),
    }


@pytest.mark.parametrize(
    ("discriminator", "cat"),
    [
        ({}, "Cat"),
        ({"mapping": {"feline": "Cat"}}, "feline"),
        ({"mapping": {"feline": "#/components/schemas/Cat"}}, "feline"),
    ],
)
def test_the_fields_of_every_subtype_are_offered_and_checked(discriminator, cat):
    tool = build_body_tool(build_reference("Pet"), schemas=build_pets(**discriminator))
    properties = tool.parameters["properties"]
    assert list(properties) == ["kind", "name", "lives", "size", "tricks", "weeks"]
    assert properties["lives"]["description"] == f"Only if kind is {cat}."
    for body in ({"kind": cat, "lives": 9, "size": "S"}, {"kind": "Puppy", "size": 2, "weeks": 8}):
        assert receive_json(tool, body) == body
    with pytest.raises(InvalidArgumentsError, match='"lives" is a required property'):
        receive_json(tool, {"kind": cat})


def test_a_subtype_offers_its_descendants_and_not_its_siblings():
    tool = build_body_tool(build_reference("Dog"), schemas=build_pets())
    assert list(tool.parameters["properties"]) == ["kind", "name", "tricks", "size", "weeks"]


def test_subtypes_are_offered_inside_an_array():
    pets = {"type": "array", "items": {"allOf": [build_reference("Pet")], "description": "A pet"}}
    tool = build_body_tool(object_schema(pets=pets), schemas=build_pets())
    assert {"lives", "weeks"} <= tool.parameters["properties"]["pets"]["items"]["properties"].keys()


def test_subtypes_are_offered_in_swagger():
    definitions = {
        "Pet": object_schema(kind=STRING) | {"discriminator": "kind"},
        "Cat": {"allOf": [{"$ref": "#/definitions/Pet"}], "properties": {"lives": INTEGER}},
    }
    body = {"name": "pet", "in": "body", "schema": {"$ref": "#/definitions/Pet"}}
    document = {"swagger": "2.0", "host": "api.test", "definitions": definitions}
    tool = build_tool({"parameters": [body]}, "post", **document)
    assert receive_json(tool, {"kind": "Cat", "lives": 9}) == {"kind": "Cat", "lives": 9}


def test_each_branch_of_a_parent_names_its_discriminator_value():
    schemas = build_pets(mapping={"feline": "Cat", "canine": "Dog"})
    schemas["Pet"]["oneOf"] = [build_reference("Cat"), build_reference("Dog")]
    tool = build_body_tool(build_reference("Pet"), schemas=schemas)
    cat, dog = tool.parameters["properties"]["body"]["anyOf"]
    assert [branch["properties"]["kind"]["enum"] for branch in (cat, dog)] == [
        ["feline"],
        ["canine"],
    ]
    assert "anyOf" not in cat
    body = {"kind": "feline", "lives": 9}
    assert receive_json(tool, {"body": body}) == body


RESOURCES = {
    "Resource": object_schema("created", id=READ_ONLY, code=READ_ONLY, created=READ_ONLY),
    "CodeLink": extend_schema("Resource", "code"),
    "Id": READ_ONLY,
}


@pytest.mark.parametrize(("name", "expected"), [("Resource", ["id"]), ("CodeLink", ["id", "code"])])
def test_the_read_only_key_of_a_referenced_object_is_offered(name, expected):
    links = {"type": "array", "items": build_reference(name)}
    tool = build_body_tool(
        object_schema(link=build_reference(name), links=links), schemas=RESOURCES
    )
    properties = tool.parameters["properties"]
    assert list(properties["link"]["properties"]) == expected
    assert list(properties["links"]["items"]["properties"]) == expected
    assert "required" not in properties["link"]


def test_a_body_offers_a_foreign_key_and_not_its_own():
    schema = object_schema(
        "id", id=build_reference("Id"), ownerId=build_reference("Id"), creator_id=READ_ONLY
    )
    tool = build_body_tool(schema, schemas=RESOURCES)
    assert list(tool.parameters["properties"]) == ["ownerId"]


def test_an_optional_body_is_absent_or_complete():
    body = build_json_body(object_schema("reason", note=STRING, reason=STRING))
    tool = build_tool({"parameters": [build_parameter("q")], "requestBody": body}, "post")
    request = receive_request(tool, {"q": "a"})
    assert (request.data, request.content_type) == (b"", None)
    assert receive_json(tool, {"reason": "late"}) == {"reason": "late"}
    with pytest.raises(InvalidArgumentsError, match='"reason" is a required property'):
        receive_request(tool, {"note": "a"})


def test_a_small_model_is_offered_the_required_fields_of_an_optional_body():
    schema = object_schema("title", **dict.fromkeys([*"abcdefgh", "title"], STRING))
    offered = simplify_parameters(build_tool({"requestBody": build_json_body(schema)}, "post"))
    assert (list(offered["properties"]), offered["required"]) == (["title", *"abcdef"], [])


def test_a_required_body_with_no_fields_is_an_empty_object():
    assert (
        receive_json(build_body_tool({"type": "object", "additionalProperties": False}), {}) == {}
    )
