"""An agent framework behind one FastAPI route: `serve.py NAME UPSTREAM_URL PORT`.

Each gets aiohttp, its fastest HTTP client, one agent built once, and no telemetry or storage.
"""

import gc
import sys
from contextlib import asynccontextmanager

import aiohttp
import uvicorn
from fastapi import FastAPI
from openai import AsyncOpenAI, DefaultAioHttpClient
from pydantic import BaseModel

NAME, UPSTREAM_URL, PORT = sys.argv[1:]
INSTRUCTIONS = "Answer the question with the tools."
TOOL_COUNT = 8


def build_agno_solver(client, tools):
    from agno.agent import Agent
    from agno.models.openai import OpenAIChat
    from agno.tools import tool

    model = OpenAIChat(id="scripted", async_client=client)
    agent = Agent(
        model=model, tools=list(map(tool, tools)), instructions=INSTRUCTIONS, telemetry=False
    )

    async def solve(query):
        return (await agent.arun(query)).content

    return solve


def build_openai_agents_solver(client, tools):
    import agents

    agents.set_tracing_disabled(True)
    agent = agents.Agent(
        name="bench",
        instructions=INSTRUCTIONS,
        model=agents.OpenAIChatCompletionsModel("scripted", client),
        tools=list(map(agents.function_tool, tools)),
    )

    async def solve(query):
        return (await agents.Runner.run(agent, query)).final_output

    return solve


def build_langgraph_solver(client, tools):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(
        model="scripted",
        base_url=f"{UPSTREAM_URL}/v1",
        api_key="none",
        http_async_client=client._client,
    )
    agent = create_agent(model, tools, system_prompt=INSTRUCTIONS)

    async def solve(query):
        return (await agent.ainvoke({"messages": [("user", query)]}))["messages"][-1].content

    return solve


def build_pydantic_ai_solver(client, tools):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIChatModel("scripted", provider=OpenAIProvider(openai_client=client))
    agent = Agent(model, tools=tools, instructions=INSTRUCTIONS)

    async def solve(query):
        return (await agent.run(query)).output

    return solve


SOLVER_BUILDERS = {
    "agno": build_agno_solver,
    "openai_agents": build_openai_agents_solver,
    "langgraph": build_langgraph_solver,
    "pydantic_ai": build_pydantic_ai_solver,
}


def build_api_tool(http, number):
    async def call_api(task: str, step: int) -> str:
        """Look up a step."""
        query = {"task": task, "step": step}
        async with http.get(f"{UPSTREAM_URL}/api/look{number}", params=query) as response:
            return await response.text()

    call_api.__name__ = call_api.__qualname__ = f"look{number}_for_bench"
    return call_api


@asynccontextmanager
async def lifespan(app):
    client = AsyncOpenAI(
        base_url=f"{UPSTREAM_URL}/v1", api_key="none", http_client=DefaultAioHttpClient()
    )
    async with aiohttp.ClientSession() as http:
        app.state.solve = SOLVER_BUILDERS[NAME](
            client, [build_api_tool(http, number) for number in range(TOOL_COUNT)]
        )
        gc.freeze()  # The same garbage collector settings as toolsolve.
        gc.set_threshold(20_000)
        yield


app = FastAPI(lifespan=lifespan)


class Question(BaseModel):
    query: str


@app.post("/solve")
async def solve(question: Question) -> dict[str, str]:
    return {"answer": await app.state.solve(question.query)}


uvicorn.run(app, host="127.0.0.1", port=int(PORT), access_log=False, log_level="warning")
