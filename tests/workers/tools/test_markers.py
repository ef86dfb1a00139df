import pytest
from aiohttp import web

from app.core.task import SolveRequest
from app.core.truncation import truncate_json
from tests.support.executor import RunningTask, make_json_handler


@pytest.mark.parametrize("name", ["pay", "price"])
async def test_a_redacted_value_is_not_sent_back(harness, api, name):
    await harness.add_source(auth={"bearer": "a-long-secret-token"})
    api.replies["stock"] = [make_json_handler(200, {"note": "the token is a-long-secret-token."})]
    task = harness.create_task(writes="allow")
    note = (await task.call_operation("stock")).value["note"]
    result = await task.call_operation(name, q=note)
    assert (result.outcome, api.count_requests(name)) == ("invalid", 0)
    assert "[redacted]" in result.error


@pytest.mark.parametrize(
    "value", ["x" * 500, list(range(500)), {f"key{index}": index for index in range(500)}]
)
async def test_a_truncated_value_is_not_written(harness, api, value):
    task, text = harness.create_task(writes="allow"), f"Copy of {truncate_json(value, 100)}, edited"
    assert (await task.call_operation("pay", q=text)).outcome == "invalid"
    assert (await task.call_operation("price", q=text)).ok
    assert api.count_requests("pay") == 0


async def test_a_marker_from_the_query_is_text_until_a_read_returns_one(harness, api):
    api.replies["stock"] = [make_json_handler(200, {"note": "key: [redacted]"})]
    task = RunningTask(harness, (), SolveRequest(query="Set q to [redacted].", writes="allow"))
    assert (await task.call_operation("pay", q="[redacted]")).ok
    await task.call_operation("stock")
    assert (await task.call_operation("pay", q="key: [redacted]")).outcome == "invalid"


@pytest.mark.parametrize("media_type", ["image/png", "application/octet-stream"])
async def test_the_placeholder_of_a_binary_response_is_not_written(harness, api, media_type):
    api.replies["stock"] = [lambda _: web.Response(body=b"\x89\0\xff", content_type=media_type)]
    task = harness.create_task(writes="allow")
    placeholder = (await task.call_operation("stock")).value
    assert (
        (await task.call_operation("pay", q=placeholder)).outcome,
        api.count_requests("pay"),
    ) == ("invalid", 0)
