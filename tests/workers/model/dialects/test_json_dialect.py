import jsonschema_rs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.core.events import ModelAction, ResultEvent, ToolCall
from app.core.settings import Settings
from app.core.tool import CALCULATOR
from workers.model.base import Choice
from workers.model.dialects.json import JsonDialect
from workers.solvers.base import BacktrackContext, SearchState, Turn

DIALECT = JsonDialect(Settings())


def build_tool(name, description="", /, **properties):
    fields = {
        key: {"type": schema} if isinstance(schema, str) else schema
        for key, schema in properties.items()
    }
    parameters = {"type": "object", "properties": fields, "required": list(fields)}
    return CALCULATOR.model_copy(
        update={"name": name, "description": description, "parameters": parameters}
    )


FIND = build_tool("find_for_shop", "Search customers by name", name="string")
FIND = FIND.model_copy(update={"operation": "findCustomer"})
LOOK_UP = build_tool("look_up_for_shop", "Look up a customer by name", name="string")
ORDERS = build_tool("orders_for_shop", "List orders", customerId="integer")
STOCK = build_tool("stock_for_shop", "Units in stock", sku="string")
CONVERT = build_tool(
    "convert_for_shop", "Convert money", amount="number", to={"enum": ["EUR", "USD"]}
)
TOOLS = [FIND, LOOK_UP, ORDERS, STOCK, CONVERT, CALCULATOR]


def build_find_turn(value=None, **outcome):
    call = ToolCall(tool=FIND.name, arguments={"name": "Ann"})
    result = ResultEvent(
        path="p", **call.model_dump(), **{"outcome": "ok", "value": value} | outcome
    )
    return Turn(BacktrackContext(), ModelAction(calls=[call]), [result])


def is_allowed(state, step):
    return jsonschema_rs.is_valid(DIALECT.build_prompt(state).schema, step)


def build_step(tool, **arguments):
    return {"tool": tool.name, "arguments": arguments}


def test_schema_allows_only_offered_tools_and_valid_arguments():
    state = SearchState("Convert 5 pounds", TOOLS, excluded_tools=frozenset({FIND.name}))
    assert is_allowed(state, build_step(CONVERT, amount=5, to="EUR"))
    assert not is_allowed(state, build_step(CONVERT, amount=5, to="GBP"))
    assert not is_allowed(state, build_step(CONVERT, amount=5))
    assert not is_allowed(state, build_step(FIND, name="Ann"))


def test_identifier_must_come_from_a_result():
    initial_state = SearchState("What did Ann buy?", TOOLS)
    assert not is_allowed(initial_state, build_step(ORDERS, customerId=1))
    assert not is_allowed(initial_state, build_step(STOCK, sku="Ann"))

    state_with_result = SearchState(
        initial_state.question, TOOLS, [build_find_turn([{"id": 17, "last": "kettle"}])]
    )
    assert is_allowed(state_with_result, build_step(ORDERS, customerId=17))
    assert is_allowed(state_with_result, build_step(STOCK, sku="kettle"))
    assert not is_allowed(state_with_result, build_step(ORDERS, customerId=1))


@pytest.mark.parametrize("sku", ["KT-204", "KETTLE", "'kettle'", "a.b@c.example", "204"])
def test_an_identifier_may_come_from_the_question(sku):
    assert is_allowed(
        SearchState(f"Is {sku} in stock?", TOOLS), build_step(STOCK, sku=sku.strip("'"))
    )


def test_identifier_is_unrestricted_if_no_tool_can_look_it_up():
    assert is_allowed(
        SearchState("Is kettle in stock?", [STOCK, CALCULATOR]), build_step(STOCK, sku="kettle")
    )


def test_amount_requires_a_quantity_in_the_question():
    step = build_step(CONVERT, amount=12, to="EUR")
    assert not is_allowed(SearchState("What does Ann owe in euros?", TOOLS), step)
    assert is_allowed(SearchState("What is twelve pounds in euros?", TOOLS), step)


