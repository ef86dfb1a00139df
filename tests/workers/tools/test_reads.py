import asyncio

import pytest
from aiohttp import web

from app.core.events import ToolCall
from app.core.tool import CALCULATOR
from tests.support.executor import OK_HANDLER, make_json_handler
from workers.exceptions import LimitExceededError
from workers.tools.validation import coerce_arguments


async def test_a_read_is_recorded_before_it_is_sent_and_costs_one_redis_command(
    harness, api, redis_client
):
    task, events_at_send = harness.create_task(), []
    api.replies["price"] = [
        lambda request: events_at_send.extend(task._events) or OK_HANDLER(request)
    ]
    await harness.list_dead_tools()
    await redis_client.redis.config_resetstat()
    result = await task.call_operation("price", n=1)
    commands = await redis_client.redis.info("commandstats")
    assert (result.outcome, result.value, result.served) == ("ok", {"price": 5}, "sent")
    assert [event.type for event in events_at_send] == ["call"]
    assert [event.type for event in await task.list_events()] == ["call", "result"]
    assert {name: stats["calls"] for name, stats in commands.items() if "config" not in name} == {
        "cmdstat_mget": 1
    }


async def test_the_calculator_returns_values_and_errors(harness):
    harness.tools["calculator"] = CALCULATOR
    task = harness.create_task()
    valid = await task.run_call(ToolCall(tool="calculator", arguments={"expression": "6 * 7"}))
    division_by_zero = await task.run_call(
        ToolCall(tool="calculator", arguments={"expression": "1 / 0"})
    )
    empty = await task.run_call(ToolCall(tool="calculator", arguments={}), skip_validation=True)
    assert (valid.value, division_by_zero.outcome, empty.outcome) == (42, "rejected", "invalid")


async def test_arguments_without_their_closing_brace_are_never_sent(harness, api):
    incomplete_call = ToolCall(tool="price_for_shop", arguments=None, written='{"n": 1')
    result = await harness.create_task().run_call(incomplete_call)
    assert (result.outcome, result.served, api.count_requests("price")) == ("invalid", "unsent", 0)
    assert "one complete JSON object" in result.error


@pytest.mark.parametrize(
    ("name", "arguments", "expected_error"),
    [
        ("price", {"n": "many"}, 'n: "many" is not of type "integer"'),
        ("price", {"count": 1}, "unknown argument count (it takes n, q)"),
        ("item", {}, '"n" is a required property'),
        ("prise", {}, "Did you mean price_for_shop"),
        ("pay", {}, "changes data"),
    ],
)
async def test_an_invalid_call_returns_a_corrective_error(
    harness, api, name, arguments, expected_error
):
    result = await harness.create_task().call_operation(name, **arguments)
    assert (result.outcome, dict(api.requests)) == ("invalid", {})
    assert expected_error in result.error


@pytest.mark.parametrize(
    ("json_type", "written", "expected"),
    [
        ("integer", "5", 5),
        ("integer", "5.0", 5),
        ("integer", 5.5, 5.5),
        ("integer", True, True),
        ("number", "2.5", 2.5),
        ("number", "1e999", "1e999"),
        ("boolean", "True", True),
        ("string", 90210, "90210"),
        ("string", "007", "007"),
        ("array", "red", ["red"]),
        ("array", '["a", "b"]', ["a", "b"]),
    ],
)
def test_only_unambiguous_values_are_coerced(json_type, written, expected):
    tool = CALCULATOR.model_copy(update={"parameters": {"properties": {"x": {"type": json_type}}}})
    assert repr(coerce_arguments({"x": written}, tool)) == repr({"x": expected})


async def test_skip_validation_skips_the_schema_but_not_the_url_checks(harness, api):
    task = harness.create_task()
    assert (await task.call_operation("item", n="many", skip_validation=True)).ok
    assert (await task.call_operation("item", n="..", skip_validation=True)).outcome == "invalid"
    assert [request.path for request in api.requests["item"]] == ["/item/many"]


async def test_identical_reads_are_sent_once_in_flight_or_finished(harness, api):
    task = harness.create_task()
    results = await asyncio.gather(
        task.call_operation("price", n=5), task.call_operation("price", n="5", q=None)
    )
    results.append(await task.call_operation("price", n=5))
    assert [result.served for result in results] == ["sent", "reused", "reused"]
    assert await task.list_events("result") == results
    assert (api.count_requests("price"), task.journal.usage.tool_calls) == (1, 1)


async def test_without_memory_nothing_is_reused(harness, api):
    api.replies["price"] = [make_json_handler(200, {"price": 5}, {"Cache-Control": "max-age=60"})]
    await harness.create_task().call_operation("price")
    task = harness.create_task(memory=False)
    assert [(await task.call_operation("price")).served for _ in range(2)] == ["sent", "sent"]


async def test_a_resumed_task_neither_resends_nor_recounts_a_call(harness, api):
    first = harness.create_task()
    result = await first.call_operation("price", path="a", n=1)
    resumed = harness.create_task(await first.list_events(), limits={"max_tool_calls": 1})
    assert await resumed.call_operation("price", path="a", n=1) == result
    assert (await resumed.call_operation("price", path="elsewhere", n=1)).served == "reused"
    with pytest.raises(LimitExceededError):
        await resumed.call_operation("price", n=2)
    assert (api.count_requests("price"), len(await resumed.list_events())) == (1, 1)


async def test_a_slow_api_blocks_no_other_call(harness, api):
    release = asyncio.Event()

    async def wait_for_release(request):
        await release.wait()
        return web.json_response(1)

    api.replies["price"] = [wait_for_release]
    slow_calls = asyncio.gather(
        *(harness.create_task().call_operation("price") for _ in range(120))
    )
    assert (await harness.create_task().call_operation("stock")).ok
    release.set()
    assert all(result.ok for result in await slow_calls)
