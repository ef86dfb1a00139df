from collections import Counter

import pytest

from app.core.pagination import Pagination
from tests.support.data import get_public_data
from tests.support.paged_api import INTEGER, STRING, build_list_document, build_rows
from tests.support.sources import read_single_tool, read_source
from workers.tools.pagination.page_info import build_page_info
from workers.tools.pagination.stubs import get_result_shape, list_paging_parameters

ROW = {"id": "integer"}


def build_tool(parameters, response=None, required=()):
    return read_single_tool(build_list_document(parameters, response, required))


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({"page": INTEGER, "limit": INTEGER, "before": STRING}, ["page", "limit"]),
        ({"from": INTEGER, "size": INTEGER}, ["from", "size"]),
        ({"p": INTEGER | {"description": "Page number"}}, ["p"]),
        ({"after": STRING, "before": STRING, "first": INTEGER}, ["after", "first", "before"]),
        ({"page": {"properties": {"number": INTEGER, "size": INTEGER}}}, ["page"]),
        ({"page": INTEGER, "size": INTEGER | {"description": "Shoe size"}}, ["page"]),
        ({"limit": INTEGER}, []),
        ({"from": INTEGER, "to": INTEGER, "limit": INTEGER}, []),
        ({"after": STRING | {"format": "date-time"}, "limit": INTEGER}, []),
        ({"offset": INTEGER | {"description": "Hours from UTC"}}, []),
    ],
)
def test_only_paging_parameters_are_hidden(parameters, expected):
    assert list_paging_parameters(build_tool(parameters)) == expected


def test_a_page_of_a_document_is_not_a_page_of_a_list():
    assert not list_paging_parameters(build_tool({"page": STRING}, required=["page"]))
    assert not list_paging_parameters(build_tool({"page": INTEGER}, {"text": "", "width": 1}))


@pytest.mark.parametrize(
    "changes", [{"writes": True}, {"pagination": Pagination(scheme="none")}], ids=str
)
def test_a_write_or_an_excluded_tool_is_not_paged(changes):
    tool = build_tool({"page": INTEGER}, {"items": [{"id": 1}]}).model_copy(update=changes)
    assert (list_paging_parameters(tool), get_result_shape(tool)) == ([], {"items": [ROW]})


@pytest.mark.parametrize(
    ("parameters", "response", "expected"),
    [
        ({"page": INTEGER}, {"errors": [""], "users": [{"id": 1}], "tags": [""]}, [ROW]),
        ({"page": INTEGER}, {"hits": {"hits": [{"id": 1}]}}, [ROW]),
        ({"page": INTEGER}, None, None),
        ({}, {"results": [{"id": 1}], "next": ""}, [ROW]),
        ({}, {"results": [{"id": 1}]}, {"results": [ROW]}),
    ],
)
def test_a_paged_envelope_has_the_shape_of_its_rows(parameters, response, expected):
    assert get_result_shape(build_tool(parameters, response)) == expected


@pytest.mark.parametrize(
    ("arguments", "row_count", "total", "has_more"),
    [
        ({}, 30, "62", True),
        ({}, 7, "7", False),
        ({"page": 2, "limit": 50}, 12, "62", False),
        ({"page": 2, "limit": 30}, 30, "62", True),
        ({"page": 2}, 30, "62", None),
        ({}, 30, None, None),
    ],
)
def test_page_info_says_whether_more_exists(arguments, row_count, total, has_more):
    tool = build_tool({"page": INTEGER, "limit": INTEGER})
    headers = {"x-total-count": total} if total else {}
    info = build_page_info(tool, arguments, build_rows(row_count), headers)
    assert (info.row_count, info.total, info.has_more) == (
        row_count,
        total and int(total),
        has_more,
    )


def test_a_list_that_is_not_paged_has_no_page_info():
    assert build_page_info(build_tool({}), {}, {"items": build_rows(3)}, {}) is None


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("gitea.json", {"page": 91}),
        ("stripe.yaml", {"starting_after": 91}),
        ("tmdb.json", {"page": 22}),
        ("slack.json", {"cursor": 25, "page": 7}),
        ("petstore3.yaml", {}),
        ("alertmanager.yaml", {}),
    ],
)
def test_the_paged_operations_of_public_documents_are_detected(name, expected):
    tools = read_source(get_public_data(f"openapi/{name}"), base_url="http://127.0.0.1").tools
    paged = [tool for tool in tools if list_paging_parameters(tool)]
    assert Counter(list_paging_parameters(tool)[0] for tool in paged) == expected
    assert all(isinstance(get_result_shape(tool), list) for tool in paged if tool.response)
