import random

import pytest
from aiohttp import web

from app.core.pagination import Pagination
from tests.support.paged_api import (
    INTEGER,
    STRING,
    STYLES,
    PagedApi,
    build_list_document,
    build_rows,
)
from tests.support.sources import build_json_body, build_openapi_document

A, B, C = build_rows(3)


async def test_any_style_size_and_cap_yields_every_row_exactly_once(servers, read_all):
    rng = random.Random(1)
    api = await PagedApi("link", []).start(servers)
    for _ in range(600):
        api.style, api.first_page = rng.choice(list(STYLES)), rng.choice([0, 1, 1])
        api.size_cap = rng.choice([rng.randint(1, 12), 20, 25, 50, 100, 500])
        api.default_size = rng.choice([3, 10, 30])
        page_size = min(api.size_cap, api.default_size)
        count = rng.choice([0, 1, page_size * rng.randint(1, 4), rng.randint(0, 12 * page_size)])
        api.rows, api.queries = build_rows(count), []
        if "last_id" not in api.style and rng.random() < 0.3:  # No id can then hide an overlap.
            api.rows = [row["name"] for row in api.rows]
        max_items = rng.choice([None, None, rng.randint(1, count + 2)])
        full = await read_all(api.url, api.document, max_items=max_items)
        # An envelope that shows no sign of paging is returned as it is.
        rows = full.value["_embedded"]["things"] if isinstance(full.value, dict) else full.value
        assert rows == api.rows[:max_items], (api, max_items)
        assert full.truncated == (len(rows) < count), (api, max_items)


@pytest.mark.parametrize(
    ("style", "request_count"),
    [("link", 3), ("cursor", 3), ("last_id", 3), ("total_header", 3), ("offset", 3)],
)
async def test_pages_are_requested_at_the_largest_size(servers, read_all, style, request_count):
    api = await PagedApi(style, build_rows(250)).start(servers)
    assert (await read_all(api.url, api.document)).value == api.rows
    assert len(api.queries) == request_count


@pytest.mark.parametrize(
    ("schema", "expected"),
    [
        ({"maximum": 250}, 250),
        ({"maximum": 2**31 - 1}, 1000),
        ({"enum": [10, 40, 20]}, 40),
        ({"description": "Between 1 and 500, and 10 by default."}, 500),
        ({"description": "Default 20, max: 200"}, 200),
        ({"default": 300}, 300),
    ],
)
async def test_the_largest_size_comes_from_the_schema(read_replies, schema, expected):
    _, queries = await read_replies({"cursor": STRING, "limit": INTEGER | schema}, [A])
    assert queries == [{"limit": str(expected)}]


@pytest.mark.parametrize(("error", "size"), [("limit must be at most 40", "40"), ("no", None)])
async def test_a_rejected_size_is_reduced(servers, read_all, error, size):
    api = await PagedApi("offset", build_rows(45)).start(servers)
    api.intercept = lambda q: (
        web.json_response(error, status=422) if q.get("limit") == "100" else None
    )
    assert (await read_all(api.url, api.document)).value == api.rows
    assert api.queries[1].get("limit") == size


@pytest.mark.parametrize("style", ["total_header", "offset", "page_count"])
async def test_pages_of_known_count_are_fetched_concurrently(servers, read_all, style):
    api = await PagedApi(style, build_rows(200), size_cap=10, delay_s=0.05).start(servers)
    assert (await read_all(api.url, api.document)).value == api.rows
    assert (api.max_active_count, len(api.queries)) == (8, 20)


async def test_a_server_that_caps_rows_but_skips_by_the_requested_size(servers, read_all):
    rows = build_rows(70)

    def build_page(query):
        size = int(query["limit"])
        return web.json_response(rows[(int(query.get("page", 1)) - 1) * size :][: min(size, 30)])

    api = await PagedApi("bare_page", rows, intercept=build_page).start(servers)
    assert (await read_all(api.url, api.document)).value == rows


@pytest.mark.parametrize("style", ["bare_page", "total_header", "page_count"])
@pytest.mark.parametrize("first_page", [0, 1])
@pytest.mark.parametrize("count", [4, 35])
async def test_a_required_page_number_may_start_at_0_or_1(
    servers, read_all, style, first_page, count
):
    api = await PagedApi(style, build_rows(count), 10, first_page=first_page).start(servers)
    document = build_list_document(STYLES[style], required=["page"])
    assert (await read_all(api.url, document)).value == api.rows


async def test_a_post_search_is_paged_in_a_nested_body_field(servers, read_all):
    rows = build_rows(7)

    async def search(request):
        body = await request.json()
        assert body["query"] == "x"
        start = int(body["paging"].get("cursor", 0))
        page_info = {"endCursor": str(start + 3), "hasNextPage": start + 3 < len(rows)}
        return web.json_response({"nodes": rows[start : start + 3], "pageInfo": page_info})

    paging = {"properties": {"cursor": STRING, "limit": INTEGER}}
    body = build_json_body({"properties": {"query": STRING, "paging": paging}})
    document = build_openapi_document(
        {"/search": {"post": {"operationId": "searchItems", "requestBody": body}}}
    )
    url = await servers.start([web.post("/search", search)])
    assert (await read_all(url, document, {"query": "x"})).value == rows


