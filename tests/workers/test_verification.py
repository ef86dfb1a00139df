"""A task's status and `error_code` match the outcomes of its tool calls."""

import pytest
from aiohttp import web

from tests.support.model import ScriptedResponse, make_call_response
from tests.support.servers import wait_until
from tests.support.service import filter_steps
from tests.support.shop import DOCUMENT
from workers.refusal_detection import states_inability

PRICE = make_call_response("price_for_shop", item="tea")
ORDER = make_call_response("order_for_shop", item="tea")
TICKET_ID = {"name": "id", "in": "path", "required": True, "schema": {"type": "integer"}}
STATUS = {"name": "status", "in": "query", "required": True, "schema": {"type": "integer"}}
NOTE = {"name": "note", "in": "query", "schema": {"type": "string"}}
PARAMETERS = [TICKET_ID, STATUS, NOTE]
TICKETS = {
    "openapi": "3.1.0",
    "info": {"title": "Tickets", "version": "1"},
    "paths": {"/{id}": {"post": {"operationId": "close", "parameters": PARAMETERS}}},
}


@pytest.fixture
async def tickets(service, servers):
    """A service with one write tool, whose API returns the status in the call's arguments.

    With a `note`, it always returns 200.
    """

    async def respond(request):
        if not (status := int(request.query["status"])):
            request.transport.abort()
        return web.json_response(
            {"id": 1}, status=200 if "note" in request.query else status or 200
        )

    url = await servers.start([web.post("/{id}", respond)])
    response = await service.put("/sources/tickets", json={"document": TICKETS, "base_url": url})
    response.raise_for_status()
    return service


def close_ticket(id, status, **arguments):
    return make_call_response("close_for_tickets", id=id, status=status, **arguments)


def get_outcome(task):
    return task["status"], task["error_code"]


@pytest.mark.parametrize("solver", ["auto", "dfsdt", "react", "coa", "cot"])
async def test_missing_tool_refusal_becomes_a_give_up(service, model, solver):
    model.script = lambda _: "I have no tool for that."

    task = await service.solve("Book a flight.", solver=solver)

    assert get_outcome(task) == ("gave_up", "no_tool")
    assert (task["answer"], task["error"]) == (None, "I have no tool for that.")


@pytest.mark.parametrize(
    "script",
    [
        [make_call_response("give_up", reason="Kein Werkzeug", code="writes_denied")] * 3,
        [make_call_response("give_up", reason="Kein Werkzeug")] * 3,
        ["Sorry, I can't do that."],
        [PRICE, "Tea costs 3, but I am unable to order it."],
        [ORDER, "Ordered."],
    ],
)
async def test_withheld_writes_are_reported_to_the_model_and_the_user(shop_service, model, script):
    model.script = list(script)

    task = await shop_service.solve("Order tea.", solver="dfsdt")

    assert get_outcome(task) == ("gave_up", "writes_denied")
    assert '"writes"' in task["error"]
    assert "withheld" in model.requests[0]["messages"][0]["content"]


@pytest.mark.parametrize(
    "answer",
    [
        "It costs 3.",
        "I can't find a discount, so it costs 3.",
        "It costs 3. I don't have access to its history.",
    ],
)
async def test_a_read_is_answered_although_writes_were_withheld(shop_service, model, answer):
    model.script = [PRICE, answer]

    task = await shop_service.solve("Give me the price of tea.", solver="dfsdt")

    assert (task["answer"], task["error_code"]) == (answer, None)
    assert filter_steps(task, "tools")[0]["writes_withheld"]


async def test_refused_write_overrides_the_model_answer(shop_service, model):
    model.script = [ORDER, "I ordered the tea."]
    paused = await shop_service.solve("Order tea.", solver="dfsdt", writes="ask")

    await shop_service.decide_write(paused["id"], approved=False)

    task = await shop_service.wait_for_task(paused["id"])
    assert (*get_outcome(task), task["answer"]) == ("gave_up", "refused", None)


