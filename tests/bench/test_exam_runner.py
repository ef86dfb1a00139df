"""The exam's command line and relay, with a scripted model."""

import asyncio
import json
import os
import sys
from pathlib import Path

import pytest
from openai import AsyncOpenAI

from bench.exam.hosting import serve_app
from bench.exam.relay import create_relay
from bench.exam.runner import read_results
from bench.exam.tuning import QUESTIONS

PRICE = QUESTIONS[0].expected
TOOL_CALL = (
    '<tool_call>{"name": "list_products", "arguments": {"search": "Copper Teapot"}}</tool_call>'
)
PEER_SCRIPTS = {
    "smolagents": [
        '<code>rows = list_products(search="Copper Teapot")\nprint(rows)</code>',
        '<code>final_answer(rows[0]["price"])</code>',
        '<code>final_answer("CANNOT_ANSWER")</code>',
    ],
    "pydantic-ai": [TOOL_CALL, str(PRICE), "CANNOT_ANSWER"],
}


async def run_exam(results_path, *arguments, **environment):
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "bench.exam", "--out", results_path, "--api", "store", *arguments),
        cwd=Path(__file__).parents[2],
        env=os.environ | environment,
    )
    assert await process.wait() == 0
    return read_results(results_path)


async def test_toolsolve_run_resumes_from_its_results(service, model, tmp_path):
    model.script = lambda _: f"It costs ${PRICE}."
    arguments = (tmp_path / "results.jsonl", "--solver", "react", "--kind", "look-up")

    await run_exam(*arguments, "--limit", "1", TOOLSOLVE_URL=str(service.base_url))
    results = await run_exam(*arguments, TOOLSOLVE_URL=str(service.base_url))

    assert [(row["right"], row["wrong_but_answered"]) for row in results] == [
        (True, False),
        (False, True),
    ]
    assert (await service.get("/sources")).json()["items"] == []


@pytest.mark.skipif(not os.environ.get("EXAM_TEST_PEERS"), reason="EXAM_TEST_PEERS is not set")
@pytest.mark.parametrize("system", PEER_SCRIPTS)
async def test_peer_calls_tools_and_declines(system, model, tmp_path):
    model.script = list(PEER_SCRIPTS[system])
    arguments = (tmp_path / "results.jsonl", "--system", system, "--model-url", model.url)

    await run_exam(*arguments, "--limit", "1")
    results = await run_exam(*arguments, "--limit", "1", "--kind", "no-answer")

    outcomes = [(row["status"], row["right"], row["prompt_tokens"]) for row in results]
    assert outcomes == [("answered", True, 200), ("gave_up", True, 100)]
    history = json.dumps([message["content"] for message in model.requests[1]["messages"][2:]])
    assert "list_products" in history
    assert str(PRICE) in history
    assert model.requests[0]["temperature"] == 0


async def test_relay_returns_the_reply_file(tmp_path):
    (messages, tools) = (
        [{"role": "user", "content": "Hello"}],
        [{"function": {"name": "list_products"}}],
    )
    with serve_app(create_relay(tmp_path, len, 8192)) as origin:
        (tmp_path / "0001.reply.txt").write_text("Hi\n")
        (tmp_path / "0002.reply.txt").write_text(TOOL_CALL)
        async with AsyncOpenAI(base_url=f"{origin}/v1", api_key="none") as client:
            create = client.chat.completions.create
            [chunk] = [
                chunk async for chunk in await create(model="relay", messages=messages, stream=True)
            ]
            completion = await create(model="relay", messages=messages, tools=tools)

    assert "Hello" in (tmp_path / "0001.request.txt").read_text()
    assert (chunk.choices[0].delta.content, chunk.usage.completion_tokens) == ("Hi", 2)
    assert completion.choices[0].message.tool_calls[0].function.name == "list_products"
