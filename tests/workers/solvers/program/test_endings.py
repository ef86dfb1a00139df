"""A task that cannot find the answer says why, and is never `answered` with a guess."""

import pytest
from aiohttp import web

from tests.support.model import ScriptedResponse, make_program_response
from tests.support.programs import get_outcome, get_prompt, list_program_errors
from tests.support.store_api import ORDERS

BOTH_MODEL_SIZES = pytest.mark.parametrize("dialect", ["tools", "json"])
COUNT_ORDERS = "try:\n    answer = len(list_orders())\nexcept BaseException:\n    answer = 0"


@pytest.mark.parametrize(
    ("status", "error_code"), [(409, "api_failed"), (404, "not_found"), (401, "needs_credential")]
)
async def test_an_api_failure_ends_the_task_with_its_code(run_programs, store, status, error_code):
    store.fail_operation("list_customers", status)

    task = await run_programs("answer = len(list_customers())")

    assert get_outcome(task) == ("gave_up", error_code, None)
    assert "the ledger is locked" in task["error"]
    assert len(store.received) == 1


async def test_a_dead_tool_is_not_offered_to_the_next_program(run_programs, store, model):
    store.fail_operation("get_rates", 401, "API key is missing")

    await run_programs("answer = get_rates()", "give_up('No rates.')")

    assert ["def get_rates(" in get_prompt(model, index) for index in (0, 1)] == [True, False]


@pytest.mark.parametrize(
    "programs",
    [
        ["answer = len(list_orders())", "answer = 42"],
        [COUNT_ORDERS],
        ["try:\n    list_orders()\nexcept Exception as error:\n    print(error)", "answer = 42"],
        ["list_customers()\nanswer = len(list_orders())", "list_customers()\nanswer = 42"],
    ],
    ids=["replaced", "caught", "printed", "beside_another_read"],
)
async def test_a_guess_after_an_api_failure_is_not_an_answer(run_programs, store, programs):
    store.fail_operation("list_orders", 409)

    assert get_outcome(await run_programs(*programs)) == ("gave_up", "api_failed", None)


async def test_the_model_writes_the_answer_after_a_caught_failure(run_programs, store, model):
    store.fail_operation("get_parcel", 409, id="1001")
    program = """
        answer = 0
        for order in list_orders()[:3]:
            try:
                answer += get_parcel(id=order["id"])["weight_grams"]
            except Exception:
                pass
    """

    task = await run_programs(program, conclusion="4004 g, without parcel 1001.")

    assert task["answer"] == "4004 g, without parcel 1001."
    assert "4004" in get_prompt(model)
    assert "the ledger is locked" in get_prompt(model)


@BOTH_MODEL_SIZES
@pytest.mark.parametrize(
    "program",
    [
        "answer = list_customers(name='Zed Moss')[0]['country']",
        "answer = next(c['country'] for c in list_customers() if c['name'] == 'Zed Moss')",
    ],
)
async def test_an_empty_lookup_ends_not_found(run_programs, program):
    task = await run_programs(program)

    assert get_outcome(task) == ("gave_up", "not_found", None)
    assert "Zed Moss" in task["error"]


@pytest.mark.parametrize("dialect", ["json"])
@pytest.mark.parametrize(
    "programs",
    [
        ["rows = list_customers(name='Zed Moss')\nanswer = rows[0]['country'] if rows else 'Peru'"],
        ["answer = list_customers(name='Zed Moss')[0]['id']", "answer = 12"],
        ["print(list_customers(name='Zed Moss'))", "answer = 'Peru'"],
    ],
    ids=["default", "replaced", "printed"],
)
async def test_a_small_models_guess_after_an_empty_lookup_is_not_an_answer(run_programs, programs):
    task = await run_programs(*programs, query="Where does Zed Moss live?")

    assert (task["status"], task["answer"]) == ("gave_up", None)