@pytest.mark.parametrize(
    ("status", "code"),
    [(403, "needs_credential"), (404, "not_found"), (422, "api_failed"), (500, "api_failed")],
)
async def test_an_answer_cannot_claim_a_failed_write(tickets, model, status, code):
    both = ScriptedResponse(calls=close_ticket(1, 200).calls + close_ticket(2, status).calls)
    model.script = [both, "Both are closed."]

    task = await tickets.solve(solver="dfsdt", writes="allow")

    assert (*get_outcome(task), task["answer"]) == ("gave_up", code, None)
    assert task["error"].count('Applied: close_for_tickets({"id":1') == 1


async def test_answer_lists_a_write_with_no_response(tickets, model):
    model.script = [close_ticket(1, 0), "Closed."]

    task = await tickets.solve(solver="dfsdt", writes="allow")

    assert task["answer"].startswith("Closed.\n\nOutcome unknown: close_for_tickets(")


async def test_a_write_retried_with_an_added_argument_is_corrected(tickets, model):
    model.script = [close_ticket(1, 422), close_ticket(1, 422, note="Fixed"), "Closed."]

    assert (await tickets.solve(solver="dfsdt", writes="allow"))["answer"] == "Closed."


@pytest.mark.parametrize("later_id", [1, 2])
async def test_answer_lists_a_failed_write_that_preceded_a_different_one(tickets, model, later_id):
    model.script = [close_ticket(1, 422), close_ticket(later_id, 200), "Closed."]

    task = await tickets.solve(solver="dfsdt", writes="allow")

    assert task["answer"].startswith('Closed.\n\nNot applied: close_for_tickets({"id":1')


@pytest.mark.parametrize(
    ("script", "limits", "outcome"),
    [
        ([make_call_response("give_up", code="needs_input")] * 3, {}, ("gave_up", "needs_input")),
        ([make_call_response("give_up", code=["unlisted"])] * 3, {}, ("gave_up", "no_tool")),
        (
            [make_call_response("missing_for_shop", item="x"), "I couldn't find it."],
            {},
            ("gave_up", "not_found"),
        ),
        ([PRICE, "I have no tool for that."], {}, ("gave_up", "no_tool")),
        ([""] * 3, {}, ("gave_up", "no_answer")),
        ([PRICE], {"max_model_calls": 1}, ("exhausted", "limit_exceeded")),
        ([PRICE], {"max_depth": 1, "max_children": 1}, ("exhausted", "limit_exceeded")),
    ],
)
async def test_every_other_result_has_an_error_code(shop_service, model, script, limits, outcome):
    model.script = list(script)

    assert get_outcome(await shop_service.solve(solver="dfsdt", limits=limits)) == outcome


async def test_a_read_repeated_indefinitely_exhausts_max_depth(shop_service, model):
    model.script = lambda _: PRICE

    task = await shop_service.solve("Price tea.", solver="dfsdt")

    assert get_outcome(task) == ("exhausted", "limit_exceeded")
    assert task["error"] == "max_depth (6) was reached"


@pytest.mark.parametrize(
    ("query", "response"), [("Price tea.", ""), ("Who won?", "I have no tool for that.")]
)
async def test_an_unrelated_give_up_has_no_advice_on_writes(shop_service, model, query, response):
    model.script = lambda _: response

    task = await shop_service.solve(query, solver="dfsdt")

    assert task["status"] == "gave_up"
    assert '"writes"' not in task["error"]


async def test_a_chain_reports_the_arguments_of_a_withheld_write(shop_service, model):
    model.script = ['[price_for_shop(item="tea") = y1] [order_for_shop(2, item=y1.item) = y2]']

    task = await shop_service.solve("Order tea.", solver="coa")

    assert 'Not applied: order_for_shop({"0":2,"item":"tea"})' in task["error"]


