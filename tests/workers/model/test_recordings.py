"""Tests the client against exchanges recorded from vLLM and llama.cpp."""

import json
from dataclasses import replace

import pytest
from aiohttp import web

from app.core.settings import Settings
from tests.support.data import get_public_data
from workers.exceptions import TaskFailedError
from workers.model.base import Prompt
from workers.model.client import ContextLengthError, ModelClient

FILES = {"vllm": "vllm-0.32.jsonl", "llamacpp": "llama-cpp.jsonl"}
SUPPORTED_CONSTRAINTS = {
    "vllm": ["cmp.so_json", "cmp.so_grammar", "chat.so_json", "chat.so_grammar"],
    "llamacpp": ["cmp.json_schema", "cmp.grammar", "chat.rf", "chat.grammar"],
}


class RecordedServer:
    """Responds with the current recording, and stores the request body in `request_body`."""

    def __init__(self, server):
        lines = get_public_data(f"wire/{FILES[server]}").read_text().splitlines()
        self.server = server
        self.exchanges = {exchange["name"]: exchange for exchange in map(json.loads, lines)}
        self.current = self.exchanges["models"]

    async def handle_request(self, request):
        if request.path != self.current["path"]:
            raise web.HTTPNotFound
        self.request_body = await request.json() if request.can_read_body else None
        headers = {"Content-Type": self.current["content_type"]}
        return web.Response(
            text=self.current["body"], status=self.current["status"], headers=headers
        )

    async def replay_exchange(self, name, on_text=None, **changes):
        self.current = self.exchanges[name]
        request = self.current["request"]
        prompt = Prompt(
            request.get("prompt") or request["messages"],
            request["max_tokens"],
            request["temperature"],
            request.get("n", 1),
            request.get("stop", ()),
        )
        return await self.client.create_completion(replace(prompt, **changes), self.served, on_text)


@pytest.fixture(params=FILES)
async def recorded(request, servers):
    recorded = RecordedServer(request.param)
    url = await servers.start([web.route("*", "/{path:.*}", recorded.handle_request)])
    recorded.client = ModelClient(Settings(model_url=f"{url}/v1"))
    recorded.served = await recorded.client.discover_model()
    yield recorded
    await recorded.client.close()


async def test_the_server_and_its_context_length_are_detected(recorded):
    assert (recorded.served.server, recorded.served.context_tokens) == (recorded.server, 2048)


async def test_every_non_streamed_response_is_parsed(recorded):
    responses = {
        name: json.loads(exchange["body"])
        for name, exchange in recorded.exchanges.items()
        if exchange["status"] == 200 and "completions" in exchange["path"] and "stream" not in name
    }
    assert len(responses) > 20
    for name, response in responses.items():
        completion = await recorded.replay_exchange(name)
        texts = [
            c["message"]["content"] if "message" in c else c["text"] for c in response["choices"]
        ]
        cached = response["usage"]["prompt_tokens_details"]["cached_tokens"]
        assert [choice.text for choice in completion.choices] == texts
        assert completion.usage.prompt_tokens == response["usage"]["prompt_tokens"]
        assert completion.usage.cached_tokens == cached


@pytest.mark.parametrize("name", ["cmp.stream", "chat.stream"])
async def test_stream_returns_its_text_and_usage(recorded, name):
    deltas = []
    completion = await recorded.replay_exchange(name, deltas.append)
    assert recorded.request_body == recorded.current["request"]
    assert completion.choices[0].text == "".join(deltas)
    assert len(deltas) == (2 if name == "chat.stream" else 0)
    assert completion.usage.prompt_tokens == (34 if name == "chat.stream" else 4)


async def test_constraints_use_the_fields_that_the_server_supports(recorded):
    schema = recorded.exchanges["cmp.json_schema"]["request"]["json_schema"]
    grammar = recorded.exchanges["cmp.grammar"]["request"]["grammar"]
    for name in SUPPORTED_CONSTRAINTS[recorded.server]:
        await recorded.replay_exchange(
            name, **{"grammar": grammar} if "gram" in name else {"schema": schema}
        )
        expected = recorded.current["request"]
        if name == "chat.rf":
            expected["response_format"]["json_schema"]["name"] = "step"
        assert recorded.request_body == expected


@pytest.mark.parametrize("api", ["cmp", "chat"])
async def test_context_length_error_is_distinguished_from_other_errors(recorded, api):
    with pytest.raises(ContextLengthError):
        await recorded.replay_exchange(f"{api}.overflow")
    with pytest.raises(ContextLengthError):
        await recorded.replay_exchange(f"{api}.overflow_stream", print)
    with pytest.raises(TaskFailedError, match="returned HTTP 400") as error_info:
        await recorded.replay_exchange("cmp.badgrammar" if recorded.server == "vllm" else "cmp.n8")
    assert not isinstance(error_info.value, ContextLengthError)


async def test_multiple_samples_use_a_nonzero_temperature(recorded):
    await recorded.replay_exchange("cmp.n2", temperature=0)
    assert recorded.request_body["n"] == 2
    assert recorded.request_body["temperature"] > 0


async def test_rejected_n_is_omitted_on_retry(recorded):
    with pytest.raises(TaskFailedError):  # The recording rejects the retry too.
        await recorded.replay_exchange("cmp.n2greedy" if recorded.server == "vllm" else "cmp.n8")
    assert "n" not in recorded.request_body