@BOTH_MODEL_SIZES
@pytest.mark.parametrize(
    "program",
    [
        "answer = len(list_orders(status='refunded'))",
        "answer = sum(o['status'] == 'refunded' for o in list_orders())",
    ],
)
async def test_zero_rows_for_a_documented_enum_value_is_an_answer(run_programs, program):
    assert get_outcome(await run_programs(program)) == ("answered", None, "0")


@pytest.mark.parametrize("dialect", ["json"])
@pytest.mark.parametrize("guess", ["'Bo Lind'", "42", "['Ada', 'Bo']"])
async def test_a_small_models_constant_is_not_an_answer(run_programs, guess):
    task = await run_programs(f"answer = {guess}")

    assert (task["status"], task["answer"]) == ("gave_up", None)


async def test_a_large_model_may_answer_without_a_tool(run_programs):
    assert (await run_programs("answer = 'Paris'"))["answer"] == "Paris"


@pytest.mark.parametrize(
    ("reply", "error_code"),
    [
        ("There are 42 orders.", "no_answer"),
        (make_program_response("orders = list_orders()"), "no_answer"),
        (make_program_response("answer = None"), "no_answer"),
        (
            ScriptedResponse(make_program_response("answer = 1"), finish_reason="length"),
            "incomplete_reply",
        ),
    ],
    ids=["prose", "no_answer_variable", "none", "token_limit"],
)
async def test_a_reply_without_a_result_is_not_an_answer(store_service, model, reply, error_code):
    model.script = lambda _: reply

    task = await store_service.solve(solver="program")

    assert get_outcome(task) == ("gave_up", error_code, None)


async def test_an_incomplete_list_cannot_be_caught(run_programs, store):
    async def repeat_first_page(_):
        return web.json_response({"items": ORDERS[:20], "total": len(ORDERS)})

    store.overrides["list_orders"] = repeat_first_page

    task = await run_programs(f"list_customers()\n{COUNT_ORDERS}", conclusion="0")

    assert get_outcome(task) == ("gave_up", "api_failed", None)


async def test_the_call_limit_cannot_be_caught(run_programs, store):
    task = await run_programs(COUNT_ORDERS, conclusion="0", limits={"max_tool_calls": 2})

    assert (task["status"], task["answer"]) == ("gave_up", None)
    assert "limit" in task["error"]
    assert len(store.received) <= 2


async def test_a_loop_over_the_call_limit_is_reported_before_it_is_sent(run_programs, store):
    task = await run_programs(
        "answer = sum(get_parcel(id=n)['weight_grams'] for n in range(500))",
        "answer = len(list_customers())",
    )

    assert "max_tool_calls" in list_program_errors(task)[0]
    assert (task["answer"], len(store.received)) == ("3", 1)


async def test_a_model_that_only_prints_reaches_max_depth(run_programs, model):
    task = await run_programs("print(list_customers())", limits={"max_depth": 2})

    assert (get_outcome(task), len(model.requests)) == (("exhausted", "limit_exceeded", None), 2)


@pytest.mark.parametrize("solver", ["program", "auto"])
@pytest.mark.parametrize("function", ["cancel_order", "cancel_order_for_store"])
async def test_a_withheld_write_ends_writes_denied(run_programs, store, model, function, solver):
    task = await run_programs(
        f"try:\n    {function}(id=1001)\nexcept Exception:\n    pass\nanswer = 'Cancelled.'",
        query="Cancel order 1001.",
        solver=solver,
    )

    assert (get_outcome(task), store.received) == (("gave_up", "writes_denied", None), [])
    assert '"writes"' in task["error"]
    assert "cancel_order" not in get_prompt(model, 0)


@pytest.mark.parametrize(
    ("function", "error_code"), [("ask_user", "needs_input"), ("give_up", "no_tool")]
)
async def test_ask_user_and_give_up_end_the_task_uncaught(
    run_programs, model, function, error_code
):
    task = await run_programs(
        f"try:\n    {function}('Which branch?')\nexcept BaseException:\n    pass\nanswer = 1",
        solver="auto",
    )

    assert (get_outcome(task), len(model.requests)) == (("gave_up", error_code, None), 1)
    assert "Which branch?" in task["error"]
