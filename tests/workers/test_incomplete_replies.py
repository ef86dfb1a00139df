"""A response that the model server ended early is recorded, but never used."""

import json

import pytest
from aiohttp import web

from tests.support.model import ScriptedResponse, make_call_response
from tests.support.service import filter_steps, run_service

FINISH_REASONS = ["length", "content_filter", "error"]
FINISH = 'Action: Finish\nAction Input: {"return_type": "give_answer", "final_answer": "12'
WRITES = {
    "tools": ScriptedResponse(calls=(("order_for_shop", {"item": "tea"}),)),
    "json": ScriptedResponse(json.dumps({"tool": "order_for_shop", "arguments": {"item": "tea"}})),
    "toolllama": ScriptedResponse('Action: order_for_shop\nAction Input: {"item": "tea"}'),
}
ANSWERS = {
    "tools": ScriptedResponse("12"),
    "json": ScriptedResponse('{"answer": "12"}'),
    "toolllama": ScriptedResponse(FINISH),
}


@pytest.mark.parametrize("dialect", WRITES)
async def test_an_incomplete_reply_yields_no_call_and_no_answer(settings, shop, model, dialect):
    settings.dialect = dialect
    async with run_service(settings) as service:
        await shop.register_source(service)
        for reason in FINISH_REASONS:
            replies = [WRITES[dialect], ANSWERS[dialect], ANSWERS[dialect]]
            model.script = [ScriptedResponse(reply.text, reply.calls, reason) for reply in replies]

            task = await service.solve(solver="dfsdt", writes="allow")

            assert (task["status"], task["error_code"]) == ("gave_up", "incomplete_reply")
            assert [step["incomplete"] for step in filter_steps(task, "thought")] == [reason] * 3
            assert (task["usage"]["completion_tokens"], shop.received) == (30, [])


@pytest.mark.parametrize("solver", ["cot", "coa", "react"])
async def test_an_incomplete_text_is_no_answer(service, model, solver):
    model.script = lambda _: ScriptedResponse("The answer is 12", finish_reason="length")

    task = await service.solve(solver=solver)

    assert (task["answer"], task["error_code"]) == (None, "incomplete_reply")


@pytest.mark.parametrize(
    "choice",
    [
        {"finish_reason": "content_filter"},
        {"finish_reason": "stop", "message": {"content": None, "refusal": "Not this."}},
    ],
)
async def test_a_filtered_reply_is_incomplete(service, model, choice):
    model.script = lambda _: web.json_response({"choices": [choice]})

    assert (await service.solve(solver="dfsdt"))["error_code"] == "incomplete_reply"


async def test_an_incomplete_reply_replays_as_incomplete(shop_service, shop, model):
    incomplete = ScriptedResponse(
        calls=(("order_for_shop", {"item": "te"}),), finish_reason="length"
    )
    model.script = [incomplete, make_call_response("order_for_shop", item="tea"), "Ordered."]
    paused = await shop_service.solve(solver="dfsdt", writes="ask")

    await shop_service.decide_write(paused["id"], approved=True)

    task = await shop_service.wait_for_task(paused["id"])
    assert (task["answer"], task["usage"]["model_calls"]) == ("Ordered.", 3)
    assert shop.received == [("order", "tea")]
