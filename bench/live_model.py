"""Send every kind of request that toolsolve makes to a live model server, and check the replies.

    python -m bench.live_model http://127.0.0.1:8001/v1 [PATTERN]

It checks the protocol, not answer quality, so the smallest model is enough. PATTERN is a regular
expression that selects checks by name. The API key and the model name come from the settings.
"""

import asyncio
import re
import sys
from dataclasses import replace
from functools import partial

import jsonschema_rs

from app.catalog.documents import build_document_tools
from app.core.events import ModelAction, ResultEvent, ToolCall
from app.core.settings import Settings
from app.core.tool import CALCULATOR
from workers.exceptions import TaskFailedError
from workers.model.base import Prompt
from workers.model.client import ContextLengthError, ModelClient
from workers.model.dialects import DIALECTS
from workers.model.text_prompts import build_text_prompt
from workers.solvers.base import BacktrackContext, SearchState, Turn
from workers.solvers.text_requests import ConclusionRequest, PlanRequest, ReasoningRequest

LOCATION_SCHEMA = {"type": "object", "properties": {"lat": {"type": "number"}}, "required": ["lat"]}
PARAMETERS = {
    "type": "object",
    "properties": {
        "city": {"enum": ["Oslo", "Tromsø", 'the "capital"']},
        "days": {"type": "integer"},
        "near": {"type": "array", "items": LOCATION_SCHEMA},
        "note": {"type": ["string", "null"]},
        "wind": {"type": "boolean"},
    },
    "required": ["city", "days"],
}
FORECAST = CALCULATOR.model_copy(
    update={"name": "forecast_for_weather", "description": "The weather.", "parameters": PARAMETERS}
)
QUESTION = "What is the weather in Oslo?"
CALL = ToolCall(tool=FORECAST.name, arguments={"city": "Oslo", "days": 1})
TURN = Turn(
    BacktrackContext(),
    ModelAction(calls=[CALL]),
    [ResultEvent(path="", outcome="ok", value="wet", **dict(CALL))],
)
SEARCH_STATE = SearchState(
    QUESTION,
    [CALCULATOR, FORECAST],
    [TURN],
    BacktrackContext([TURN]),
    excluded_tools=frozenset({CALCULATOR.name}),
)
TEXT_REQUESTS = {
    "tool chain": PlanRequest(QUESTION, [FORECAST]),
    "math chain": PlanRequest("What is 6 * 7?", ()),
    "document chain": PlanRequest("Who directed Jaws?", build_document_tools("wiki", "")),
    "reasoning": ReasoningRequest("What is 6 * 7?"),
    "conclusion": ConclusionRequest(QUESTION, [("forecast", "wet")]),
}
CHOICE_COUNT = 4
CHECK_TIMEOUT_S = 180
CACHEABLE_PROMPT = Prompt("one two three four five six seven eight nine ten " * 30, max_tokens=8)


async def check_actions(dialect, served_model, complete):
    """Check that `n` is honored, and that each complete constrained choice is a valid action."""
    prompt = dialect.build_prompt(SEARCH_STATE)
    choices = []
    while len(choices) < CHOICE_COUNT:
        completion = await complete(
            replace(prompt, n=CHOICE_COUNT, temperature=0.8, max_tokens=160)
        )
        expected_count = min(CHOICE_COUNT, served_model.slots or CHOICE_COUNT)
        assert len(completion.choices) == expected_count, f"expected {expected_count} choices"
        choices += completion.choices
    actions = [dialect.parse_response(choice) for choice in choices if not choice.incomplete]
    calls = [call for action in actions for call in action.calls]
    if prompt.grammar or prompt.schema:
        assert actions, "every choice was truncated"
        assert not any(action.mistake for action in actions), choices
        for call in calls:
            assert call.tool == FORECAST.name, call
            assert jsonschema_rs.is_valid(PARAMETERS, call.arguments), call
    return f"{len(choices)} choices, {len(actions)} complete, {len(calls)} calls"


async def check_streaming(prompt, complete):
    chunks = []
    completion = await complete(replace(prompt, max_tokens=24), on_text=chunks.append)
    assert "".join(chunks) == completion.choices[0].text, "the chunks differ from the completion"
    assert completion.usage.completion_tokens, "the stream had no usage"
    return f"{len(chunks)} chunks: {''.join(chunks)[:40]!r}"


async def check_cached_tokens(complete):
    await complete(CACHEABLE_PROMPT)
    usage = (await complete(CACHEABLE_PROMPT)).usage
    assert usage.cached_tokens, "no cached_tokens; vLLM needs --enable-prompt-tokens-details"
    return f"{usage.cached_tokens} of {usage.prompt_tokens} prompt tokens"


async def check_context_overflow(content, complete):
    try:
        await complete(Prompt(content))
    except ContextLengthError:
        return "recognized"
    raise AssertionError("a prompt longer than the context was accepted")


def list_checks(settings, served_model):
    for name, create_dialect in DIALECTS.items():
        dialect = create_dialect(settings)
        yield f"{name} actions", partial(check_actions, dialect, served_model)
        for kind, text_request in TEXT_REQUESTS.items():
            prompt = build_text_prompt(text_request, dialect, settings)
            yield f"{name} {kind}", partial(check_streaming, prompt)
    yield "cached tokens", check_cached_tokens
    if served_model.context_tokens:
        text = "one " * (served_model.context_tokens + 10)
        yield "overflow of text", partial(check_context_overflow, text)
        messages = [{"role": "user", "content": text}]
        yield "overflow of chat", partial(check_context_overflow, messages)


async def main(url, pattern=""):
    settings = Settings(model_url=url, model_retry_s=5)
    client = ModelClient(settings)
    failure_count = 0
    try:
        served_model = await client.discover_model()
        print(served_model)
        complete = partial(client.create_completion, served=served_model)
        for name, check in list_checks(settings, served_model):
            if re.search(pattern, name):
                try:
                    async with asyncio.timeout(CHECK_TIMEOUT_S):
                        summary = await check(complete)
                    print(f"ok    {name}: {summary}")
                except (AssertionError, TaskFailedError, TimeoutError) as error:
                    failure_count += 1
                    print(f"FAIL  {name}: {error!r}")
    finally:
        await client.close()
    return failure_count


if __name__ == "__main__":
    sys.exit(asyncio.run(main(*sys.argv[1:])) if sys.argv[1:] else __doc__)
