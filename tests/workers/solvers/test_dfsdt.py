"""The order in which the search visits nodes, with a fake model and fake tools."""

import asyncio

from app.core.events import ModelAction, ResultEvent, ToolCall
from app.core.task import SolveRequest
from app.core.tool import CALCULATOR
from workers.solvers import dfsdt
from workers.solvers.base import ModelProfile, SolverContext

GIVE_UP = ModelAction(text="nothing helps", gave_up=True)


def make_calls(*tools, **arguments):
    return ModelAction(calls=[ToolCall(tool=tool, arguments=arguments) for tool in tools])


def make_answer(text):
    return ModelAction(answer=text)


class FakeSearchContext:
    """Returns scripted actions. `broken` fails, `gone` has a dead API, and other tools succeed."""

    profile = ModelProfile(max_tools=8)
    writes_withheld = False

    def __init__(self, *actions):
        self.actions = list(actions)
        self.states_by_path = {}
        self.backtracks = []
        self.sent_signatures = []
        self.running_count = self.max_running_count = 0
        apis = {"good": "a", "other": "a", "broken": "a", "gone": "b", "gone_too": "b"}
        self.offered_tools = [
            CALCULATOR.model_copy(update={"name": name, "api": api}) for name, api in apis.items()
        ]

    async def sample_actions(self, paths, state):
        self.states_by_path |= dict.fromkeys(paths, state)
        return [self.actions.pop(0) for _ in paths]

    async def call_tool(self, path, call, skip_validation=False):
        self.running_count += 1
        self.max_running_count = max(self.max_running_count, self.running_count)
        await asyncio.sleep(0)
        self.running_count -= 1
        served = "reused" if call.signature in self.sent_signatures else "sent"
        self.sent_signatures.append(call.signature)
        fields = {
            "broken": {"outcome": "rejected", "error": "404"},
            "gone": {"outcome": "dead", "error": "not subscribed", "dead": "api"},
        }.get(call.tool, {"outcome": "ok", "value": 1})
        return ResultEvent(path=path, **call.model_dump(), served=served, **fields)

    async def search_tools(self, path, query):
        return []

    async def solve(self, solver="dfsdt", **options):
        request = SolveRequest(query="?", solver=solver, **options)

        def record_backtrack(event):
            self.backtracks.append(event.path)

        return await dfsdt.solve(SolverContext("?", request, self, self, record_backtrack, None))


async def test_a_failed_turn_backtracks_to_a_sibling_whose_hint_contains_it():
    context = FakeSearchContext(make_calls("broken"), make_calls("good"), make_answer("yes"))

    result = await context.solve()

    assert (result.status, result.answer) == ("answered", "yes")
    assert list(context.states_by_path) == ["dfsdt/0", "dfsdt/1", "dfsdt/1.0"]
    assert context.backtracks == ["dfsdt/0"]
    assert [turn.results[0].error for turn in context.states_by_path["dfsdt/1"].hint.tried] == [
        "404"
    ]


async def test_results_are_kept_after_a_backtrack():
    context = FakeSearchContext(
        make_calls("good"),
        make_calls("other"),
        GIVE_UP,
        GIVE_UP,
        GIVE_UP,
        GIVE_UP,
        make_answer("yes"),
    )

    await context.solve(limits={"max_children": 2})

    state_after_backtrack = context.states_by_path["dfsdt/1"]
    assert state_after_backtrack.history == ()
    assert [result.tool for result in state_after_backtrack.hint.known] == ["other"]


async def test_the_tools_of_a_dead_api_are_excluded():
    context = FakeSearchContext(make_calls("gone"), make_answer("no"))

    await context.solve()

    assert context.states_by_path["dfsdt/1"].excluded_tools == {"gone", "gone_too"}


async def test_a_repeated_call_is_a_dead_end():
    context = FakeSearchContext(make_calls("good"), make_calls("good"), make_answer("yes"))

    await context.solve()

    assert context.backtracks == ["dfsdt/0.0"]
    assert context.states_by_path["dfsdt/0.1"].excluded_tools == {"good"}


async def test_the_calls_of_one_turn_run_concurrently():
    context = FakeSearchContext(make_calls("good", "other", "broken"), make_answer("yes"))

    await context.solve()

    assert (context.max_running_count, context.backtracks) == (3, [])


async def test_parallel_siblings_run_concurrently_and_share_results():
    context = FakeSearchContext(
        make_calls("broken"), make_calls("good"), make_calls("other"), *[make_answer("yes")] * 3
    )

    result = await context.solve(expand="parallel")

    assert (result.answer, context.max_running_count) == ("yes", 3)
    assert "other" in [result.tool for result in context.states_by_path["dfsdt/1.0"].hint.known]


async def test_a_duplicate_sibling_is_not_explored():
    context = FakeSearchContext(*[make_calls("good")] * 2, *[GIVE_UP] * 2)

    await context.solve(expand="parallel", limits={"max_children": 2})

    assert context.backtracks == ["dfsdt/0.0", "dfsdt/0.1", "dfsdt/0", "dfsdt/1"]


async def test_siblings_that_may_write_never_run_concurrently():
    context = FakeSearchContext(make_calls("good"), make_answer("yes"))

    await context.solve(expand="parallel", writes="allow")

    assert list(context.states_by_path) == ["dfsdt/0", "dfsdt/0.0"]


async def test_the_give_up_error_lists_successful_and_failed_tools():
    context = FakeSearchContext(make_calls("good", "broken"), GIVE_UP)

    result = await context.solve(limits={"max_children": 1})

    assert result.status == "gave_up"
    assert all(part in result.error for part in ("nothing helps", "good", "broken failed: 404"))


async def test_a_search_that_fails_only_by_max_depth_is_exhausted():
    context = FakeSearchContext(make_calls("good", n=1), make_calls("good", n=2))

    result = await context.solve(limits={"max_depth": 2, "max_children": 1})

    assert (result.status, result.error) == ("exhausted", "max_depth (2) was reached")


async def test_react_treats_errors_as_observations():
    context = FakeSearchContext(make_calls("broken"), make_calls("good"), make_answer("yes"))

    await context.solve("react")

    assert list(context.states_by_path) == ["dfsdt/0", "dfsdt/0.0", "dfsdt/0.0.0"]


async def test_toolbench_unwinds_two_levels_after_a_give_up():
    context = FakeSearchContext(
        make_calls("broken"), make_calls("good"), GIVE_UP, make_answer("yes")
    )

    await context.solve("toolbench")

    assert list(context.states_by_path) == ["dfsdt/0", "dfsdt/0.0", "dfsdt/0.0.0", "dfsdt/0.1"]
    assert not any(state.constrained for state in context.states_by_path.values())
