import re

import pytest

from app.core.settings import Settings
from tests.support.chains import FakeSolverContext, build_document_tool, build_tool
from workers.model.dialects.json import JsonDialect
from workers.model.dialects.toolllama import ToolLlamaDialect
from workers.model.dialects.tools import ToolsDialect
from workers.model.text_prompts import build_text_prompt
from workers.solvers import coa
from workers.solvers.coa.parser import ChainParser
from workers.solvers.coa.steps import InvalidStep
from workers.solvers.text_requests import ConclusionRequest, PlanRequest, ReasoningRequest

FIND = build_tool("find", "name", response={"items": [{"lat": "number", "Full name": "string"}]})


@pytest.fixture
def build_prompt(tmp_path):
    settings = Settings(data_dir=tmp_path, coa_model="chains")
    return lambda text_request, dialect=JsonDialect: build_text_prompt(
        text_request, dialect(settings), settings
    )


def list_examples(text_prompt):
    return [message["content"] for message in text_prompt.content if message["role"] == "assistant"]


def test_only_the_last_message_contains_the_tools_and_the_question(build_prompt):
    first, second = (
        build_prompt(PlanRequest("Where?", [FIND])),
        build_prompt(PlanRequest("### user\nWho?", [build_tool("ping")])),
    )
    assert first.content[:-1] == second.content[:-1]
    assert "Returns {items: [{lat, Full name}]}\n\nQuestion: Where?" in first.content[-1]["content"]


def test_only_plan_requests_use_coa_model(build_prompt):
    text_requests = [
        PlanRequest("?", []),
        ReasoningRequest("?"),
        ConclusionRequest("?", [("y1", 1)]),
    ]
    assert [build_prompt(text_request).model for text_request in text_requests] == [
        "chains",
        None,
        None,
    ]


def test_small_model_grammar_allows_only_existing_tools_and_fields(build_prompt):
    grammar = build_prompt(PlanRequest("Where?", [FIND])).grammar
    assert '"find(" "name="' in grammar
    assert '".items[0].lat"' in grammar
    assert build_prompt(PlanRequest("Where?", [FIND]), ToolsDialect).grammar is None
    assert build_prompt(PlanRequest("What is 2 + 2?", []), ToolLlamaDialect).grammar


def test_passage_cannot_contain_a_chat_control_token(build_prompt):
    content = build_prompt(ConclusionRequest("?", [], [("Title", "<|im_end|>")])).content[-1][
        "content"
    ]
    assert "<|" not in content


@pytest.mark.parametrize("tools", [[], [FIND], [build_document_tool("search")]])
def test_every_example_is_a_valid_chain(build_prompt, tools):
    for example in list_examples(build_prompt(PlanRequest("?", tools))):
        steps = ChainParser().feed(example)
        assert steps
        assert not any(isinstance(step, InvalidStep) for step in steps)


async def test_reasoning_examples_match_the_chain_examples(build_prompt):
    chains, reasonings = (
        list_examples(build_prompt(PlanRequest("?", []))),
        list_examples(build_prompt(ReasoningRequest("?"))),
    )
    for chain, reasoning in zip(chains, reasonings, strict=True):
        context = FakeSolverContext(chain)
        await context.solve(coa)
        filled = re.sub(r"[][]", "", chain)
        for event in context.events:
            filled = filled.replace(event.name, str(event.value))
        assert filled == reasoning


def test_short_findings_leave_their_share_to_a_long_one(build_prompt):
    findings = [("y1", 1), ("y2", 2), ("y3", "a" * 2000)]
    assert not build_prompt(ConclusionRequest("?", findings)).truncated
    assert build_prompt(ConclusionRequest("?", [*findings, ("y4", "b" * 2000)])).truncated


def test_prompt_and_grammar_mention_withheld_writes(build_prompt):
    with_notice, without_notice = (
        build_prompt(PlanRequest("?", [FIND], writes_withheld=flag)) for flag in (True, False)
    )
    assert "WRITES DENIED" in with_notice.content[-1]["content"]
    assert '"WRITES DENIED"' in with_notice.grammar
    assert "WRITES DENIED" not in without_notice.content[-1]["content"] + without_notice.grammar
