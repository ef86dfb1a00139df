import ast

from app.core.events import ResultEvent
from tests.support.toolllama import build_tool
from workers.solvers.base import FullResult
from workers.solvers.program.observations import Observations
from workers.solvers.program.review import find_omitted_condition
from workers.solvers.program.suggestions import (
    suggest_filter,
    suggest_key_lookup,
    suggest_name_lookup,
)

PART = {"code": "string", "title": "string", "isActive": "boolean"}
LIST_PARTS = build_tool("list_parts", {"search": {"type": "string"}}, response=[PART])
GET_PART = build_tool("get_part", {"code": {"type": "string"}}, ["code"], response=PART)
TOOLS = [LIST_PARTS, GET_PART]


def build_result(tool, **arguments):
    return ResultEvent(path="p", tool=tool, arguments=arguments, outcome="ok")


def test_a_name_given_as_a_key_suggests_searching_the_list():
    def suggest(value):
        tree = ast.parse(f"get_part(code={value!r})")
        return suggest_name_lookup(build_result("get_part", code=value), tree, TOOLS)

    assert "for row in list_parts() if row[\"title\"] == 'Hinge'" in suggest("Hinge")
    assert suggest("HG-204") is None


def test_a_key_given_to_a_search_suggests_the_tool_that_takes_it():
    observations = Observations()
    observations.add_value({"code": "HG-204"})

    def suggest(value):
        outcomes = [FullResult(build_result("list_parts", search=value), [])]
        return suggest_key_lookup(outcomes, observations, TOOLS)

    assert "get_part(code=" in suggest("HG-204")
    assert suggest("Hinge") is None


def test_an_unknown_argument_suggests_another_tool_or_a_filter():
    by_key, by_field = ast.parse("f(code=key, title='Hinge')", mode="eval").body.keywords

    assert suggest_filter(LIST_PARTS, by_key, TOOLS) == "Use get_part(code=key)"
    assert "row[\"title\"] == 'Hinge'" in suggest_filter(LIST_PARTS, by_field, TOOLS)


def test_a_boolean_field_that_only_the_question_names_is_reported():
    outcomes = [FullResult(build_result("list_parts"), [{"isActive": True}])]

    assert "isActive" in str(find_omitted_condition("How many are active?", "len(x)", outcomes))
    assert find_omitted_condition("How many are active?", 'p["isActive"]', outcomes) is None
    assert find_omitted_condition("How many are there?", "len(x)", outcomes) is None
