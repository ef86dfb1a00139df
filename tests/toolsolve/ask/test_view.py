import io

from rich.console import Console

from app.core.events import (
    BacktrackEvent,
    CallEvent,
    PlaceholderEvent,
    ProgramEvent,
    ResultEvent,
    RetryEvent,
    ThoughtEvent,
)
from toolsolve.ask.view import StepView


def render_events(*events, width=80):
    output = io.StringIO()
    view = StepView(Console(file=output, width=width, color_system=None))
    for event in events:
        view.show_event(event.type, event.model_dump(mode="json"))
    return output.getvalue().splitlines()


def test_search_is_rendered_as_a_tree():
    flight, road = (
        {"tool": "flight", "arguments": {"to": "Rome"}},
        {"tool": "road", "arguments": {}},
    )
    assert render_events(
        ThoughtEvent(path="dfsdt/0", text="I will fly."),
        CallEvent(path="dfsdt/0/call0", **flight),
        RetryEvent(path="dfsdt/0/call0", tool="flight", attempt=1, wait_s=0.5, reason="503"),
        ResultEvent(
            path="dfsdt/0/call0", outcome="unavailable", error="down", seconds=1.5, **flight
        ),
        BacktrackEvent(path="dfsdt/0", reason="every call failed"),
        ResultEvent(path="dfsdt/1/call0", outcome="ok", value={"km": 9}, served="reused", **road),
        ThoughtEvent(path="dfsdt/1.0", answer="9 km"),
    ) == [
        "dfsdt",
        "├─• I will fly.",
        '│ → flight(to="Rome")',
        "│ ↻ again in 0.5 s: 503",
        "│ ✗ down  flight, 1,500 ms",
        "│ ↩ backtrack: every call failed",
        '├─✓ {"km": 9}  road, reused',
        "│ ├─★ answers",
    ]


def test_chain_shows_placeholders_and_wrapped_lines_stay_indented():
    assert render_events(
        ThoughtEvent(
            path="coa/plan", text="There are [20 + 35 = y1] apples and [y1 / 0 = y2] each."
        ),
        PlaceholderEvent(path="coa/y1", name="y1", step="[20 + 35 = y1]", value=55),
        PlaceholderEvent(path="coa/y2", name="y2", step="[y1 / 0 = y2]", error="no value"),
        width=40,
    ) == [
        "coa",
        "│ • There are [20 + 35 = y1] apples and",
        "│   [y1 / 0 = y2] each.",
        "│ ◆ y1 = 55  [20 + 35 = y1]",
        "│ ◇ y2: no value  [y1 / 0 = y2]",
    ]


def test_search_heading_is_the_requested_solver():
    output = io.StringIO()
    view = StepView(Console(file=output, color_system=None))
    view.show_event("task", {"solver": "react"})
    view.show_event(
        "thought", ThoughtEvent(path="dfsdt/0", text="I will fly.").model_dump(mode="json")
    )
    assert output.getvalue().splitlines()[0] == "react"


def test_programs_show_their_code_grouped_calls_output_and_error():
    code = "rows = cities()\nprint('\x1b[2J')"
    page = {"tool": "cities", "arguments": {}, "outcome": "ok", "page": {"row_count": 20}}
    lookups = [
        ResultEvent(path=f"program/0.0/call0-{index}", tool="time", arguments={}, outcome="ok")
        for index in range(199)
    ]
    failure = {"tool": "time", "arguments": {"city": "Ys"}, "outcome": "rejected", "error": "404"}
    assert render_events(
        ThoughtEvent(path="program/0", text=f"Here it is.\n```python\n{code}\n```"),
        ResultEvent(path="program/0/call0-a", **page),
        ResultEvent(path="program/0/call0-a/page2", **page),
        ProgramEvent(path="program/0", code=code, output="40\n"),
        ThoughtEvent(path="program/0.0", text="```python\nloop()\n```"),
        *lookups,
        ResultEvent(path="program/0.0/call0-b", **failure),
        ProgramEvent(path="program/0.0", code="loop()", error="line 1: time failed"),
        BacktrackEvent(path="program/0.0", reason="line 1: time failed"),
    ) == [
        "program",
        "├─• rows = cities()",
        "│   print('\\x1b[2J')",
        "│ → cities  calls 2 · rows 40",
        "│ » 40",
        "│ ├─• loop()",
        "│ │ → time  calls 200 · failed 1",
        "│ │ ✗ 404  time, 0 ms",
        "│ │ ↩ line 1: time failed",
    ]


def test_calls_of_an_interrupted_program_are_shown_when_the_task_ends():
    output = io.StringIO()
    view = StepView(Console(file=output, color_system=None))
    result = ResultEvent(path="program/sample1/0/call0-a", tool="t", arguments={}, outcome="ok")
    view.show_event("result", result.model_dump(mode="json"))
    view.show_event("done", {})
    assert output.getvalue().splitlines() == ["program/sample1", "├─→ t()", "│ ✓ null  t, 0 ms"]


def test_a_long_line_of_code_is_wrapped_and_not_cropped():
    code = f"answer = {'first + ' * 20}last"

    lines = render_events(ThoughtEvent(path="program/0", text=f"```python\n{code}\n```"), width=40)

    assert lines[-1].endswith("last")