@pytest.mark.parametrize(
    ("parameters", "first", "expected"),
    [
        ({"after": STRING, "limit": INTEGER}, {"paging": {"next": {"after": "k"}}}, "after=k"),
        ({"after": STRING, "limit": INTEGER}, {"has_more": True, "last_id": 1}, "after=1"),
        ({"page": STRING}, {"has_more": True, "next_page": "k"}, "page=k"),
        ({"start_cursor": STRING}, {"next_cursor": "/k", "has_more": True}, "start_cursor=/k"),
        ({"cursor": STRING}, {"cursor": {"next": "k"}}, "cursor=k"),
        ({"cursor": STRING}, {"prev_cursor": "j", "resume_cursor": "k"}, "cursor=k"),
        ({"offsetToken": STRING}, {"nextOffsetToken": "k"}, "offsetToken=k"),
        ({"offset": INTEGER}, {"sync_cursor": "k"}, "offset=1"),
        ({"token": STRING}, {"next_token": "k"}, "token=k"),
        ({"cursor": STRING}, {"cursor": "k"}, "cursor=k"),
        ({"page[number]": INTEGER}, {"links": {"next": "?page[number]=2"}}, "page[number]=2"),
        ({"$skip": INTEGER}, {"@odata.count": 2}, "$skip=1"),
        ({}, {"@odata.nextLink": "/other?$skiptoken=k"}, "$skiptoken=k"),
        ({}, {"links": [{"rel": "next", "href": "items?at=1"}]}, "at=1"),
        ({"startAt": INTEGER, "maxResults": INTEGER}, {"total": 2}, "startAt=1"),
        ({"cursor": STRING}, {"next": "http://127.0.0.1:1/items?cursor=k"}, "cursor=k"),
    ],
)
async def test_the_next_position_is_found_in_common_envelopes(
    read_replies, parameters, first, expected
):
    full, queries = await read_replies(
        parameters, {"data": [A]} | first, {"data": [B], "has_more": False}
    )
    assert full.value == [A, B]
    assert tuple(expected.split("=")) in queries[1].items()


async def test_a_cursor_is_followed_past_an_empty_page(read_replies):
    pages = [{"items": rows, "next_cursor": k} for rows, k in [([], "a"), ([], "b"), ([A], None)]]
    assert (await read_replies({"cursor": STRING}, *pages))[0].value == [A]


async def test_a_declaration_names_what_detection_cannot_find(read_replies):
    pagination = Pagination(
        scheme="cursor",
        parameter="weiter",
        size_parameter="anzahl",
        max_size=2,
        rows="antwort.zeilen",
        id="name",
        next="header:Folge",
    )
    first = {"data": [0], "antwort": {"zeilen": [{"name": "a"}, {"name": "b"}]}}
    second = {"data": [0], "antwort": {"zeilen": [{"name": "b"}, {"name": "c"}]}}
    full, queries = await read_replies(
        {"weiter": STRING, "anzahl": INTEGER},
        (first, {"Folge": "k"}),
        second,
        pagination=pagination,
    )
    assert [row["name"] for row in full.value] == ["a", "b", "c"]
    assert queries == [{"anzahl": "2"}, {"anzahl": "2", "weiter": "k"}]


@pytest.mark.parametrize(
    "value",
    [
        [A, B],
        {"items": [A, B], "total": 2},
        {"id": 7, "tags": ["a"], "next": "/posts/8", "total": 90},
        {"items": [{"price": 30, "quantity": 2}], "total": 60},
        {"customer": "Ada", "lines": [A], "total": 1200},
        {"current": "a", "next": "b", "queue": ["c"]},
        {"id": "in_1", "lines": {"data": [A], "has_more": True}},
        "text",
    ],
)
async def test_a_result_that_is_not_paged_costs_one_request(read_replies, value):
    full, queries = await read_replies({"limit": INTEGER}, value)
    assert (full.value, full.truncated, queries) == (value, False, [{}])


async def test_a_size_argument_is_max_items(servers, read_all):
    api = await PagedApi("cursor", build_rows(30), size_cap=4).start(servers)
    full = await read_all(api.url, api.document, {"limit": 6})
    assert (full.value, full.truncated, len(api.queries)) == (api.rows[:6], True, 2)


async def test_a_page_argument_selects_that_page_alone(servers, read_all):
    api = await PagedApi("total_header", build_rows(30)).start(servers)
    full = await read_all(api.url, api.document, {"page": 2})
    assert (full.value, full.truncated) == (api.rows[10:20], True)


async def test_an_offset_argument_starts_the_list(servers, read_all):
    api = await PagedApi("offset", build_rows(30), size_cap=10).start(servers)
    assert (await read_all(api.url, api.document, {"offset": 5})).value == api.rows[5:]


async def test_a_limit_without_a_position_is_raised_when_more_exists(read_replies):
    full, queries = await read_replies(
        {"limit": INTEGER}, {"items": [A], "total": 3}, {"items": [A, B, C], "total": 3}
    )
    assert (full.value["items"], queries) == ([A, B, C], [{}, {"limit": "100"}])


async def test_a_documented_envelope_keeps_its_shape_if_only_a_header_pages_it(read_replies):
    first = {"items": [A]}, {"Link": '</items?at=1>; rel="next"'}
    full, _ = await read_replies({}, first, {"items": [B]}, response={"items": [A]})
    assert full.value == {"items": [A, B]}


@pytest.mark.parametrize("value", [None, {}, {"items": None, "total": 0}, {"items": []}])
async def test_an_empty_page_is_an_empty_list(read_replies, value):
    full, queries = await read_replies({"page": INTEGER}, value)
    assert (full.value, len(queries)) == ([], 1)


async def test_a_null_list_is_not_replaced_by_another_list(read_replies):
    value = {"statuses": None, "repository": {"topics": ["a"]}}
    full, _ = await read_replies({"page": INTEGER}, value, response={"statuses": [A]})
    assert full.value == []


async def test_a_size_argument_does_not_shorten_a_result_that_is_not_paged(read_replies):
    value = {"colors": ["red", "green", "blue"]}
    assert (await read_replies({"size": INTEGER}, value, arguments={"size": 2}))[0].value == value
