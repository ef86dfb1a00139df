"""Tests the dialect end to end, against a model server that identifies itself as vLLM."""

import asyncio
import json
import shlex

import pytest
from aiohttp import web
from structlog.testing import capture_logs

from tests.support.data import ROOT
from tests.support.toolllama import format_action, format_answer
from workers.model.dialects.toolllama.dialect import LAUNCH_FLAGS
from workers.model.service import ModelService


@pytest.fixture
def settings(settings, model):
    model.card |= {"id": "ToolBench/ToolLLaMA-2-7b-v2", "owned_by": "vllm", "max_model_len": 8192}
    return settings.model_copy(update={"dialect": None})


async def add_weather_source(service, servers, handler):
    city = {"name": "city", "type": "STRING"}
    now = {
        "name": "Now",
        "url": "https://weather.p.rapidapi.com/now",
        "required_parameters": [city],
    }
    source = {
        "files": {"Weather/weather.json": json.dumps({"api_list": [now]})},
        "base_url": await servers.start([web.get("/now", handler)]),
    }
    (await service.put("/sources/rapidapi", json=source)).raise_for_status()


async def test_sibling_calls_run_concurrently(service, servers, model):
    barrier = asyncio.Barrier(3)

    async def get_weather(request):
        async with asyncio.timeout(5):
            await barrier.wait()
        return web.json_response({"sky": f"clear over {request.query['city']}"})

    await add_weather_source(service, servers, get_weather)
    cities = ["Oslo", "Rome", "Lima"]
    model.script = [
        [format_action("now_for_weather", city=city) for city in cities],
        format_answer("Clear."),
    ]
    task = await service.solve("The weather in three cities?")
    assert (task["answer"], task["usage"]["tool_calls"]) == ("Clear.", 3)
    first, second = model.requests
    assert first["n"] == 3
    assert all(f"clear over {city}" in second["prompt"] for city in cities)


async def test_prompts_are_text_with_a_grammar_and_include_past_actions(service, servers, model):
    async def get_weather(_):
        return web.json_response({"sky": "clear"})

    await add_weather_source(service, servers, get_weather)
    with_no_thought = 'Action: now_for_weather\nAction Input: {"city": "Oslo"}'
    model.script = [with_no_thought, format_answer("Clear.")]
    assert (await service.solve("The weather in Oslo?", expand="lazy"))["answer"] == "Clear."
    first, second = model.requests
    assert "messages" not in first
    assert '"now_for_weather"' in first["structured_outputs"]["grammar"]
    assert second["prompt"] == (
        f"{first['prompt']}Thought: \n{with_no_thought}\n"
        """Function: {"error": "", "response": "{'sky': 'clear'}"}\nAssistant: \n"""
    )


@pytest.mark.parametrize(("served_tokens", "warnings"), [(4096, 1), (8192, 0)])
async def test_short_context_window_logs_one_warning(settings, model, served_tokens, warnings):
    model.card["max_model_len"] = served_tokens
    with capture_logs() as logs:
        async with ModelService(settings) as models:
            await models.connect()
            await models.connect()
    assert sum(LAUNCH_FLAGS in entry["event"] for entry in logs) == warnings


@pytest.mark.parametrize("name", ["docs/toolllama.md", "docker-compose.yml"])
def test_documented_launch_flags_scale_rope_on_a_pinned_vllm(name):
    text = (ROOT / name).read_text()
    assert "vllm/vllm-openai:v0.36.0" in text
    for word in shlex.split(LAUNCH_FLAGS):
        assert word in text
