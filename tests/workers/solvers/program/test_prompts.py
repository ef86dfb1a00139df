"""The stubs that a model is shown, and the result types learned from earlier results."""

import re

import pytest
from pydantic import SecretStr

from tests.support.keys import ANN_KEY, BOB_KEY, ROOT_KEY
from tests.support.model import make_program_response
from tests.support.programs import get_prompt
from tests.support.service import run_service
from tests.support.sources import build_openapi_document, build_parameter
from tests.support.store_api import INTEGER, STRING, build_object_schema, build_operation

READ_PARCEL = "answer = get_parcel(id=len(list_customers()))['weight_grams']"


def find_stub(prompt, name):
    """Return the parameters and result of function `name`, with a named record type expanded."""
    parameters, result = re.search(rf"^def {name}\((.*)\) -> (.*):$", prompt, re.M).groups()
    types = dict(re.findall(r"^(\w+) = (.*)$", prompt, re.M))
    return parameters, re.sub(r"\w+", lambda word: types.get(word[0], word[0]), result)


async def test_stubs_show_enums_maps_and_rows_but_no_paging_parameters(run_programs, model):
    await run_programs("give_up()")

    parameters, result = find_stub(get_prompt(model), "list_orders")
    assert "status: Literal['open', 'paid', 'refunded']" in parameters
    assert "page" not in parameters
    assert result.startswith('list[{"id": int, "customer_id": int, "status": ')
    assert "'refunded'" in result
    assert find_stub(get_prompt(model), "get_rates") == ("", "dict[str, float]")
    assert find_stub(get_prompt(model), "get_customer")[0] == "id: int"


async def test_nested_and_non_python_parameters_are_typed_and_sent(
    store_service, run_programs, store, model
):
    operation = build_operation("find_parcels", **{"from": STRING, "sort-by": STRING})
    schema = build_object_schema(city=STRING, zone=INTEGER)
    operation["parameters"].append(build_parameter("where", schema=schema, style="deepObject"))
    document = build_openapi_document({"/get_rates": {"get": operation}})
    await store_service.put("/sources/post", json={"document": document, "base_url": store.url})

    await run_programs(
        "answer = find_parcels(from_=date(2026, 3, 1), sort_by='age', where={'zone': 4})"
    )

    parameters, _ = find_stub(get_prompt(model, 0), "find_parcels")
    assert all(part in parameters for part in ("from_: str", "sort_by: str", '"zone": int'))
    assert store.list_queries("get_rates") == [
        {"from": "2026-03-01", "sort-by": "age", "where[zone]": "4"}
    ]


async def test_a_full_name_works_beside_the_short_one(run_programs, store):
    task = await run_programs("answer = len(list_customers_for_store() + list_customers())")

    assert (task["answer"], len(store.received)) == ("6", 1)


async def test_an_ambiguous_short_name_is_not_offered(store_service, run_programs, store, model):
    document = build_openapi_document({"/get_manual": {"get": build_operation("get_rates")}})
    await store_service.put("/sources/bank", json={"document": document, "base_url": store.url})

    task = await run_programs("answer = get_rates()", "answer = get_rates_for_store()['SEK']")

    names = re.findall(r"^def (get_rates\w*)", get_prompt(model, 0), re.M)
    assert sorted(names) == ["get_rates_for_bank", "get_rates_for_store"]
    assert (task["answer"], store.received) == ("11.5", [("get_rates", {})])


@pytest.mark.parametrize("memory", [True, False])
async def test_a_later_task_is_shown_field_names_and_no_values(run_programs, model, memory):
    await run_programs(READ_PARCEL, memory=memory)
    await run_programs("give_up()", memory=memory)

    assert "weight_grams" not in get_prompt(model, 0)
    expected = '{"weight_grams": int, "courier": str, "scans": dict[str, str]}'
    assert (find_stub(get_prompt(model), "get_parcel")[1] == expected) == memory
    assert not re.search("Zephyr|Gothenburg|2026-03-0|Okafor", str(model.requests[-1]))


async def test_a_repair_is_shown_the_shape_of_the_failed_programs_result(run_programs, model):
    await run_programs(READ_PARCEL.replace("weight_grams", "mass"), READ_PARCEL, memory=False)

    assert "weight_grams" in find_stub(get_prompt(model), "get_parcel")[1]


async def test_shapes_are_not_shared_between_callers(settings, store, model):
    settings.api_keys = SecretStr(f"admin:{ROOT_KEY}, {ANN_KEY}, {BOB_KEY}")
    model.script = lambda _: make_program_response(READ_PARCEL)
    async with run_service(settings) as service:
        await store.register_source(service, headers={"Authorization": f"Bearer {ROOT_KEY}"})
        for key in (ANN_KEY, BOB_KEY, ANN_KEY):
            service.headers["Authorization"] = f"Bearer {key}"
            await service.solve(solver="program")

    assert ["courier" in str(request) for request in model.requests] == [False, False, True]
