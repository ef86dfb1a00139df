"""A task reports when its model saw a truncated result, and the model can read the rest."""

import json
import re

import pytest
from aiohttp import web

from tests.support.model import make_call_response, make_program_response
from tests.support.service import run_service

LIST = make_call_response("list_for_orders")
SOURCE = "dfsdt/0/call0"
DOCUMENT = {
    "openapi": "3.1.0",
    "info": {"title": "Orders", "version": "1"},
    "paths": {"/": {"get": {"operationId": "list"}, "post": {"operationId": "create"}}},
}


def make_orders(count):
    return [
        {"id": index, "status": "shipped", "customer": f"Customer number {index}"}
        for index in range(count)
    ]


class OrdersApi:
    def __init__(self):
        self.body = make_orders(300)
        self.request_count = 0

    async def respond(self, request):
        self.request_count += 1
        return web.json_response(self.body if request.method == "GET" else {"id": 1})

    async def register_source(self, service, servers):
        url = await servers.start([web.route("*", "/", self.respond)])
        response = await service.put(
            "/sources/orders", json={"document": DOCUMENT, "base_url": url}
        )
        response.raise_for_status()


@pytest.fixture
async def api(service, servers):
    api = OrdersApi()
    await api.register_source(service, servers)
    return api


def list_observations(request):
    return [
        json.loads(message["content"])
        for message in request["messages"]
        if message["role"] == "tool"
    ]


def list_tool_names(request):
    return [tool["function"]["name"] for tool in request["tools"]]


@pytest.mark.parametrize("solver", ["dfsdt", "react", "toolbench"])
@pytest.mark.parametrize(("count", "truncated"), [(3, False), (300, True)])
async def test_task_reports_whether_a_result_was_truncated(
    service, api, model, solver, count, truncated
):
    api.body, model.script = make_orders(count), [LIST, "None"]

    task = await service.solve(solver=solver)

    assert (task["answer"], task["truncated"]) == ("None", truncated)
    offered = "read_result" in list_tool_names(model.requests[-1])
    assert offered == (truncated and solver != "toolbench")


@pytest.mark.parametrize(
    "body",
    [make_orders(2000), "".join(f'line "{index}"\n' for index in range(9000))],
    ids=["list", "text"],
)
async def test_paging_reads_a_whole_large_result_with_one_api_call(service, api, model, body):
    def read_next_page(request):
        if not (observations := list_observations(request)):
            return LIST
        offset = observations[-1].get("next_offset", 0)
        return (
            "Read."
            if offset is None
            else make_call_response("read_result", result=SOURCE, offset=offset)
        )

    api.body, model.script = {"data": body, "ok": True}, read_next_page

    task = await service.solve(solver="dfsdt")

    _, *pages = list_observations(model.requests[-1])
    assert [part for page in pages for part in page["content"]] == list(body)
    assert (task["answer"], task["truncated"]) == ("Read.", False)
    assert (api.request_count, task["usage"]["tool_calls"]) == (1, 1)


async def test_contains_filter_finds_a_row_in_the_truncated_part(service, api, model):
    api.body[290]["status"] = "refunded"
    search = make_call_response("read_result", result=SOURCE, contains="Refunded", fields=["id"])
    model.script = [LIST, search, "Order 290."]

    task = await service.solve(solver="dfsdt")

    assert list_observations(model.requests[-1])[-1]["content"] == [{"id": 290}]
    assert task["truncated"]


async def test_truncation_survives_replay(service, api, model):
    page = make_call_response("read_result", result=SOURCE, offset=299)
    model.script = [LIST, page, make_call_response("create_for_orders"), "Created."]
    paused = await service.solve(solver="dfsdt", writes="ask")

    await service.decide_write(paused["id"], approved=True)

    task = await service.wait_for_task(paused["id"])
    assert (task["answer"], task["truncated"]) == ("Created.", True)
    assert list_observations(model.requests[-1])[1]["content"] == api.body[299:]


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({}, "result: Field required"),
        ({"result": "other"}, "no result is named 'other'"),
        ({"result": SOURCE, "offset": 300}, "the total is 300"),
        ({"result": SOURCE, "pointer": "/0/absent"}, "is not in the result"),
    ],
)
async def test_invalid_page_request_returns_an_error(service, api, model, arguments, error):
    model.script = [LIST, make_call_response("read_result", **arguments), "None"]

    await service.solve(solver="react")

    assert error in list_observations(model.requests[-1])[-1]["error"]


@pytest.mark.parametrize(
    ("dialect", "call", "answer"),
    [
        ("json", '{{"tool": "{}", "arguments": {}}}', '{"answer": "None"}'),
        (
            "toolllama",
            "Action: {}\nAction Input: {}",
            'Action: Finish\nAction Input: {"return_type": "give_answer", "final_answer": "None"}',
        ),
    ],
)
async def test_small_model_dialects_support_paging(settings, servers, model, dialect, call, answer):
    settings.dialect = dialect
    page = call.format("read_result", json.dumps({"result": SOURCE, "offset": 299}))
    model.script = [call.format("list_for_orders", "{}"), page, answer]
    async with run_service(settings) as service:
        await OrdersApi().register_source(service, servers)
        task = await service.solve(solver="react")

    assert ["read_result" in str(request) for request in model.requests] == [False, True, True]
    assert "Customer number 299" in str(model.requests[-1])
    assert (task["answer"], task["truncated"]) == ("None", True)


async def test_auto_pages_a_result_that_its_failed_program_read(service, api, model):
    def build_reply(request):
        if len(model.requests) == 1:
            return make_program_response("answer = list_for_orders() + 1")
        path = re.search(r"program/[\w/-]+", str(request["tools"]))[0]
        page = make_call_response("read_result", result=path, offset=1999)
        return page if len(model.requests) == 2 else "1999"

    api.body, model.script = make_orders(2000), build_reply

    task = await service.solve("Which order is the last?", limits={"max_children": 1})

    assert list_observations(model.requests[-1])[-1]["content"] == api.body[1999:]
    assert (task["answer"], api.request_count) == ("1999", 1)
