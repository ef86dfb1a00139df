import json

from hypothesis import given
from hypothesis import strategies as st

from app.core.truncation import is_truncated, truncate_json

TEXT = st.text(st.characters(codec="utf-8", exclude_characters="…"), max_size=200)
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | TEXT,
    lambda inner: st.lists(inner, max_size=8) | st.dictionaries(TEXT, inner, max_size=5),
    max_leaves=30,
)


def measure_length(value):
    return len(json.dumps(value, ensure_ascii=False, separators=(",", ":")))


@given(JSON_VALUES, st.integers(3, 600))
def test_any_value_fits_and_reports_whether_it_was_truncated(value, max_chars):
    truncated = truncate_json(value, max_chars)
    assert measure_length(truncated) <= max_chars
    assert is_truncated(truncated) == (truncated != value) == (measure_length(value) > max_chars)


def test_keys_after_a_long_array_are_kept():
    rows = [{"id": index, "about": "word " * 200} for index in range(5000)]
    truncated = truncate_json({"rows": rows, "total": 5000}, 1000)
    *kept, marker = truncated["rows"]
    assert truncated["total"] == 5000
    assert [row["id"] for row in kept] == list(range(len(kept)))
    assert marker == f"…[+{5000 - len(kept)} items]"
    assert is_truncated(kept[0]["about"])
    assert not is_truncated(kept[0]["id"])


def test_a_wide_object_keeps_its_first_keys():
    truncated = truncate_json({f"day{index}": index for index in range(1000)}, 200)
    assert truncated["day3"] == 3
    assert truncated["…"] == f"…[+{1000 - (len(truncated) - 1)} keys]"


def test_truncating_twice_keeps_the_omitted_count_exact():
    for value in ("x" * 9000, list(range(9000)), {str(index): index for index in range(9000)}):
        assert truncate_json(truncate_json(value, 2000), 200) == truncate_json(value, 200)


def test_fields_are_truncated_before_rows_are_dropped():
    user = {
        "id": 1,
        "login": "ann",
        **{f"link{index}": "https://example.com/ann" for index in range(30)},
    }
    issue = {"title": "Crash", "body": "word " * 400, "user": user, "labels": [], "state": "open"}
    rows = truncate_json([{"id": index, **issue} for index in range(50)], 16_000)

    assert [(row["id"], row["user"]["login"], row["state"]) for row in rows] == [
        (index, "ann", "open") for index in range(50)
    ]


def test_a_long_list_leaves_space_for_the_text_beside_it():
    value = {"summary": "word " * 100, "rows": [{"id": index} for index in range(5000)]}
    assert truncate_json(value, 2000)["summary"] == value["summary"]
