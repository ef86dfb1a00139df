from app.core.events import BacktrackEvent, ResultEvent
from toolsolve.lab.evaluation.export import list_tool_calls
from toolsolve.lab.evaluation.records import EvaluationRecord


def test_failed_pages_of_an_abandoned_program_are_not_exported():
    steps = [
        ResultEvent(path="program/0/call0-a", tool="first", arguments={}, outcome="ok"),
        ResultEvent(path="program/0/call0-a/page2", tool="second", arguments={}, outcome="dead"),
        BacktrackEvent(path="program/0", reason="second failed"),
        ResultEvent(path="program/1/call0-b/page2", tool="third", arguments={}, outcome="dead"),
    ]
    record = EvaluationRecord.model_construct(steps=steps)
    assert [call["name"] for call in list_tool_calls(record)] == ["first", "third"]