def test_only_failures_allow_a_give_up_but_not_an_answer():
    failed = SearchState(
        "Who?", TOOLS, hint=BacktrackContext([build_find_turn(outcome="unavailable", error="503")])
    )
    assert is_allowed(failed, {"give_up": "It is down."})
    assert not is_allowed(failed, {"answer": "Ann"})
    assert f"Use {LOOK_UP.name} instead" in DIALECT.build_prompt(failed).content[-1]["content"]


def test_identifier_of_one_entity_is_not_allowed_for_another():
    order = build_tool("order_for_shop", "Get an order", orderId="integer")
    state = SearchState("Who placed order #7?", [ORDERS, order])
    assert is_allowed(state, build_step(order, orderId=7))
    assert not is_allowed(state, build_step(ORDERS, customerId=7))


def test_uncalled_relevant_tool_is_required_before_an_answer():
    history = [build_find_turn({"sku": "KT-204", "price": 39})]
    stock = SearchState("How many kettles are in stock?", TOOLS, history)
    assert is_allowed(stock, build_step(STOCK, sku="KT-204"))
    assert not is_allowed(stock, {"answer": "39"})
    assert is_allowed(SearchState("What is the kettle's price?", TOOLS, history), {"answer": "39"})


def test_reference_key_does_not_cover_a_question_about_its_entity():
    state = SearchState("How big is Ann's order?", TOOLS, [build_find_turn({"order_id": 3})])
    assert not is_allowed(state, {"answer": "3"})


def test_ungrounded_name_is_rejected_once():
    history = [build_find_turn({"id": 17, "town": "Linz"})]
    validate_action = DIALECT.build_prompt(
        SearchState("Who is Ann's boss?", TOOLS, history)
    ).validate_action
    grounded, ungrounded = (
        ModelAction(answer="It is Ann of Linz."),
        ModelAction(answer="It is John Doe."),
    )
    assert validate_action(grounded) == grounded
    assert validate_action(ungrounded).answer is None

    retry_state = SearchState(
        "Who is Ann's boss?",
        TOOLS,
        history,
        BacktrackContext([Turn(BacktrackContext(), validate_action(ungrounded), [])]),
    )
    assert is_allowed(retry_state, build_step(ORDERS, customerId=17))
    assert not is_allowed(retry_state, {"answer": "Anyone"})
    assert DIALECT.build_prompt(retry_state).validate_action(ungrounded) == ungrounded


def test_answer_with_an_id_instead_of_a_name_is_rejected():
    def is_rejected(question):
        state = SearchState(question, TOOLS, [build_find_turn({"parent_id": 903})])
        return (
            DIALECT.build_prompt(state).validate_action(ModelAction(answer="It is 903.")).mistake
            is not None
        )

    assert is_rejected("Who raised Ann?")
    assert not is_rejected("What is the id of who raised Ann?")


def test_first_call_must_match_the_coded_entity():
    state = SearchState("What has customer C-7 in stock?", TOOLS)
    assert is_allowed(state, build_step(FIND, name="C-7"))
    assert not is_allowed(state, build_step(STOCK, sku="C-7"))


def test_answer_is_required_after_two_failed_siblings():
    turn = build_find_turn({"town": "Linz"})
    state = SearchState("Where?", TOOLS, [turn], BacktrackContext([turn, turn]))
    assert is_allowed(state, {"answer": "Linz"})
    assert not is_allowed(state, build_step(LOOK_UP, name="Ann"))


def test_write_is_never_required():
    tools = [FIND, STOCK.model_copy(update={"writes": True})]
    assert is_allowed(
        SearchState("Is it in stock?", tools, [build_find_turn("KT-204")]), {"answer": "No"}
    )


def test_not_found_lookup_requires_a_key_from_another_result():
    not_found_turn = build_find_turn(outcome="rejected", status=404)
    assert not is_allowed(
        SearchState("Who?", TOOLS, hint=BacktrackContext([not_found_turn])),
        build_step(FIND, name="Bob"),
    )

    call = ToolCall(tool=LOOK_UP.name, arguments={"name": "Ann"})
    result = ResultEvent(
        path="p", **call.model_dump(), outcome="ok", value=[{"city": "Rye", "customer": "Ann Lee"}]
    )
    state = SearchState(
        "Who?",
        TOOLS,
        [Turn(BacktrackContext([not_found_turn]), ModelAction(calls=[call]), [result])],
    )
    assert is_allowed(state, build_step(FIND, name="Ann Lee"))
    assert not is_allowed(state, build_step(FIND, name="Rye"))
    assert not is_allowed(state, {"answer": "Ann"})


