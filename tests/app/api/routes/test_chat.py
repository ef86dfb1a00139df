import asyncio

import openai
import pytest
from aiohttp import web
from pydantic import SecretStr

from app.api.routes.chat.requests import MAX_CONTEXT_CHARS, ChatRequest, build_solve_request
from app.core.task import TaskResult
from app.services import task_watcher
from tests.support.endings import set_ending
from tests.support.keys import ANN_KEY
from tests.support.model import make_call_response
from tests.support.servers import wait_until
from tests.support.service import run_gateway


def create_sdk_client(service, **options):
    http_client = openai.DefaultAsyncHttpxClient(verify=False)
    options = {"api_key": "any", "http_client": http_client} | options
    return openai.AsyncOpenAI(base_url=str(service.base_url.join("/v1")), **options)


def build_request(content="What does tea cost?", **fields):
    return {"model": "dfsdt", "messages": [{"role": "user", "content": content}]} | fields


async def list_tasks(service):
    return (await service.get("/tasks")).json()["items"]


@pytest.fixture
async def client(shop_service):
    async with create_sdk_client(shop_service) as sdk_client:
        yield sdk_client


async def test_a_conversation_becomes_one_task(client, shop_service, model):
    model.script = [make_call_response("price_for_shop", item="tea"), "3 coins."]
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]},
        {"role": "assistant", "content": None, "tool_calls": []},
        {"role": "assistant", "content": "That is tea."},
        {"role": "user", "name": ANN_KEY, "content": [{"type": "text", "text": "Its price?"}]},
    ]
    extras = {"temperature": 0.8, "max_tokens": 5, "tools": [], "extra_body": {"chat_id": "1"}}

    models = [entry.id async for entry in client.models.list()]
    completion = await client.chat.completions.create(model="dfsdt", messages=messages, **extras)

    assert models[0] == (await client.models.retrieve("auto")).id
    assert (completion.choices[0].message.content, completion.usage.total_tokens) == (
        "3 coins.",
        220,
    )
    task = await shop_service.get_task(completion.toolsolve["id"])
    assert (task["query"], task["solver"]) == ("Its price?", "dfsdt")
    prompt = model.requests[0]["messages"][-1]["content"]
    assert "Be brief.\nassistant: That is tea.\n\nIts price?" in prompt


async def test_a_stream_shows_steps_before_the_answer_exists(client, shop, model):
    model.script = [make_call_response("slow_for_shop", item="tea"), "3 coins."]
    request = build_request(stream=True, stream_options={"include_usage": True})

    chunks = []
    async for chunk in await client.chat.completions.create(**request):
        chunks.append(chunk)
        if "Calling slow_for_shop" in chunk.to_json():
            shop.response_gate.set()

    *content_chunks, last = chunks
    assert "".join(chunk.choices[0].delta.content or "" for chunk in content_chunks) == "3 coins."
    assert (content_chunks[-1].choices[0].finish_reason, last.usage.total_tokens) == ("stop", 220)


async def test_an_idle_stream_is_kept_alive_and_a_shutdown_is_an_error(settings, monkeypatch):
    monkeypatch.setattr(task_watcher, "IDLE_TIMEOUT_S", 0.02)
    async with (
        run_gateway(settings) as service,
        service.stream("POST", "/v1/chat/completions", json=build_request(stream=True)) as response,
    ):
        lines = []
        async for line in response.aiter_lines():
            lines += line.split("\n") if line else []
            if line.startswith(":"):
                service.stop.set()

    assert '"error"' in lines[-1] and "the task continues at /tasks/" in lines[-1]


async def test_a_task_that_did_not_answer_returns_the_reason(client, model):
    model.script = lambda _: make_call_response("price_for_shop", item="tea")
    request = build_request(extra_body={"toolsolve": {"limits": {"max_model_calls": 1}}})

    completion = await client.chat.completions.create(**request)
    async with client.chat.completions.stream(**request) as stream:
        streamed = [event.delta async for event in stream if event.type == "content.delta"]

    text = completion.choices[0].message.content
    assert text.startswith("No answer (exhausted): max_model_calls")
    assert (completion.choices[0].finish_reason, completion.toolsolve["status"]) == (
        "length",
        "exhausted",
    )
    assert "".join(streamed) == text


