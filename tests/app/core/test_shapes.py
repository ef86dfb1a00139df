import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.core.shapes import MAP_KEY, infer_shape

DATA_KEYS = st.sampled_from(["2026-03-01", "48213", "ann@example.com", "a/b.txt"])
FIELD_NAMES = st.sampled_from(["id", "name", "createdAt", "line_1"])
VALUES = st.recursive(
    st.sampled_from([None, True, 48213, 48213.5, "confidential"]),
    lambda child: (
        st.lists(child, max_size=3)
        | st.dictionaries(FIELD_NAMES, child, max_size=3)
        | st.dictionaries(DATA_KEYS, child, max_size=3)
    ),
    max_leaves=12,
)


@given(VALUES)
def test_a_shape_contains_no_value_and_no_key_that_is_data(value):
    text = json.dumps(infer_shape(value))

    assert not [part for part in ("confidential", "48213", "2026", "@", "/") if part in text]


@given(st.lists(VALUES, min_size=1, max_size=3))
def test_repeated_rows_do_not_change_a_shape(rows):
    assert infer_shape(rows * 3) == infer_shape(rows)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (
            [{"a": None}, {"a": 1, "b": []}, {"a": 1.5, "b": ["x"]}],
            [{"a": "number", "b": ["string"]}],
        ),
        ({"SEK": 11.5, "JPY": 160}, {MAP_KEY: "number"}),
        ({"ann": {"age": 1}, "bob": {"age": 2}}, {MAP_KEY: {"age": "integer"}}),
        ({"width": 1, "height": 2}, {"width": "integer", "height": "integer"}),
        ([{"tags": [None]}, {"tags": [{"id": 1}]}], [{"tags": [{"id": "integer"}]}]),
        ([{"owner": {}}, {"owner": {"id": 1}}], [{"owner": {"id": "integer"}}]),
    ],
)
def test_rows_are_merged_and_maps_are_told_from_records(value, expected):
    assert infer_shape(value) == expected


def test_a_shape_is_bounded_in_depth():
    value = []
    for _ in range(5000):
        value = [value]

    assert len(json.dumps(infer_shape(value))) < 100