def test_entity_in_the_question_and_a_result_is_looked_up_by_that_value():
    depot = build_tool("depot_for_shop", "Details", name="string").model_copy(
        update={"operation": "depot"}
    )
    state = SearchState(
        "How big is Ann's depot?", [FIND, depot], [build_find_turn({"depot": "Rye"})]
    )

    assert is_allowed(state, build_step(depot, name="Rye"))
    assert not is_allowed(state, build_step(depot, name="Ann"))
    assert not is_allowed(state, {"answer": "Rye"})


def test_trailing_not_found_result_is_omitted_from_the_prompt():
    call = ToolCall(tool=STOCK.name, arguments={"sku": "7"})
    not_found = ResultEvent(
        path="p", **call.model_dump(), outcome="rejected", status=404, error="no such sku"
    )
    hint = BacktrackContext([Turn(BacktrackContext(), ModelAction(calls=[call]), [not_found])])
    state = SearchState("Who is Ann?", TOOLS, [build_find_turn({"age": 7})], hint)

    assert "no such sku" not in str(DIALECT.build_prompt(state).content)
    assert not is_allowed(state, build_step(STOCK, sku="7"))


def test_unavailable_tool_is_replaced_by_a_similar_one():
    state = SearchState(
        "Who is Ann?", TOOLS, hint=BacktrackContext([build_find_turn(outcome="unavailable")])
    )

    assert is_allowed(state, build_step(LOOK_UP, name="Ann"))
    assert not is_allowed(state, build_step(FIND, name="Ann"))


def test_prompt_is_append_only_and_omits_repeated_calls():
    turn = build_find_turn({"id": 17})
    first = DIALECT.build_prompt(SearchState("Who?", TOOLS)).content
    second = DIALECT.build_prompt(SearchState("Who?", TOOLS, [turn])).content
    sibling = SearchState("Who?", TOOLS, [turn], BacktrackContext([turn]), frozenset({FIND.name}))
    assert second[: len(first)] == first
    assert DIALECT.build_prompt(sibling).content == second
    assert DIALECT.parse_response(Choice(second[-2]["content"])) == turn.move


@pytest.mark.parametrize(
    ("text", "action"),
    [
        ('```json\n{"answer": 0}\n```', ModelAction(answer="0")),
        ('{"give_up": "No tool."}', ModelAction(text="No tool.", gave_up=True)),
        ('{"tool": "now"}', ModelAction(calls=[ToolCall(tool="now", arguments={})])),
    ],
)
def test_steps_are_parsed(text, action):
    assert DIALECT.parse_response(Choice(text)) == action


FRAGMENTS = ["{", "}", "[", "]", ":", ",", '"tool"', '"arguments"', '"answer"', "1", "null", "NaN"]


@given(st.lists(st.sampled_from(FRAGMENTS)).map("".join) | st.text())
def test_any_response_becomes_exactly_one_kind_of_action(text):
    action = DIALECT.parse_response(Choice(text))
    assert sum(map(bool, (action.calls, action.answer, action.gave_up, action.mistake))) == 1


SCHEMAS = st.recursive(
    st.sampled_from([True, {}, {"type": ["string", "null"]}, {"enum": [1, "a"]}, {"const": None}]),
    lambda inner: st.one_of(
        st.builds(lambda schema: {"type": "array", "items": schema}, inner),
        st.builds(lambda schema: {"anyOf": schema}, st.lists(inner, min_size=1, max_size=2)),
        st.builds(lambda schema: {"type": "object", "properties": {"id": schema}}, inner),
    ),
    max_leaves=4,
)


@given(SCHEMAS, st.text(max_size=40))
def test_any_tool_produces_a_valid_schema(schema, question):
    prompt = DIALECT.build_prompt(SearchState(question, [build_tool("odd", id=schema)]))
    assert jsonschema_rs.meta.is_valid(prompt.schema)
