"""`read_all` through the real executor, catalog and Redis."""

import random

import pytest
from aiohttp import web
from pydantic import ValidationError

from app.catalog.errors import SourceError
from app.core.events import ToolCall
from tests.support.paged_api import STYLES, PagedApi, build_list_document, build_rows
from workers.exceptions import LimitExceededError
from workers.tools.full_results import FullResultReader
from workers.tools.pagination.errors import IncompleteListError

TOOL = "list_items_for_shop"


@pytest.fixture
def add_api(harness, servers):
    async def add(style, rows, options=None, **settings):
        api = await PagedApi(style, rows, **settings).start(servers)
        await harness.add_source(
            **{"document": api.document, "base_url": api.url} | (options or {})
        )
        return api

    return add


async def read_all(task, path="read", *, tool=TOOL, fresh=False, **arguments):
    reader = FullResultReader(task.executor, task.journal, 200)
    call = ToolCall(tool=tool, arguments=arguments)
    return await reader.read_all(path, call, task.harness.tools, None, fresh=fresh)


@pytest.mark.parametrize("style", STYLES)
async def test_each_page_is_a_journaled_call_that_replays(harness, add_api, style):
    api = await add_api(style, build_rows(45), size_cap=7)
    task = harness.create_task()
    assert (await read_all(task)).value == api.rows
    results, request_count = await task.list_events("result"), len(api.queries)
    assert task.journal.usage.tool_calls == len(results) == request_count
    assert all(result.path.partition("/")[0] == "read" for result in results)

    rng = random.Random(1)
    recorded = rng.sample(results, len(results) - 2)
    assert (await read_all(harness.create_task(recorded))).value == api.rows
    assert len(api.queries) == request_count + 2


async def test_pages_are_reused_unless_fresh(harness, add_api):
    api = await add_api("undocumented_link", build_rows(25), {"policy": {"share_s": 60}})
    task = harness.create_task()
    for reader, path in [(task, "a"), (task, "a.1/b"), (harness.create_task(), "c")]:
        assert (await read_all(reader, path)).value == api.rows
    assert len(api.queries) == 3
    api.rows = build_rows(27)
    assert (await read_all(task, "d", fresh=True)).value == api.rows


async def test_a_changed_list_is_read_again_despite_the_caches(harness, add_api):
    api = await add_api("offset", build_rows(25), {"policy": {"share_s": 60}}, size_cap=10)
    api.intercept = lambda _: api.rows.insert(0, {"id": 0}) if len(api.queries) == 2 else None
    assert (await read_all(harness.create_task())).value == [{"id": 0}, *build_rows(25)]


async def test_pages_count_toward_max_tool_calls(harness, add_api):
    api = await add_api("offset", build_rows(100), size_cap=10)
    with pytest.raises(LimitExceededError):
        await read_all(harness.create_task(limits={"max_tool_calls": 4}))
    assert len(api.queries) == 4


async def test_a_page_too_large_for_an_event_is_read_whole_or_not_at_all(harness, add_api):
    api = await add_api("cursor", [row | {"body": "x" * 2000} for row in build_rows(150)])
    assert (await read_all(harness.create_task())).value == api.rows

    async def refuse_value(value):
        return None

    task = harness.create_task()
    task.journal.store_value = refuse_value
    with pytest.raises(IncompleteListError, match="storage"):
        await read_all(task)


async def test_a_next_url_gets_the_credential_that_the_journal_lacks(harness, add_api):
    secret = "k3y-0123456789"
    api = await add_api("undocumented_link", build_rows(15), {"auth": {"query": {"key": secret}}})
    headers = {"Link": f'<{api.url}/items?key={secret}&at=10>; rel="next"'}
    api.intercept = lambda q: (
        None if "at" in q else web.json_response(api.rows[:10], headers=headers)
    )
    task = harness.create_task()
    assert (await read_all(task)).value == api.rows
    assert api.queries[1] == {"at": "10", "key": secret}
    assert secret not in str(await task.list_events())


@pytest.mark.parametrize("skip_validation", [False, True])
async def test_a_model_cannot_supply_a_next_url(harness, add_api, skip_validation):
    api = await add_api("hal", build_rows(3))
    task, arguments = harness.create_task(), {"@next_url": "/items?at=1"}
    result = await task.call_operation("list_items", None, skip_validation, **arguments)
    assert result.outcome == (await read_all(task, **arguments)).result.outcome == "invalid"
    assert not api.queries


async def test_a_post_search_repeats_its_body_on_each_page(harness, add_api):
    schema = {"properties": {"q": {"type": "string"}}}
    body = {"content": {"application/json": {"schema": schema}}}
    paths = {"/items": {"post": {"operationId": "list_items", "requestBody": body}}}
    options = {"document": build_list_document({}) | {"paths": paths}, "reads": ["*"]}
    api = await add_api("undocumented_link", build_rows(25), options)
    assert (await read_all(harness.create_task(), q="x")).value == api.rows
    assert [query["q"] for query in api.queries] == ["x"] * 3


async def test_a_rule_adds_parameters_that_the_document_omits(harness, add_api):
    rule = {"tools": ["list_*"], "scheme": "offset", "parameter": "skip", "size_parameter": "take"}
    options = {"document": build_list_document({}), "pagination": rule | {"max_size": 20}}
    api = await add_api("bare_offset", build_rows(25), options)
    assert (await read_all(harness.create_task())).value == api.rows
    assert api.queries[1] == {"take": "20", "skip": "20"}


async def test_a_rule_can_turn_pagination_off(harness, add_api):
    api = await add_api("link", build_rows(25), {"pagination": {"scheme": "none"}})
    assert (await read_all(harness.create_task())).value == api.rows[:10]


@pytest.mark.parametrize(
    ("rule", "error"),
    [
        ({"scheme": "page", "parameter": "pgae"}, SourceError),
        ({"scheme": "next_url", "tools": ["lsit_*"]}, SourceError),
        ({"scheme": "page"}, ValidationError),
        ({"rows": "data"}, ValidationError),
    ],
)
async def test_a_mistaken_rule_is_rejected(add_api, rule, error):
    with pytest.raises(error):
        await add_api("link", [], {"pagination": [rule]})
