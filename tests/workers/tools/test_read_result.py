from hypothesis import given
from hypothesis import strategies as st

from app.core.events import ResultEvent
from app.core.truncation import truncate_json
from tests.app.core.test_truncation import JSON_VALUES, measure_length
from workers.model.coverage import is_covered
from workers.tools.read_result import PageRequest, read_page


def make_result(tool, value, **arguments):
    return ResultEvent(path="p", tool=tool, arguments=arguments, outcome="ok", value=value)


def make_page(value, **arguments):
    page = read_page(value, PageRequest(result="p", **arguments), 1000)
    return make_result("read_result", page, result="p", **arguments)


@given(st.lists(JSON_VALUES, min_size=1, max_size=10), st.integers(300, 2000))
def test_every_page_fits_and_advances(rows, max_chars):
    offset, row_count = 0, 0
    while offset is not None:
        page = read_page(rows, PageRequest(result="p", offset=offset), max_chars)
        assert page["content"]
        assert measure_length(page) <= max_chars
        offset, row_count = page["next_offset"], row_count + len(page["content"])
    assert row_count == len(rows)


def test_a_search_in_text_starts_near_the_match():
    page = make_page("a" * 9000 + "Needle" + "b" * 9000, contains="needle").value
    assert page["offset"] + page["content"].index("Needle") == 9000


def test_a_result_is_covered_once_each_truncated_field_has_been_read():
    value = {"a/b": "x" * 700, "rows": [{"text": "y" * 700}]}
    shown = make_result("list", truncate_json(value, 300))
    pages = [make_page(value, pointer="/a~1b"), make_page(value, pointer="rows")]

    assert [is_covered(shown, pages[:count]) for count in range(3)] == [False, False, True]


def test_the_total_counts_rows_that_were_not_stored():
    page = make_page(truncate_json(list(range(5000)), 200)).value
    assert (page["total"], page["next_offset"]) == (5000, len(page["content"]))
