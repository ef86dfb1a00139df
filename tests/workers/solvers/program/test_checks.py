"""A mistake that is found before a run costs no API call, and becomes a hint."""

import pytest

from tests.support.programs import get_prompt, list_program_errors

REPAIRED = "answer = len(list_customers())"


@pytest.mark.parametrize(
    ("mistake", "subject"),
    [
        ("answer = list_invoices()", "list_invoices"),
        ("answer = list_customers(city='Lagos')", "city"),
        ("answer = list_orders(page=2)", "page"),
        ("def list_orders():\n    return []\nanswer = list_orders()", "list_orders"),
        ("list_orders = lambda: []\nanswer = list_orders()", "list_orders"),
        ("answer = get_customer(id=701)", "701"),
        ("answer = get_customer(701)", "701"),
        ("owner = 701\nanswer = list_orders(customer_id=owner)", "701"),
        ("import os\nanswer = os.getcwd()", "os"),
        ("answer = (", "SyntaxError"),
    ],
)
async def test_a_rejected_program_makes_no_call(run_programs, store, model, mistake, subject):
    task = await run_programs(f"get_rates()\n{mistake}", REPAIRED)

    error, _ = list_program_errors(task)
    assert subject in error
    assert error in get_prompt(model)
    assert (task["answer"], store.received) == ("3", [("list_customers", {})])


@pytest.mark.parametrize("call", ["get_customer()", "list_orders(status='lost')"])
async def test_invalid_arguments_are_not_sent_and_cannot_be_caught(run_programs, store, call):
    task = await run_programs(f"try:\n    {call}\nexcept Exception:\n    answer = 0", REPAIRED)

    assert (task["answer"], store.received) == ("3", [("list_customers", {})])


@pytest.mark.parametrize(
    ("request_fields", "is_known"),
    [
        ({"query": "Who is customer #701?"}, True),
        ({"query": "Who is it?", "context": "We spoke about 701."}, True),
        ({"query": "Who placed order 17010?"}, False),
        ({"query": "Who paid 701.50?"}, False),
    ],
)
async def test_an_identifier_must_be_a_whole_token_of_the_request(
    run_programs, request_fields, is_known
):
    task = await run_programs("answer = get_customer(id=701)['name']", **request_fields)

    assert (list_program_errors(task)[0] is None) == is_known
    assert task["answer"] == "Bo Lind"  # After the hint, a repeated identifier may be read.


async def test_an_identifier_from_an_earlier_result_is_accepted(run_programs):
    task = await run_programs("print(list_customers())", "answer = get_customer(id=701)['name']")

    assert (task["answer"], list_program_errors(task)) == ("Bo Lind", [None, None])


@pytest.mark.parametrize(
    ("mistake", "subject"),
    [
        ("answer = sum(c['country'] == 'sweden' for c in list_customers())", "'Sweden'"),
        ("answer = sum(c.get('nation') == 'Sweden' for c in list_customers())", "nation"),
    ],
)
async def test_a_comparison_that_cannot_match_is_repaired(run_programs, mistake, subject):
    task = await run_programs(
        mistake, "answer = sum(c['country'] == 'Sweden' for c in list_customers())"
    )

    assert subject in list_program_errors(task)[0]
    assert task["answer"] == "2"


@pytest.mark.parametrize(
    ("program", "subject"),
    [("answer = [0] * 10**10", "memory"), ("def f(): return f()\nanswer = f()", "Recursion")],
)
async def test_the_worker_continues_after_a_sandbox_limit(run_programs, program, subject):
    task = await run_programs(program, REPAIRED)

    assert subject in list_program_errors(task)[0]
    assert task["answer"] == "3"