@pytest.mark.parametrize(
    ("response", "limits", "code"),
    [
        (make_call_response("give_up", code="needs_input"), {}, "needs_input"),
        (ScriptedResponse("Order", finish_reason="length"), {}, "incomplete_reply"),
        (PRICE, {"max_model_calls": 1}, "limit_exceeded"),
        (None, {}, "model_failed"),
    ],
)
async def test_every_error_lists_the_applied_writes(shop_service, model, response, limits, code):
    responses = [ORDER]
    model.script = lambda _: responses.pop() if responses else response or web.Response(status=400)

    task = await shop_service.solve("Order tea.", solver="dfsdt", writes="allow", limits=limits)

    assert task["error_code"] == code
    assert task["error"].endswith('. Applied: order_for_shop({"item":"tea"}).')


async def test_a_cancelled_task_lists_the_applied_writes(shop_service, model):
    model.script = [ORDER, make_call_response("order_for_shop", item="milk")]
    task_id = (await shop_service.solve("Order both.", solver="dfsdt", writes="ask"))["id"]
    await shop_service.decide_write(task_id, approved=True)

    async def is_paused_again():
        return len(filter_steps(await shop_service.get_task(task_id), "approval")) == 2

    await wait_until(is_paused_again)

    task = (await shop_service.post(f"/tasks/{task_id}/cancel")).json()

    assert task["error"].endswith('. Applied: order_for_shop({"item":"tea"}).')


@pytest.mark.parametrize(
    ("solver", "status", "outcome", "has_text"),
    [
        ("dfsdt", 404, ("gave_up", "not_found"), True),
        ("dfsdt", 401, ("gave_up", "needs_credential"), False),
        ("react", 400, ("gave_up", "api_failed"), False),
        ("toolbench", 400, ("answered", None), True),
    ],
)
async def test_an_answer_needs_a_successful_call_if_any_was_made(
    service, servers, model, solver, status, outcome, has_text
):
    async def respond(_):
        return web.json_response({"message": "error"}, status=status)

    url = await servers.start([web.get("/price", respond)])
    await service.put("/sources/shop", json={"document": DOCUMENT, "base_url": url})
    model.script = [PRICE, "Tea is not sold."]

    task = await service.solve("What does tea cost?", solver=solver)

    assert get_outcome(task) == outcome
    assert ("Tea is not sold." in (task["answer"] or task["error"])) == has_text


@pytest.mark.parametrize(
    ("query", "writes", "note"),
    [
        ("Bestell Tee.", "allow", "\n\nNo change was made."),
        ("What does tea cost? Order it.", "ask", "\n\nNo change was made."),
        ("List my orders.", "allow", ""),
    ],
)
async def test_an_answer_notes_that_no_write_was_sent(shop_service, model, query, writes, note):
    model.script = [PRICE, "Tea was ordered."]

    task = await shop_service.solve(query, solver="dfsdt", writes=writes)

    assert task["answer"] == f"Tea was ordered.{note}"


async def test_model_failure_omits_the_server_address(service, model):
    error = {"error": {"message": f"upstream {model.url} failed"}}
    model.script = lambda _: web.json_response(error, status=400)

    task = await service.solve(solver="dfsdt")

    assert get_outcome(task) == ("failed", "model_failed")
    assert "127.0.0.1" not in task["error"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I\N{RIGHT SINGLE QUOTATION MARK}m sorry, but I cannot book flights.", True),
        ("Unfortunately I don't have access to flight data.", True),
        ("There is no tool available for this.", True),
        ("None of the available tools can do this.", True),
        ("I'm not able to help with that.", True),
        ("Unable to complete the request.", True),
        ("You cannot book a flight without a passport.", False),
        ('In French, "I cannot help" is "Je ne peux pas aider".', False),
        ("Dear Ann, I cannot attend on Monday.", False),
        ("Assembly needs no tools.", False),
    ],
)
def test_states_inability_matches_only_first_person_refusals(text, expected):
    assert states_inability(text, "Book a flight.") == expected
