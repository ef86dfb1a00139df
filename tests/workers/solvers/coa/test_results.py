"""The calls and task result of a chain with ambiguous, incomplete or truncated input."""

import pytest
from aiohttp import web

from app.core.events import ToolCall
from tests.support.chains import FakeSolverContext, build_tool
from tests.support.model import ScriptedResponse
from workers.solvers import auto, coa, cot
from workers.solvers.base import IncompleteReplyError

INCOMPLETE_REPLY = IncompleteReplyError("the reply reached its token limit")


@pytest.mark.parametrize(
    "text", ["swap x1 and y1", "y1 is the row, y2 the column", "see y1.txt now", "y7"]
)
async def test_a_placeholder_without_braces_is_text_in_a_write(text):
    context = FakeSolverContext(
        f'[echo(5) = y1] [send({{"body": ["{text}"]}}) = y2]', "It was sent."
    )
    await context.solve(coa)
    assert context.calls[-1][2] == {"value": {"body": [text]}}


async def test_a_placeholder_needs_no_braces_in_a_read():
    context = FakeSolverContext('[echo(5) = y1] [echo("y1 + y1") = y2] The answer is y2.')
    assert (await context.solve(coa)).answer == "5 + 5"


async def test_a_quoted_placeholder_that_could_be_text_sends_no_write():
    context = FakeSolverContext('[echo(5) = y1] [send(1) = y2] [send("y1") = y3]')
    assert 'write "{y1}"' in (await context.solve(coa)).error
    assert [name for _, name, _ in context.calls] == ["echo"]


async def test_a_quoted_placeholder_for_a_number_is_its_value():
    context = FakeSolverContext('[2 + 3 = y1] [send(value="y1") = y2]', "It was sent.")
    schema = {"properties": {"value": {"type": "number"}}}
    context.offered_tools = [
        build_tool("send", writes=True).model_copy(update={"parameters": schema})
    ]
    await context.solve(coa)
    assert context.calls == [("coa/y2", "send", {"value": 5})]


async def test_a_resumed_write_keeps_the_arguments_that_were_approved():
    context = FakeSolverContext(
        '[echo(5) = y1] [send("It costs y1") = y2] [send("y1") = y3]', "Both were sent."
    )
    approved_call = ToolCall(tool="send", arguments={"value": "It costs 5"})
    context.find_recorded_write = {"coa/y2": approved_call}.get
    await context.solve(coa)
    assert [arguments["value"] for _, _, arguments in context.calls] == [5, "It costs 5", 5]


@pytest.mark.parametrize(("length", "call_count"), [(200, 1), (201, 2)])
async def test_a_long_string_is_passed_to_the_conclusion_prompt(length, call_count):
    text = "a" * length
    context = FakeSolverContext(
        "[echo(0) = y1] The answer is y1.", "All a.", echo=lambda value: text
    )
    assert (await context.solve(coa)).answer == [text, "All a."][call_count - 1]
    assert len(context.text_requests) == call_count


@pytest.mark.parametrize(
    ("reply", "answer"),
    [("Order 42 is placed.",) * 2, ("42", "The change was made with send. Result: 42")],
)
async def test_the_answer_after_a_write_is_a_sentence(reply, answer):
    context = FakeSolverContext(
        "[send(1) = y1] The answer is y1.id.", reply, send=lambda value: {"id": 42}
    )
    assert (await context.solve(coa)).answer == answer
    assert context.text_requests[1].writes == ["y1"]


@pytest.mark.parametrize(
    "reply",
    [
        "It is [Jaws -Wiki-> y2].",
        "[y1 -NER(person)-> y2]",
        '[echo(value=[1, "a"]) = y2]',
        "[y2 = echo(y1.a[0])]",
        "[echo(0) = y1]",
        "It is {y1.a}.",
        "The answer is y1.",
        "It is [y1 + 2",
    ],
)
async def test_an_answer_with_an_unresolved_step_or_placeholder_is_rejected(reply):
    result = await FakeSolverContext("[echo(0) = y1]", reply).solve(coa)
    assert (result.status, result.error_code) == ("gave_up", "no_answer")


