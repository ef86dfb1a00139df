import asyncio
import json
from contextlib import AsyncExitStack

import pytest
from aiohttp import web

from app.core.events import ModelAction, ResultEvent, ToolCall
from app.core.settings import Settings
from app.core.task import Limits
from app.core.tool import CALCULATOR
from tests.support.journal import create_journal
from workers.budget import Budget
from workers.exceptions import LimitExceededError, TaskFailedError
from workers.model.base import ServedModel
from workers.model.dialects import detect_dialect
from workers.model.service import ModelService
from workers.solvers.base import BacktrackContext, SearchState, Turn
from workers.solvers.text_requests import PlanRequest

STATE = SearchState("What is 6 * 7?", [CALCULATOR])


@pytest.fixture
async def create_model(model, tmp_path):
    """Return a function that creates a task's model, its journal and its stored events."""
    async with AsyncExitStack() as stack:

        async def create_model(past_events=(), limits=None, **options):
            settings = Settings(**{"model_url": model.url, "data_dir": tmp_path} | options)
            service = await stack.enter_async_context(ModelService(settings))
            journal, events = create_journal(past_events)
            budget = Budget(limits or Limits(), journal.usage)
            return await service.create_task_model(journal, budget), journal, events

        yield create_model


def build_long_state(turn_count):
    def build_turn(number):
        call = ToolCall(tool="calculator", arguments={"expression": str(number)})
        value = {"text": str(number) * 2000}
        result = ResultEvent(path="p", outcome="ok", value=value, **call.model_dump())
        return Turn(BacktrackContext(), ModelAction(calls=[call]), [result])

    return SearchState(
        STATE.question, STATE.tools, [build_turn(number) for number in range(turn_count)]
    )


def list_observations(request):
    return [message["content"] for message in request["messages"] if message["role"] == "tool"]


async def test_samples_are_recorded_together_and_replayed_without_a_request(create_model, model):
    model.script = [["42", "41"]]
    task_model, journal, events = await create_model()
    actions = await task_model.sample_actions(["a", "b", "c"], STATE)
    await journal.flush()
    assert [(event.path, bool(event.usage)) for event in events] == [("a", True), ("b", False)]

    replay_model, journal, new_events = await create_model(events, Limits(max_model_calls=1))
    assert await replay_model.sample_actions(["a", "b", "c"], STATE) == actions
    await journal.flush()
    assert (len(model.requests), new_events, journal.usage.model_calls) == (1, [], 1)
    with pytest.raises(LimitExceededError, match="max_model_calls"):
        await replay_model.sample_actions(["d"], STATE)


async def test_replay_allows_a_new_dialect_but_not_a_different_state(create_model, model, tmp_path):
    model.script = ["Some text", "42"]
    task_model, journal, events = await create_model()
    await task_model.generate_text("plan", PlanRequest("Why?", [CALCULATOR]))
    await task_model.sample_actions(["a"], STATE)
    await journal.flush()

    replay_model, *_ = await create_model(events, dialect="json")
    deltas = []
    assert (
        await replay_model.generate_text("plan", PlanRequest("Why?", [CALCULATOR]), deltas.append)
        == "Some text"
    )
    assert deltas == ["Some text"]
    assert (await replay_model.sample_actions(["a"], STATE))[0].answer == "42"
    with pytest.raises(TaskFailedError, match="differs from its record"):
        await replay_model.sample_actions(["a"], build_long_state(1))
    with pytest.raises(TaskFailedError, match="differs from its record"):
        await replay_model.generate_text("plan", PlanRequest("Why?", []))


async def test_max_tokens_is_limited_to_the_remaining_budget(create_model, model):
    model.script = ["1", "2"]
    task_model, *_ = await create_model(limits=Limits(max_tokens=150))
    await task_model.sample_actions(["a"], STATE)
    await task_model.sample_actions(["b"], STATE)
    assert [request["max_tokens"] for request in model.requests] == [150, 40]


async def test_oldest_results_are_truncated_first(create_model, model):
    model.card["max_model_len"] = 2560
    model.script = ["1", "2"]
    task_model, *_ = await create_model()
    await task_model.sample_actions(["a"], STATE)
    await task_model.sample_actions(["b"], build_long_state(4))
    short_request, long_request = model.requests
    lengths = [len(json.loads(text)["text"]) for text in list_observations(long_request)]
    assert lengths == sorted(lengths)
    assert (lengths[0] < 100, lengths[-1]) == (True, 2000)
    assert (long_request["messages"][:2], long_request["tools"][0]) == (
        short_request["messages"],
        short_request["tools"][0],
    )


@pytest.mark.parametrize("max_chars", [3000, 0])
async def test_context_length_error_truncates_results_until_they_cannot_shrink(
    create_model, model, max_chars
):
    def enforce_context_limit(request):
        if len("".join(list_observations(request))) <= max_chars:
            return "Fits"
        error = {"message": "This model's maximum context length is 9 tokens."}
        return web.json_response({"error": error}, status=400)

    model.script = enforce_context_limit
    task_model, *_ = await create_model()
    if max_chars:
        assert (await task_model.sample_actions(["a"], build_long_state(4)))[0].answer == "Fits"
    else:
        with pytest.raises(LimitExceededError, match="exceeds the model's context window"):
            await task_model.sample_actions(["a"], build_long_state(4))


async def test_llama_cpp_concurrency_is_limited_to_its_slots(create_model, model, servers):
    in_flight_counts = []

    async def respond_slowly(_):
        in_flight_counts.append(len(model.requests) - len(done))
        await asyncio.sleep(0.02)
        done.append(1)
        return "42"

    async def get_properties(_):
        return web.json_response({"total_slots": 2})

    model.card["owned_by"], model.script, done = "llamacpp", respond_slowly, []
    url = await servers.start([*model.get_routes(), web.get("/props", get_properties)])
    task_model, *_ = await create_model(model_url=f"{url}/v1")
    await asyncio.gather(
        *(task_model.sample_actions([f"{n}a", f"{n}b", f"{n}c"], STATE) for n in range(6))
    )
    assert max(in_flight_counts) == 2
    assert {request["n"] for request in model.requests} == {2}


async def test_a_template_can_be_overridden_and_a_broken_one_is_named(
    create_model, model, tmp_path
):
    for directory, text in {"good": "\ufeffBe brief.\r\n", "bad": "{% if %}"}.items():
        (tmp_path / directory / "tools").mkdir(parents=True)
        (tmp_path / directory / "tools/system.jinja").write_text(text)
    model.script = ["42"]
    task_model, *_ = await create_model(templates_dir=tmp_path / "good")
    await task_model.sample_actions(["a"], STATE)
    assert model.requests[0]["messages"][0]["content"] == "Be brief."
    with pytest.raises(TaskFailedError, match=r"tools/system\.jinja"):
        await create_model(templates_dir=tmp_path / "bad")


@pytest.mark.parametrize(
    ("name", "native_tools", "dialect"),
    [
        ("ToolBench/ToolLLaMA-2-7b-v2", False, "toolllama"),
        ("HuggingFaceTB/SmolLM2-1.7B-Instruct", True, "json"),
        ("llama3.2:1b", True, "json"),
        ("mine.gguf", False, "json"),
        ("Qwen/Qwen2.5-7B-Instruct-1M", True, "tools"),
        ("Llama-3.2-11B", True, "tools"),
        ("gpt-4.1", True, "tools"),
    ],
)
def test_dialect_is_detected_from_the_served_model(name, native_tools, dialect):
    assert detect_dialect(ServedModel(name, None, "other", native_tools=native_tools)) == dialect
