import json
import socket

import httpx2
import pytest
from aiohttp import web
from pydantic import SecretStr
from yarl import URL

from app.core.settings import Settings
from tests.support.service import filter_steps, run_service
from toolsolve.errors import CommandError
from toolsolve.server.embedded.model import get_gguf_path, run_embedded_model

SMALLEST_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


async def test_real_model_calls_a_real_api_through_the_service(redis_client, servers, tmp_path):
    requested_cities = []

    async def get_weather(request):
        requested_cities.append(request.query["city"])
        return web.json_response({"celsius": 17})

    city = {"name": "city", "in": "query", "required": True, "schema": {"type": "string"}}
    operation = {"operationId": "weather", "summary": "Get temperature.", "parameters": [city]}
    source = {
        "document": {"openapi": "3.0.0", "paths": {"/weather": {"get": operation}}},
        "base_url": await servers.start([web.get("/weather", get_weather)]),
    }
    settings = Settings(
        redis_url=redis_client.url, data_dir=tmp_path, embedded_model=SMALLEST_MODEL
    )
    async with run_embedded_model(settings) as (url, api_key):
        async with httpx2.AsyncClient() as unauthenticated_client:
            response = await unauthenticated_client.post(
                f"{url}/completions", json={"prompt": "Hello"}
            )
            assert response.status_code == 401
        settings = settings.model_copy(
            update={"model_url": url, "model_api_key": SecretStr(api_key)}
        )
        async with run_service(settings) as service:
            (await service.put("/sources/sky", json=source)).raise_for_status()
            task = await service.solve(
                "What is the temperature in Oslo?",
                solver="dfsdt",
                tools=["weather_for_sky"],
                limits={"max_model_calls": 4},
            )

    assert requested_cities[0] == "Oslo"
    assert task["status"] == "answered"
    assert "17" in task["answer"]
    assert filter_steps(task, "thought")[-1]["usage"]["cached_tokens"] > 0
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", URL(url).port))


@pytest.mark.parametrize(
    ("source", "expected_message"),
    [
        ("missing.gguf", "does not exist"),
        ("broken.gguf", "the embedded model stopped"),
        ("directory", "only SmolLM models can be converted"),
    ],
)
async def test_model_that_cannot_be_served_raises_command_error(tmp_path, source, expected_message):
    (tmp_path / "broken.gguf").write_text("not a model")
    (tmp_path / "directory").mkdir()
    (tmp_path / "directory/config.json").write_text(json.dumps({"model_type": "gpt2"}))
    (tmp_path / "directory/tokenizer.json").write_text(json.dumps({"pre_tokenizer": None}))
    settings = Settings(data_dir=tmp_path / "data", embedded_model=str(tmp_path / source))
    with pytest.raises(CommandError, match=expected_message):
        async with run_embedded_model(settings):
            pass
    assert not list(settings.data_dir.rglob("*.gguf"))


def test_gguf_path_of_a_directory_changes_with_its_files(tmp_path):
    before = get_gguf_path(str(tmp_path), tmp_path)
    assert get_gguf_path(str(tmp_path), tmp_path) == before
    (tmp_path / "model.safetensors").touch()
    assert get_gguf_path(str(tmp_path), tmp_path) != before