@pytest.mark.parametrize("reply", ["Use [max_of(3)].", "See [1] or [f(a=2)].", "It says [x = y9]."])
async def test_brackets_from_prose_or_a_result_are_kept_in_an_answer(reply):
    context = FakeSolverContext(
        "[echo(0) = y1]", reply, echo=lambda value: {"body": "Set [x = y9] first"}
    )
    assert (await context.solve(coa)).answer == reply


async def test_reasoning_that_ends_in_a_step_is_rejected():
    assert (
        await FakeSolverContext("The answer is [Jaws -Wiki-> y2]").solve(cot)
    ).status == "gave_up"


@pytest.mark.parametrize(
    ("solver", "replies"),
    [
        (coa, [["[send(-5) = y1] ", INCOMPLETE_REPLY]]),
        (coa, ["[echo(0) = y1]", ["It is 12", INCOMPLETE_REPLY]]),
        (cot, [["The answer is 12", INCOMPLETE_REPLY]]),
    ],
)
async def test_an_incomplete_reply_is_rejected_and_sends_no_write(solver, replies):
    context = FakeSolverContext(*replies)
    result = await context.solve(solver)
    assert (result.status, result.error_code) == ("gave_up", "incomplete_reply")
    assert "send" not in [name for _, name, _ in context.calls]


async def test_auto_passes_the_reads_of_an_incomplete_plan_to_dfsdt():
    context = FakeSolverContext(
        ["[echo(1) = y1] [echo(y1 + 1) = y2] [send(3) = y3]", INCOMPLETE_REPLY]
    )
    context.recorded_paths = ["coa"]
    assert (await context.solve(auto)).answer == "searched"
    assert [result.value for result in context.states[0].hint.known] == [1, 2]


async def test_a_plan_that_reaches_the_token_limit_sends_no_write(shop_service, shop, model):
    model.script = [
        ScriptedResponse('[order_for_shop(item="tea") = y1]\nThen', finish_reason="length")
    ]
    task = await shop_service.solve(solver="coa", writes="allow")
    assert (task["error_code"], shop.received) == ("incomplete_reply", [])


@pytest.mark.parametrize(
    ("plan", "error_code"),
    [
        ("NO TOOL", "no_tool"),
        ("[echo(1) = y1]\n**NO TOOL** can do the rest.", "no_tool"),
        ("[guess(1) = y1]", "no_tool"),
        ("The answer is WRITES DENIED.", "writes_denied"),
    ],
)
async def test_a_plan_without_the_tool_that_it_needs_gives_up(plan, error_code):
    result = await FakeSolverContext(plan).solve(coa)
    assert (result.status, result.error_code) == ("gave_up", error_code)


async def test_the_plan_prompt_mentions_withheld_writes_and_calling_one_fails(
    shop_service, shop, model
):
    model.script = ['[order_for_shop(item="tea") = y1] The answer is y1.']
    task = await shop_service.solve(solver="coa")
    assert "withheld" in model.requests[0]["messages"][-1]["content"]
    assert (task["status"], task["error_code"], shop.received) == ("gave_up", "writes_denied", [])


@pytest.fixture
async def long_price_list(shop_service, shop, servers):
    """Make the `price` operation return more rows than fit in an event or a prompt."""
    rows = [{"id": index, "note": f"{index} " + "x" * 300} for index in range(3000)]

    async def list_prices(_):
        return web.json_response({"rows": rows})

    shop.url = await servers.start([web.get("/price", list_prices), *shop.get_routes()])
    await shop.register_source(shop_service)
    return rows


async def test_a_chain_computes_on_the_full_value(shop_service, shop, model, long_price_list):
    model.script = [
        '[price_for_shop(item="all") = y1] [y1.rows = y2] [stock_for_shop(y2[-1].note) = y3] '
        "[y1.rows.length + y2[2500].id = y4] The answer is y4."
    ]
    task = await shop_service.solve(solver="coa")
    assert (task["answer"], task["truncated"]) == ("5500", False)
    assert shop.received == [("stock", long_price_list[-1]["note"])]


async def test_an_answer_from_a_truncated_result_is_marked_truncated(
    shop_service, model, long_price_list
):
    model.script = ['[price_for_shop(item="all") = y1] The answer is y1.', "None"]
    task = await shop_service.solve(solver="coa")
    assert (task["answer"], task["truncated"]) == ("None", True)
