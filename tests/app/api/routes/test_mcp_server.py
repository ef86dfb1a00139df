import subprocess
import sys
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client
from pydantic import SecretStr

from app.core.task import TaskResult
from tests.support.endings import set_ending
from tests.support.keys import ANN_KEY, BOB_KEY
from tests.support.model import make_call_response
from tests.support.service import run_service

SOLVE_ARGUMENTS = {"query": "What does tea cost?", "solver": "dfsdt"}


@asynccontextmanager
async def connect_sdk_client(service, headers=None, **options):
    async with httpx2.AsyncClient(headers=headers, verify=False, timeout=60) as http:
        transport = streamable_http_client(str(service.base_url.join("/mcp")), http_client=http)
        async with Client(transport, **options) as client:
            yield client


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_official_client_searches_solves_and_sees_progress(
    shop_service, shop, model, mode
):
    model.script = [make_call_response("slow_for_shop", item="tea"), "3 coins."]

    async def handle_progress(_done, _total, message):
        if "Calling slow_for_shop" in (message or ""):
            shop.response_gate.set()

    async with connect_sdk_client(shop_service, mode=mode) as client:
        tool_list = await client.list_tools()
        matches = await client.call_tool("search_tools", {"query": "price", "limit": 1})
        result = await client.call_tool("solve", SOLVE_ARGUMENTS, progress_callback=handle_progress)

    assert [tool.name for tool in tool_list.tools] == ["solve", "search_tools"]
    assert [tool["name"] for tool in matches.structured_content["items"]] == ["price_for_shop"]
    assert (result.is_error, result.content[0].text) == (False, "3 coins.")
    assert (await shop_service.get_task(result.structured_content["id"]))["answer"] == "3 coins."


async def test_each_error_result_has_a_message(service):
    cases = {
        "the script ran out": SOLVE_ARGUMENTS,
        "query: String should have at least 1": {"query": " "},
        "tools: ": SOLVE_ARGUMENTS | {"tools": ["nothing"]},
        "writes: Extra inputs": SOLVE_ARGUMENTS | {"writes": "allow"},
    }
    async with connect_sdk_client(service) as client:
        for expected_message, arguments in cases.items():
            result = await client.call_tool("solve", arguments)
            assert result.is_error and expected_message in result.content[0].text
        with pytest.raises(MCPError, match="solve and search_tools"):
            await client.call_tool("dissolve", {})


async def test_a_task_belongs_to_its_key_and_counts_against_it_on_any_host(settings, model):
    settings.api_keys, settings.user_tasks_per_minute = SecretStr(f"{ANN_KEY}, {BOB_KEY}"), 1
    model.script = ["3 coins."]
    headers = {"Authorization": f"Bearer {ANN_KEY}", "Host": "toolsolve.example"}
    async with run_service(settings) as service, connect_sdk_client(service, headers) as client:
        first, second = [await client.call_tool("solve", SOLVE_ARGUMENTS) for _ in range(2)]
        url = f"/tasks/{first.structured_content['id']}"
        for key, status in {ANN_KEY: 200, BOB_KEY: 404}.items():
            response = await service.get(url, headers={"Authorization": f"Bearer {key}"})
            assert response.status_code == status
        assert (await service.post("/mcp", json={}, headers=headers)).status_code == 400

    assert second.is_error and "too many tasks" in second.content[0].text


def test_a_gateway_starts_without_importing_the_mcp_sdk():
    check = "import sys, app.api.app; sys.exit('mcp' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


async def test_a_truncated_answer_has_a_warning_in_its_text(service, monkeypatch):
    set_ending(monkeypatch, TaskResult(status="answered", answer="None.", truncated=True))

    async with connect_sdk_client(service) as client:
        result = await client.call_tool("solve", {"query": "Which orders are late?"})

    assert result.content[0].text.startswith("None.\n\nWarning: the model saw only part")
    assert result.structured_content["truncated"]
