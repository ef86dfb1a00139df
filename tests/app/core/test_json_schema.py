import jsonschema_rs
from hypothesis import given
from hypothesis import strategies as st

from app.core.json_schema import TYPES, accepts_null, allow_null, list_alternatives

VALUES = ["a", 1, 1.5, True, None, [], {}]
LEAVES = st.fixed_dictionaries(
    {},
    optional={
        "type": st.sampled_from(TYPES) | st.lists(st.sampled_from(TYPES), min_size=1, unique=True),
        "enum": st.lists(st.sampled_from(VALUES), min_size=1, max_size=3),
    },
)
SCHEMAS = st.recursive(
    LEAVES,
    lambda inner: st.fixed_dictionaries({"anyOf": st.lists(inner, min_size=1, max_size=3)}),
    max_leaves=6,
)


def list_accepted(schema):
    return list(map(jsonschema_rs.validator_for(schema).is_valid, VALUES))


@given(SCHEMAS)
def test_the_alternatives_accept_exactly_what_the_schema_accepts(schema):
    alternatives = list_alternatives(schema)
    assert list_accepted({"anyOf": alternatives}) == list_accepted(schema)
    assert all(
        "anyOf" not in option and option.get("type", "null") in TYPES for option in alternatives
    )


@given(SCHEMAS)
def test_null_handling_agrees_with_a_validator(schema):
    assert accepts_null(schema) == jsonschema_rs.is_valid(schema, None)
    expected = [value is None or jsonschema_rs.is_valid(schema, value) for value in VALUES]
    assert list_accepted(allow_null(schema)) == expected


def test_a_branch_inherits_the_keywords_beside_it():
    schema = {
        "description": "outer",
        "properties": {"a": {}},
        "required": ["a"],
        "oneOf": [{"description": "inner", "properties": {"b": {}}, "required": ["b"]}],
    }
    assert list_alternatives(schema) == [
        {
            "type": "object",
            "description": "outer",
            "properties": {"a": {}, "b": {}},
            "required": ["a", "b"],
        }
    ]
