import asyncio
import json

import pytest
from aiohttp import web

from app.core.settings import Settings
from tests.support.model import ScriptedModel
from tests.support.servers import Servers, find_free_port
from workers.exceptions import TaskFailedError
from workers.model.base import Prompt, ServedModel
from workers.model.client import ModelClient

HELLO = Prompt([{"role": "user", "content": "Hello"}])
SERVED = ServedModel("scripted", None, "other")


@pytest.fixture
async def connect():
    clients = []

    def create_client(url, **options):
        clients.append(ModelClient(Settings(model_url=url, **options)))
        return clients[-1]

    yield create_client
    for client in clients:
        await client.close()


def build_error_response(status, message="no", **fields):
    return web.json_response({"error": {"message": message, **fields}}, status=status)


def build_stream_response(*deltas, done=True):
    chunks = [json.dumps({"choices": [{"delta": {"content": delta}}]}) for delta in deltas]
    text = "".join(f"data: {chunk}\n\n" for chunk in chunks + ["[DONE]"] * done)
    return web.Response(text=text, content_type="text/event-stream")


async def test_request_is_retried_across_a_server_restart(connect):
    port, model = find_free_port(), ScriptedModel()
    model.script = [build_error_response(503, "Loading model"), "Back"]
    request_job = asyncio.create_task(
        connect(f"http://127.0.0.1:{port}/v1").create_completion(HELLO, SERVED)
    )
    await asyncio.sleep(0.1)
    async with Servers() as servers:
        await servers.start(model.get_routes(), port)
        assert (await request_job).choices[0].text == "Back"


async def test_dropped_connection_is_retried_even_with_zero_model_retry_s(connect, servers):
    responses = [None, {"choices": [{"text": "Here"}]}]

    async def drop_once(request):
        if not (reply := responses.pop(0)):
            request.transport.abort()
        return web.json_response(reply)

    url = await servers.start([web.post("/completions", drop_once)])
    completion = await connect(url, model_retry_s=0).create_completion(Prompt("Hello"), SERVED)
    assert completion.choices[0].text == "Here"


async def test_model_retry_s_is_measured_from_the_first_failure(connect, model):
    async def respond(_):
        if len(model.requests) == 1:
            await asyncio.sleep(0.6)
        return build_error_response(503) if len(model.requests) < 3 else "Back"

    model.script = respond
    completion = await connect(model.url, model_retry_s=0.5).create_completion(HELLO, SERVED)
    assert completion.choices[0].text == "Back"


async def test_unreachable_server_error_names_the_setting_and_omits_the_password(connect):
    client = connect(f"http://me:hunter2@127.0.0.1:{find_free_port()}/v1", model_retry_s=0.1)
    with pytest.raises(
        TaskFailedError, match=r"cannot be reached.*TOOLSOLVE_MODEL_URL"
    ) as error_info:
        await client.create_completion(HELLO, SERVED)
    assert "hunter2" not in str(error_info.value)


@pytest.mark.parametrize(
    ("build_response", "request_count", "expected_error"),
    [
        (lambda: build_error_response(500, "engine\nfault"), 3, "returned HTTP 500: engine fault"),
        (lambda: build_error_response(401, "bad key s3cret"), 1, "TOOLSOLVE_MODEL_API_KEY"),
        (lambda: build_error_response(400, "s3cret is odd"), 1, "is odd"),
        (lambda: build_error_response(429, "spent", code="insufficient_quota"), 1, "spent"),
        (lambda: web.Response(status=404, text="<html>"), 1, "ends in /v1"),
        (lambda: web.Response(text="<html>"), 1, "not in the OpenAI format"),
        (lambda: web.json_response({"choices": []}), 1, "no choices"),
        (lambda: web.json_response({"choices": [{"message": None}]}), 1, "OpenAI format"),
        (lambda: web.json_response([1]), 1, "OpenAI format"),
    ],
)
async def test_invalid_response_fails_with_a_descriptive_error(
    connect, model, build_response, request_count, expected_error
):
    model.script = lambda _: build_response()
    with pytest.raises(TaskFailedError, match=expected_error) as error_info:
        await connect(model.url, model_api_key="s3cret").create_completion(HELLO, SERVED)
    assert "s3cret" not in str(error_info.value)
    assert len(model.requests) == request_count


async def test_request_streams_only_with_on_text(connect, model):
    model.script, deltas = ["Hello there"] * 2, []
    await connect(model.url).create_completion(HELLO, SERVED)
    await connect(model.url).create_completion(HELLO, SERVED, deltas.append)
    assert [request.get("stream") for request in model.requests] == [None, True]
    assert deltas == ["Hell", "o th", "ere"]


async def test_interrupted_stream_is_retried_and_forwarded_once(connect, model):
    model.script, deltas = (
        [build_stream_response("ab", "c", done=False), build_stream_response("a", "bcd", "e")],
        [],
    )
    completion = await connect(model.url).create_completion(HELLO, SERVED, deltas.append)
    assert "".join(deltas) == completion.choices[0].text == "abcde"


@pytest.mark.parametrize("second", ["abx", "a"])
async def test_retry_with_different_text_fails(connect, model, second):
    model.script = [build_stream_response("abc", done=False), build_stream_response(second)]
    with pytest.raises(TaskFailedError, match="different"):
        await connect(model.url).create_completion(HELLO, SERVED, print)


async def test_cancelling_closes_the_connection(connect, model):
    started, closed = asyncio.Event(), asyncio.Event()

    async def block_forever(_):
        started.set()
        try:
            await asyncio.Future()
        finally:
            closed.set()

    model.script = block_forever
    request_job = asyncio.create_task(connect(model.url).create_completion(HELLO, SERVED))
    await started.wait()
    request_job.cancel()
    assert await asyncio.wait_for(closed.wait(), 10)


async def test_unsupported_fields_are_omitted_from_later_requests(connect, model):
    model.script = [
        build_error_response(400, param="max_tokens", code="unsupported_parameter"),
        build_error_response(400, param="temperature", code="unsupported_value"),
        "One",
        "Two",
    ]
    client = connect(model.url)
    assert (await client.create_completion(HELLO, SERVED)).choices[0].text == "One"
    assert (await client.create_completion(HELLO, SERVED)).choices[0].text == "Two"
    assert model.requests[-1].keys() == {"model", "messages", "max_completion_tokens"}


async def test_model_that_vllm_does_not_serve_is_named_in_the_error(connect, model):
    model.card["owned_by"] = "vllm"
    with pytest.raises(
        TaskFailedError, match="does not serve other; set TOOLSOLVE_MODEL to scripted"
    ):
        await connect(model.url, model="other").discover_model()
