import re

import pytest

from app.core.truncation import truncate_json
from tests.support.chains import FakeSolverContext, build_tool
from tests.support.data import ROOT
from tests.support.model import make_call_response, make_program_response
from tests.support.service import filter_steps
from workers.solvers import auto, coa, cot
from workers.solvers.base import ModelProfile
from workers.solvers.text_requests import NOT_FOUND

SMALL_PROFILE = ModelProfile(max_tools=8, is_small=True)
WORD_PROBLEM = "Ada buys 3 lamps and 4 desks. How much does she pay?"
PASSAGES = {
    "director of Jaws": [{"title": "Jaws", "text": "Jaws is by Steven Spielberg."}],
    "Steven Spielberg birthplace": [{"title": "Spielberg", "text": "Born in Cincinnati."}],
}
DOCUMENT_TOOLS = {
    "search": lambda query: PASSAGES[query],
    "entities": lambda text, kind: ["Jaws", "Steven Spielberg"],
}


@pytest.mark.parametrize(
    "final_sentence", ["", "The answer is y1.", "The answer is 42.", "The answer is y1.a or y1.b."]
)
async def test_a_conclusion_is_generated_unless_the_stated_answer_is_one_scalar(final_sentence):
    context = FakeSolverContext(f'[echo({{"a": 1, "b": 2}}) = y1] {final_sentence}', "It is 2.")
    assert (await context.solve(coa)).answer == "It is 2."
    assert [value for _, value in context.text_requests[1].findings] == [{"a": 1, "b": 2}]


@pytest.mark.parametrize(
    ("second_reply", "status"),
    [("She has [y1 + 5 = y2] cats", "gave_up"), ("[3 + 4 = y1] gave 7 cats", "answered")],
)
async def test_a_conclusion_may_repeat_only_resolved_steps(second_reply, status):
    context = FakeSolverContext("She has [3 + 4 = y1] cats, and", second_reply)
    assert (await context.solve(coa)).status == status


async def test_a_truncated_value_is_not_the_answer():
    context = FakeSolverContext(
        "[echo(1) = y1] The answer is y1.",
        NOT_FOUND,
        echo=lambda value: truncate_json("a" * 999, 99),
    )
    assert (await context.solve(coa)).status == "gave_up"


async def test_a_multi_hop_question_follows_an_entity_and_cites_its_passages():
    chain = "[director of Jaws -Wiki-> y5] [y5 -NER(person)-> y6] [y6 birthplace -Wiki-> y7]"
    context = FakeSolverContext(chain, "Cincinnati [2] [9]", **DOCUMENT_TOOLS)
    result = await context.solve(coa, "Where was the director of Jaws born?")
    assert result.answer == "Cincinnati\n\nSources: Spielberg"
    assert context.calls[1][2] == {"text": "Jaws is by Steven Spielberg.", "kind": "person"}


async def test_cot_searches_once_when_the_request_names_documents():
    context = FakeSolverContext("Spielberg [1]", **DOCUMENT_TOOLS)
    result = await context.solve(cot, "director of Jaws", tools=["wiki"])
    assert (result.answer, len(context.calls)) == ("Spielberg\n\nSources: Jaws", 1)


async def test_coa_answers_directly_when_no_tool_is_needed():
    context = FakeSolverContext("Paris [the city] is the capital.")
    assert (await context.solve(coa)).answer == "Paris [the city] is the capital."


async def test_auto_uses_dfsdt_for_a_model_that_writes_no_code():
    context = FakeSolverContext(profile=ModelProfile(max_tools=8, writes_code=False))
    assert (await context.solve(auto)).answer == "searched"


async def test_a_chain_with_hidden_tools_may_not_use_an_ungrounded_number():
    context = FakeSolverContext("[3 * 45 = y1] The answer is y1.", profile=SMALL_PROFILE)
    assert "uses 45" in (await context.solve(coa, WORD_PROBLEM)).error
    assert context.text_requests[0].tools == []


async def test_the_documented_example_runs():
    documentation = (ROOT / "docs/solvers.md").read_text()
    context = FakeSolverContext(re.search(r"```text\n(.*?)```", documentation, re.DOTALL)[1])
    context.offered_tools = [
        build_tool("find_city_for_geo", "name"),
        build_tool("forecast_for_weather", "lat"),
    ]
    context.answers = {
        "find_city_for_geo": lambda name: {"items": [{"lat": 59.9, "name": "Oslo"}]},
        "forecast_for_weather": lambda lat, label: {"celsius": 20},
    }
    assert (await context.solve(coa)).answer == "68"
    assert context.calls[1][2] == {"lat": 59.9, "label": "near Oslo"}


@pytest.mark.parametrize("placeholder", ["y1.item", '"y1.item"', 'item="{y1.item}"'])
async def test_a_dependent_chain_runs_through_the_service(shop_service, shop, model, placeholder):
    model.script = [
        f'[price_for_shop(item="tea, [green]") = y1] [stock_for_shop({placeholder}) = y2] '
        "[y1.price * y2.stock = y3] The answer is y3."
    ]
    task = await shop_service.solve(solver="coa")
    assert (task["answer"], task["usage"]["model_calls"]) == ("144", 1)
    assert shop.received == [("price", "tea, [green]"), ("stock", "tea, [green]")]
    assert [step["name"] for step in filter_steps(task, "placeholder")] == ["y1", "y2", "y3"]


async def test_a_missing_field_falls_back_to_dfsdt_without_repeating_a_call(
    shop_service, shop, model
):
    model.script = [
        make_program_response('order_for_shop(item="tea")'),
        '[price_for_shop(item="tea") = y1] [stock_for_shop(item=y1.name) = y2] The answer is y2.',
        make_call_response("stock_for_shop", item="tea"),
        "3 are left.",
    ]
    task = await shop_service.solve(writes="allow")
    assert task["answer"] == "3 are left."
    assert shop.received == [("price", "tea"), ("stock", "tea")]
    assert (
        "y1 has no field name; it has item, price" in filter_steps(task, "backtrack")[1]["reason"]
    )
    assert "price" in str(model.requests[2]["messages"])


async def test_samples_share_their_prompt_and_their_calls(shop_service, shop, model):
    model.script = lambda _: '[price_for_shop(item="tea") = y1] The answer is y1.price.'
    task = await shop_service.solve(solver="coa", samples=5)
    assert (task["answer"], len(model.requests), len(shop.received)) == ("3", 3, 1)
    assert all(request["messages"] == model.requests[0]["messages"] for request in model.requests)


async def test_a_chain_resumes_after_approval_and_repeats_nothing(shop_service, shop, model):
    model.script = [
        '[price_for_shop(item="tea") = y1] [order_for_shop(item=y1.item) = y2] '
        "[y2.order + 1 = y3] The answer is y3.",
        "Ordered.",
    ]
    paused_task = await shop_service.solve(solver="coa", writes="ask")
    assert (paused_task["status"], shop.received) == ("awaiting_approval", [("price", "tea")])
    await shop_service.decide_write(paused_task["id"], approved=True)
    task = await shop_service.wait_for_task(paused_task["id"])
    assert (task["answer"], shop.received) == ("Ordered.", [("price", "tea"), ("order", "tea")])
    assert [step["name"] for step in filter_steps(task, "placeholder")] == ["y1", "y2", "y3"]
