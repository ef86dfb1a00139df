import pytest
from aiohttp import web

from tests.support.paged_api import INTEGER, STRING, PagedApi, build_rows
from workers.tools.pagination import collector
from workers.tools.pagination.errors import IncompleteListError

A, B, C = build_rows(3)
PAGE = {"page": INTEGER | {"default": 1}, "limit": INTEGER}
CURSOR = {"cursor": STRING}


@pytest.mark.parametrize(
    ("parameters", "replies", "message"),
    [
        (CURSOR, [{"items": [row], "next_cursor": "k"} for row in (A, B)], "repeated a cursor"),
        (PAGE, [{"items": [A], "has_more": True}], "repeated a page"),
        (PAGE, [build_rows(100)], "repeated a page"),
        (PAGE, [build_rows(20)], "repeated a page"),
        ({}, [{"items": [A], "has_more": True}], "no way to request"),
        ({}, [{"items": [A], "total": 9}], "1 of 9 rows"),
        ({}, [{"items": [A], "next_cursor": "k"}], "no way to request"),
        ({}, [([A], {"X-Total-Count": "9"})], "1 of 9 rows"),
        ({"limit": INTEGER}, [{"items": [A], "total": 9}], "1 of 9 rows"),
        ({"per_page": INTEGER}, [build_rows(100)], "no way to request"),
        (CURSOR, [{"items": [A], "has_more": True}], "no way to request"),
        (CURSOR, [{"items": [A], "next_cursor": None, "total": 9}], "1 of the 9 rows"),
        (CURSOR, [{"items": [A], "next_cursor": "k"}, "maintenance"], "not a list"),
        (CURSOR, ["a, b and c. Next cursor: k"], "no JSON list"),
        (CURSOR, [{"items": [], "next_cursor": f"k{n}"} for n in range(20)], "no new rows"),
        (PAGE, [{"items": [A], "total": 5000}], "5000 pages, and the limit is 200"),
    ],
)
async def test_a_short_list_is_an_error(read_replies, parameters, replies, message):
    with pytest.raises(IncompleteListError, match=message):
        await read_replies(parameters, *replies)


async def test_a_next_url_on_another_origin_is_not_requested(servers, read_replies):
    other = await PagedApi("hal", [B]).start(servers)
    for url in (f"{other.url}/items?at=0", f"{other.url.removeprefix('http:')}/items"):
        with pytest.raises(IncompleteListError, match="origin"):
            await read_replies({}, ([A], {"Link": f'<{url}>; rel="next"'}))
    assert not other.queries


async def test_an_endless_list_stops_at_the_request_limit(servers, read_all):
    api = await PagedApi("cursor", build_rows(100), size_cap=2).start(servers)
    with pytest.raises(IncompleteListError, match="within 5 requests"):
        await read_all(api.url, api.document, max_requests=5)
    assert len(api.queries) == 5


async def test_a_list_has_a_size_limit(servers, read_all, monkeypatch):
    monkeypatch.setattr(collector, "MAX_LIST_BYTES", 500)
    api = await PagedApi("cursor", build_rows(100), size_cap=10).start(servers)
    with pytest.raises(IncompleteListError, match="larger than"):
        await read_all(api.url, api.document)


@pytest.mark.parametrize(
    ("style", "status"), [("total_header", 404), ("bare_page", 500), ("bare_page", 400)]
)
async def test_a_failed_page_is_the_result(servers, read_all, style, status):
    api = await PagedApi(style, build_rows(50), size_cap=10).start(servers)
    api.intercept = lambda q: (
        web.json_response("no", status=status) if q.get("page") == "3" else None
    )
    full = await read_all(api.url, api.document)
    assert (full.result.status, full.value) == (status, None)


async def test_a_404_ends_a_list_that_promised_no_more(servers, read_all):
    api = await PagedApi("bare_page", build_rows(20), size_cap=10).start(servers)
    api.intercept = lambda q: web.json_response("no", status=404) if q.get("page") == "3" else None
    assert (await read_all(api.url, api.document)).value == api.rows


@pytest.mark.parametrize("count", [7, 120])
async def test_a_server_that_ignores_paging_has_sent_the_whole_list(read_replies, count):
    assert (await read_replies(PAGE, build_rows(count)))[0].value == build_rows(count)


async def test_a_total_that_only_counts_the_page_is_not_trusted(read_replies):
    rows = build_rows(62)
    pages = [(page, {"X-Total-Count": str(len(page))}) for page in (rows[:50], rows[50:], [])]
    assert (await read_replies(PAGE, *pages))[0].value == rows


async def test_rows_repeated_by_id_are_dropped(read_replies):
    assert (await read_replies(PAGE, [A, B], [B | {"name": "new"}, C], []))[0].value == [A, B, C]


@pytest.mark.parametrize(
    "pages",
    [
        [[{"user_id": 1}, {"user_id": 2}], [{"user_id": 2}, {"user_id": 3}]],
        [[{"id": 1, "type": "movie"}], [{"id": 1, "type": "person"}]],
    ],
)
async def test_rows_that_only_resemble_each_other_are_kept(read_replies, pages):
    assert (await read_replies(PAGE, *pages, []))[0].value == pages[0] + pages[1]


async def test_a_list_whose_total_moves_is_read_again(servers, read_all):
    api = await PagedApi("offset", build_rows(25), size_cap=10).start(servers)
    api.intercept = lambda _: api.rows.pop(0) and None if len(api.queries) == 2 else None
    assert (await read_all(api.url, api.document)).value == build_rows(25)[1:]


async def test_a_total_that_moves_twice_is_an_error(servers, read_all):
    api = await PagedApi("offset", build_rows(25), size_cap=10).start(servers)
    api.intercept = lambda _: api.rows.insert(0, {"id": -len(api.queries)})
    with pytest.raises(IncompleteListError, match="total changed"):
        await read_all(api.url, api.document)
    assert sum("offset" not in query for query in api.queries) == 2
