"""Answers one question with smolagents' CodeAgent."""

import json
from typing import Any

from smolagents import CodeAgent, LogLevel, OpenAIModel, Tool

from bench.exam.peers.job import (
    INSTRUCTIONS,
    MAX_COMPLETION_TOKENS,
    MAX_MODEL_CALLS,
    ModelOptions,
    emit_model_call,
)
from bench.exam.peers.operations import Operation, Schema


class OperationTool(Tool):
    skip_forward_signature_validation = True
    output_type = "any"

    def __init__(self, operation: Operation) -> None:
        super().__init__()
        self.operation = operation
        self.name = operation.name
        self.description = operation.description
        self.inputs = {
            name: build_input(schema, name in operation.required)
            for name, schema in operation.parameters.items()
        }

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.operation.call(dict(zip(self.inputs, args, strict=False)) | kwargs)


def build_input(schema: Schema, is_required: bool) -> Schema:
    """The prompt shows only `type` and `description`, so constraints go into `description`."""
    notes = [schema.get("description", ""), "(required)" if is_required else "(optional)"]
    notes += [
        f"{key}={json.dumps(value)}"
        for key, value in schema.items()
        if key not in ("type", "description")
    ]
    return {
        "type": schema.get("type", "any"),
        "description": " ".join(notes).strip(),
        "nullable": not is_required,
    }


def answer_question(text: str, operations: list[Operation], options: ModelOptions) -> str:
    model = OpenAIModel(
        options.name,
        api_base=options.url,
        api_key=options.key,
        client_kwargs={"timeout": None},
        flatten_messages_as_text=True,
        temperature=0,
        max_tokens=MAX_COMPLETION_TOKENS,
        extra_body=options.get_extra_body(),
    )
    create = model.client.chat.completions.create

    def create_and_record(**request: Any) -> Any:
        completion = create(**request)
        emit_model_call(request["messages"], completion)
        return completion

    model.client.chat.completions.create = create_and_record
    agent = CodeAgent(
        tools=[OperationTool(operation) for operation in operations],
        model=model,
        instructions=INSTRUCTIONS,
        additional_authorized_imports=["json"],
        max_steps=MAX_MODEL_CALLS - 1,  # After `max_steps`, one more call writes the answer.
        verbosity_level=LogLevel.OFF,
    )
    return str(agent.run(text))
