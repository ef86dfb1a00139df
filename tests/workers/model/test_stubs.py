import ast
import warnings

from hypothesis import given
from hypothesis import strategies as st

from app.core.shapes import MAP_KEY
from app.core.tool import CALCULATOR
from workers.model.program_prompts import LARGE_MODEL_LIMITS, SMALL_MODEL_LIMITS
from workers.model.stubs import render_stubs
from workers.solvers.program.functions import assign_function_names

NAMES = st.sampled_from(["id", "from", "2fa", "sort-by", "a.b", "$top", "名前", 'a"b', "none"])
TYPES = st.sampled_from(["string", "integer", "number", "boolean", "array", "object"])
SHAPES = st.recursive(
    TYPES | st.sampled_from(["any", "'open'|'closed'", []]),
    lambda child: (
        st.lists(child, min_size=1, max_size=1)
        | st.fixed_dictionaries({MAP_KEY: child})
        | st.dictionaries(NAMES, child, max_size=5)
    ),
    max_leaves=10,
)
SCHEMAS = st.recursive(
    st.fixed_dictionaries(
        {},
        optional={
            "type": TYPES | st.lists(TYPES | st.just("null"), min_size=1, max_size=2),
            "enum": st.lists(st.text(max_size=3) | st.integers(), min_size=1, max_size=3),
            "description": st.text('ab "`\n.', max_size=8),
        },
    ),
    lambda child: (
        st.fixed_dictionaries({"type": st.just("array"), "items": child})
        | st.fixed_dictionaries({"properties": st.dictionaries(NAMES, child, max_size=2)})
        | st.fixed_dictionaries({"anyOf": st.lists(child, min_size=1, max_size=2)})
    ),
    max_leaves=4,
)


def build_tool(name, response=None, properties=None, description=""):
    parameters = {"type": "object", "properties": properties or {}}
    fields = {"name": name, "response": response, "description": description}
    return CALCULATOR.model_copy(update=fields | {"parameters": parameters})


TOOLS = st.builds(
    build_tool,
    st.sampled_from(["list_rows_for_a", "list_rows_for_b", "get_2_for_a", "sum_for_a", "class"]),
    SHAPES,
    st.dictionaries(NAMES, SCHEMAS, max_size=3),
    st.text('ab "`\n.', max_size=12),
)


@given(
    st.lists(TOOLS, max_size=3, unique_by=lambda tool: tool.name),
    st.sampled_from([SMALL_MODEL_LIMITS, LARGE_MODEL_LIMITS]),
)
def test_stubs_are_python_with_one_function_for_each_tool(tools, limits):
    stubs = render_stubs(assign_function_names(tools), {}, limits)

    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(stubs)
    functions = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}
    assert [len(function.args.args) for function in functions.values()] == [
        len(tool.parameters["properties"]) for tool in tools
    ]
    assert "```" not in stubs


def test_records_with_the_same_field_names_keep_their_own_types():
    tools = [
        build_tool("get_user_for_a", {"data": {"login": "string"}}),
        build_tool("get_invoice_for_a", {"data": {"amount": "number"}}),
    ]

    stubs = render_stubs(assign_function_names(tools), {}, LARGE_MODEL_LIMITS)

    assert '"login": str' in stubs
    assert '"amount": float' in stubs


def test_a_shared_record_type_is_defined_once():
    user = {"id": "integer", "login": "string"}
    tools = [build_tool("get_user_for_a", user), build_tool("list_users_for_a", [user])]

    assert render_stubs(assign_function_names(tools), {}, LARGE_MODEL_LIMITS).count("login") == 1
