"""What the solver does for a small model, which follows only concrete hints."""

import pytest

from tests.support.programs import get_outcome, get_prompt, list_program_errors


@pytest.fixture
def dialect():
    return "json"


def fence(*programs):
    return [f"```python\n{program}\n```" for program in programs]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ('answer = len(list_customers(country="Sweden"))', "2"),
        ('countries = ["Sweden", "Nigeria"]\nanswer = len(list_customers(country=countries))', "3"),
        ('answer = list_customers(id=list_orders()[1]["customer_id"])[0]["name"]', "Bo Lind"),
    ],
)
async def test_a_field_passed_as_an_argument_filters_the_rows(code, expected, store_service, model):
    model.script = fence(code)

    task = await store_service.solve(solver="program")

    assert get_outcome(task) == ("answered", None, expected)


async def test_a_record_stands_for_its_id(store_service, model):
    model.script = fence("answer = len(list_orders(customer_id=list_customers()[0]))")

    assert (await store_service.solve(solver="program"))["answer"] == "22"


@pytest.mark.parametrize(
    ("code", "expected_hint"),
    [
        ('answer = get_customer(id="Bo Lind")["country"]', "is a name, not an id"),
        (
            "ids = [700]\nanswer = len(list_orders(customer_id=n for n in ids))",
            "[row for n in ids for row in list_orders(customer_id=n)]",
        ),
        (
            'answer = next(c for c in list_customers() if c["country"] == "Sweden")["name"]',
            "2 rows have country 'Sweden'",
        ),
        (
            'answer = sum(c["country"] in ["Sweden", "Niger"] for c in list_customers())',
            "no row has country 'Niger'; some values are 'Nigeria'",
        ),
    ],
)
async def test_a_repair_gets_a_concrete_hint_in_a_fresh_prompt(
    code, expected_hint, store_service, model
):
    model.script = fence(code, "answer = len(list_customers())")

    task = await store_service.solve("Where does Bo Lind live?", solver="program")

    assert task["answer"] == "3"
    assert expected_hint in get_prompt(model)
    assert code not in get_prompt(model)


async def test_a_tool_that_is_down_is_dropped_without_a_note(store_service, store, model):
    store.fail_operation("get_rates", 503)
    model.script = fence("answer = get_rates()", "answer = len(list_customers())")

    task = await store_service.solve(solver="program")

    assert "503" in list_program_errors(task)[0]
    assert "get_rates" in get_prompt(model, 0)
    assert "get_rates" not in get_prompt(model, 1)


async def test_auto_does_not_search_over_a_list_that_the_model_cannot_read(store_service, model):
    model.script = fence(*(f"answer = list_orders()[0]['total'] / {n}" for n in ("0", "0.0", "-0")))

    task = await store_service.solve()

    assert get_outcome(task) == ("gave_up", "no_answer", None)
    assert len(model.requests) == 3


async def test_an_answer_computed_from_invented_values_is_a_guess(store_service, model):
    model.script = lambda _: fence("answer = datetime.now().year - 1990")[0]

    task = await store_service.solve("How old is Bo Lind?", solver="program")

    assert get_outcome(task) == ("gave_up", "no_tool", None)


async def test_auto_searches_after_a_give_up_if_a_tool_is_untyped(store_service, model):
    search_steps = ['{"tool": "get_manual_for_store", "arguments": {}}', '{"answer": "30 days"}']
    model.script = [*fence('give_up("No field.")'), *search_steps]

    task = await store_service.solve("What does the manual say?")

    assert get_outcome(task) == ("answered", None, "30 days")
