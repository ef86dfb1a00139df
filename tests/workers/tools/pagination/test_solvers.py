"""What the chain and the step-by-step search get from a paged list."""

import socket

import pytest
import uvicorn
from aiohttp import web
from mcp.server import MCPServer

from tests.support.mcp_server import READ_ONLY
from tests.support.model import make_call_response
from tests.support.paged_api import PagedApi, build_rows
from tests.support.service import filter_steps

TOOL = "list_items_for_api"


@pytest.fixture
def add_api(service, servers):
    async def add(style, row_count, **settings):
        api = await PagedApi(style, build_rows(row_count), **settings).start(servers)
        document = api.document
        document["paths"]["/items"]["delete"] = {"operationId": "clear_items"}
        response = await service.put(
            "/sources/api", json={"document": document, "base_url": api.url}
        )
        assert response.is_success, response.text
        return api

    return add


@pytest.mark.parametrize(
    ("style", "reference", "answer"),
    [
        ("link", "y1.length", "62"),
        ("bare_page", "y1[-1].name", "row 62"),
        ("last_id", "y1.data.length", "62"),
        ("offset", "y1.data.items[40].name", "row 41"),
    ],
)
async def test_a_chain_counts_and_indexes_all_pages(
    service, model, add_api, style, reference, answer
):
    await add_api(style, 62, size_cap=25)
    model.script = [f"[{TOOL}() -> y1] The answer is {reference}."]
    task = await service.solve(solver="coa")
    assert (task["answer"], task["truncated"]) == (answer, False)


async def test_a_chain_that_picks_the_first_row_reads_one_page(service, model, add_api):
    api = await add_api("offset", 62)
    model.script = [f"[{TOOL}() -> y1] The answer is y1.data.items[0].name."]
    assert (await service.solve(solver="coa"))["answer"] == "row 1"
    assert len(api.queries) == 1


@pytest.mark.parametrize(
    ("arguments", "last_row", "truncated"), [("", 62, False), ("limit=5", 5, True)]
)
async def test_a_conclusion_is_shown_all_pages(
    service, model, add_api, arguments, last_row, truncated
):
    await add_api("cursor", 62, size_cap=25)
    model.script = [f"[{TOOL}({arguments}) -> y1] The answer is y1.", "Many."]
    assert (await service.solve(solver="coa"))["truncated"] == truncated
    prompt = str(model.requests[-1])
    assert f'"row {last_row}"' in prompt and f"row {last_row + 1}" not in prompt


@pytest.mark.parametrize(
    ("reference", "expected"), [("y1.length", ("gave_up", False)), ("y1", ("answered", True))]
)
async def test_a_chain_does_not_pass_off_a_short_list(service, model, add_api, reference, expected):
    api = await add_api("link", 62, size_cap=25)
    api.intercept = lambda query: web.json_response({}, status=400) if "page" in query else None
    model.script = [f"[{TOOL}() -> y1] The answer is {reference}.", "Many."]
    task = await service.solve(solver="coa")
    assert (task["status"], task["truncated"]) == expected


async def test_a_chain_counts_a_list_before_its_write(service, model, add_api):
    await add_api("total_header", 30)
    plan = f"[{TOOL}() -> y1] [clear_items_for_api() -> y2] The answer is y1.length."
    model.script = [plan, "Cleared them."]
    task = await service.solve(solver="coa", writes="allow")
    assert [call["write"] for call in filter_steps(task, "call")] == [False, False, True]


@pytest.mark.parametrize(("pages", "truncated"), [([1], True), ([1, 3], True), ([1, 2, 3], False)])
async def test_the_search_is_told_what_remains(service, model, add_api, pages, truncated):
    await add_api("total_header", 25)
    model.script = [*(make_call_response(TOOL, page=page) for page in pages), "Many."]
    task = await service.solve(solver="dfsdt")
    assert '"total":25,"has_more":true' in model.requests[1]["messages"][-1]["content"]
    assert task["truncated"] == truncated


async def test_toolbench_is_told_nothing(service, model, add_api):
    await add_api("total_header", 25)
    model.script = [make_call_response(TOOL), "Many."]
    task = await service.solve(solver="toolbench")
    assert "has_more" not in str(model.requests) and not task["truncated"]


async def test_an_mcp_result_is_paged(service, model):
    server = MCPServer("rows", log_level="CRITICAL")

    @server.tool(annotations=READ_ONLY)
    def list_items(cursor: str | None = None, limit: int = 10) -> dict:
        start = int(cursor or 0)
        end = start + min(limit, 20)
        return {"items": build_rows(45)[start:end], "nextCursor": str(end) if end < 45 else None}

    config = uvicorn.Config(server.streamable_http_app(), log_config=None, lifespan="on")
    http_server = uvicorn.Server(config)
    config.load()
    http_server.lifespan = config.lifespan_class(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        await http_server.startup([listener])
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        await service.put("/sources/api", json={"mcp_url": url})
        model.script = [f"[{TOOL}() -> y1] The answer is y1.items.length."]
        task = await service.solve(solver="coa")
        http_server.force_exit = True
        await http_server.shutdown()
    assert task["answer"] == "45"