async def test_the_sdk_shows_the_message_of_each_error(settings):
    settings.api_keys = SecretStr(ANN_KEY)
    excessive_limits = {"toolsolve": {"limits": {"max_model_calls": 999}}}
    cases = [
        ("wrong", build_request(), 401, "the API key is not known"),
        (ANN_KEY, build_request(model="gpt"), 404, "'gpt' is not one of auto, program"),
        (ANN_KEY, build_request(messages=[]), 422, "no message has the role 'user'"),
        (ANN_KEY, build_request(" "), 422, "messages: String should have at least 1"),
        (ANN_KEY, build_request([{"type": "image_url"}]), 422, "must have the type 'text'"),
        (
            ANN_KEY,
            build_request(extra_body={"toolsolve": {"writes": "allow"}}),
            422,
            "unknown field",
        ),
        (
            ANN_KEY,
            build_request(extra_body={"toolsolve": {"samples": 99}}),
            422,
            "toolsolve.samples",
        ),
        (
            ANN_KEY,
            build_request(model="dfsdt", extra_body={"toolsolve": {"samples": 3}}),
            422,
            "samples=3 requires",
        ),
        (ANN_KEY, build_request(extra_body=excessive_limits), 422, "this key's maximum"),
    ]
    async with run_gateway(settings) as service, create_sdk_client(service) as client:
        for key, request, status, expected_message in cases:
            with pytest.raises(openai.APIStatusError, match=expected_message) as raised:
                await client.with_options(api_key=key).chat.completions.create(**request)
            assert raised.value.status_code == status
            assert expected_message in raised.value.body["message"]


async def test_a_retry_after_a_timeout_joins_the_first_task(client, shop_service, shop, model):
    model.script = [make_call_response("slow_for_shop", item="tea"), "3 coins."]
    attempts = []

    async def time_out_first_attempt(request):
        attempts.append(request)
        if len(attempts) == 1:
            request.extensions["timeout"] = {"read": 0.3}
        else:
            await wait_until(lambda: shop.received)
            shop.response_gate.set()

    http_client = openai.DefaultAsyncHttpxClient(event_hooks={"request": [time_out_first_attempt]})
    async with create_sdk_client(shop_service, http_client=http_client) as retrying_client:
        completion = await retrying_client.chat.completions.create(**build_request())

    assert (len(attempts), completion.choices[0].message.content) == (2, "3 coins.")
    assert len(await list_tasks(shop_service)) == 1


async def test_the_same_question_asked_again_is_a_new_task(client, shop_service, model):
    model.script = lambda _: "Noon."
    create = client.chat.completions.create

    await asyncio.gather(create(**build_request()), create(**build_request()))
    await create(**build_request(), extra_headers={"x-stainless-retry-count": "1"})

    assert len(await list_tasks(shop_service)) == 3


@pytest.mark.parametrize("instruction_chars", [10, 50_000])
def test_a_long_conversation_keeps_its_instructions_and_latest_turns(instruction_chars):
    messages = [
        {"role": "system", "content": "Be brief." + "!" * instruction_chars},
        {"role": "user", "content": "old " * 20_000},
        {"role": "assistant", "content": "The latest."},
        {"role": "user", "content": "And?"},
    ]

    context = build_solve_request(ChatRequest(messages=messages)).context

    assert context.startswith("Be brief.") and context.endswith("assistant: The latest.")
    assert len(context) == MAX_CONTEXT_CHARS


async def test_a_model_server_failure_is_an_error_without_its_url(client, shop_service, model):
    model.script = lambda _: web.json_response({"error": {"message": "no GPU"}}, status=400)
    create = client.with_options(max_retries=0).chat.completions.create

    with pytest.raises(openai.InternalServerError) as failure:
        await create(**build_request())
    with pytest.raises(openai.APIError) as stream_failure:
        [chunk async for chunk in await create(**build_request(stream=True))]

    response = failure.value.response
    task = await shop_service.get_task(response.json()["toolsolve"]["id"])
    assert (response.status_code, task["status"]) == (502, "failed")
    expected = {"message": task["error"], "type": "server_error", "code": "model_failed"}
    assert failure.value.body == stream_failure.value.body == expected
    assert "127.0.0.1" not in response.text


@pytest.mark.parametrize(
    ("result", "expected_content"),
    [
        (
            TaskResult(status="answered", answer="None.", truncated=True),
            "None.\n\nWarning: the model",
        ),
        (TaskResult(status="gave_up", error="no", error_code="not_found"), " [not_found]"),
    ],
)
async def test_a_response_shows_truncation_and_the_error_code(
    client, monkeypatch, result, expected_content
):
    set_ending(monkeypatch, result)

    completion = await client.chat.completions.create(**build_request(model="auto"))

    assert expected_content in completion.choices[0].message.content
    assert completion.toolsolve["truncated"] == result.truncated
    assert completion.toolsolve["error_code"] == result.error_code
