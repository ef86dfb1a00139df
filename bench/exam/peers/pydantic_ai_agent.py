"""Answers one question with Pydantic AI's tool loop."""

from typing import Any

from openai import AsyncOpenAI
from openai.types.chat import ChatCompletionMessage
from pydantic_ai import Agent, Tool, UsageLimits
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from bench.exam.peers.job import (
    INSTRUCTIONS,
    MAX_COMPLETION_TOKENS,
    MAX_MODEL_CALLS,
    ModelOptions,
    emit_model_call,
)
from bench.exam.peers.operations import ApiError, Operation
from bench.exam.tool_text import parse_reply, render_messages

MAX_RETRIES = 3


def build_tool(operation: Operation) -> Tool:
    def call_operation(**arguments: Any) -> Any:
        try:
            return operation.call(arguments)
        except ApiError as error:
            return f"Error: {error}"

    schema = {"type": "object", "properties": operation.parameters, "required": operation.required}
    return Tool.from_schema(
        call_operation, operation.name, operation.description, schema, strict=False
    )


def build_client(options: ModelOptions) -> AsyncOpenAI:
    client = AsyncOpenAI(base_url=options.url, api_key=options.key, timeout=None)
    create = client.chat.completions.create

    async def create_and_record(**request: Any) -> Any:
        if options.is_smollm3:
            request["messages"] = render_messages(request["messages"], request.pop("tools"))
            request.pop("tool_choice", None)
        completion = await create(**request)
        emit_model_call(request["messages"], completion)
        # Pydantic AI validates these fields, which minimal servers omit.
        completion.id = completion.id or "completion"
        completion.model = completion.model or options.name
        completion.object = "chat.completion"
        choice = completion.choices[0]
        if options.is_smollm3 and not choice.message.tool_calls:
            choice.message = ChatCompletionMessage(**parse_reply(choice.message.content or ""))
        return completion

    client.chat.completions.create = create_and_record
    return client


def answer_question(text: str, operations: list[Operation], options: ModelOptions) -> str:
    agent = Agent(
        OpenAIChatModel(options.name, provider=OpenAIProvider(openai_client=build_client(options))),
        instructions=INSTRUCTIONS,
        tools=[build_tool(operation) for operation in operations],
        retries=MAX_RETRIES,
        model_settings={
            "temperature": 0,
            "max_tokens": MAX_COMPLETION_TOKENS,
            "extra_body": options.get_extra_body(),
        },
    )
    return agent.run_sync(text, usage_limits=UsageLimits(request_limit=MAX_MODEL_CALLS)).output
