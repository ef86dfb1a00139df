"""Run lab commands in a thread, so that the test's in-process service can handle their requests."""

import asyncio
import json

import pytest

from toolsolve.cli import app


async def run_command(*arguments):
    """Run `toolsolve` with `arguments`. A `CommandError` propagates to the caller."""
    assert not await asyncio.to_thread(app, list(map(str, arguments)), standalone_mode=False)


@pytest.fixture
def served(service, monkeypatch):
    monkeypatch.setenv("TOOLSOLVE_URL", str(service.base_url))
    monkeypatch.delenv("TOOLSOLVE_API_KEY", raising=False)
    return service


def read_json_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def get_last_message(request):
    return request["messages"][-1]["content"]


async def add_toolbench_shop(service, shop):
    item = {"name": "item", "type": "STRING", "description": "", "default": ""}

    def build_tool_file(*names):
        apis = [
            {"name": name, "url": f"https://shop.invalid/{name.lower()}", "method": method}
            | {"required_parameters": [item]}
            for name, method in names
        ]
        return json.dumps({"api_list": apis})

    files = {
        "Retail_Trade/corner_shop.json": build_tool_file(
            ("Price", "GET"), ("Missing", "GET"), ("Order", "POST")
        ),
        "Retail_Trade/market.json": build_tool_file(("Stock", "GET")),
        "Travel/depot.json": build_tool_file(("Fare", "GET")),
    }
    response = await service.put("/sources/bench", json={"files": files, "base_url": shop.url})
    assert response.is_success, response.text
