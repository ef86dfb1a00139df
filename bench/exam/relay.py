"""An OpenAI-compatible server whose replies are written by hand.

Each request is written to DIRECTORY/0001.request.txt, and is answered with the contents of
DIRECTORY/0001.reply.txt once that file exists. A <tool_call> block in a reply becomes a tool call.
"""

import argparse
import asyncio
import json
import time
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, Response
from fastapi.responses import JSONResponse
from tokenizers import Tokenizer

from bench.exam.tool_text import Message, parse_reply, render_messages

MODEL_NAME = "relay"
POLL_INTERVAL_S = 0.2


class Mailbox:
    def __init__(self, directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self.directory = directory
        used = [int(path.name.split(".")[0]) for path in directory.glob("[0-9]*.re*.txt")]
        self.numbers = count(max(used, default=0) + 1)
        self.pending: dict[str, Path] = {}

    async def request_reply(self, prompt: str) -> str:
        """A retry of an unanswered `prompt` waits for the same reply file."""
        if prompt not in self.pending:
            number = next(self.numbers)
            request_path = self.directory / f"{number:04}.request.txt"
            request_path.write_text(prompt)
            print(request_path, flush=True)
            self.pending[prompt] = self.directory / f"{number:04}.reply.txt"
        reply_path, previous = self.pending[prompt], None
        # Two equal reads in a row guard against a partly written file.
        while not (reply := read_text_if_exists(reply_path)) or reply != previous:
            previous = reply
            await asyncio.sleep(POLL_INTERVAL_S)
        self.pending.pop(prompt, None)
        return reply.strip()


def read_text_if_exists(path: Path) -> str:
    return path.read_text() if path.exists() else ""


def format_prompt(body: dict[str, Any]) -> str:
    messages = render_messages(body["messages"], body.get("tools") or [])
    if response_format := body.get("response_format"):
        messages.append({"role": "response_format", "content": json.dumps(response_format)})
    return "\n".join(f"=== {message['role']} ===\n{message['content']}\n" for message in messages)


def build_response(body: dict[str, Any], message: Message, usage: dict[str, int]) -> Response:
    for index, call in enumerate(message.get("tool_calls", [])):
        call["index"] = index
    finish_reason = "tool_calls" if "tool_calls" in message else "stop"
    field = "delta" if body.get("stream") else "message"
    completion = {
        "id": f"chatcmpl-{time.time_ns()}",
        "object": "chat.completion.chunk" if body.get("stream") else "chat.completion",
        "created": int(time.time()),
        "model": MODEL_NAME,
        "choices": [
            {"index": index, field: message, "finish_reason": finish_reason}
            for index in range(body.get("n") or 1)
        ],
        "usage": usage | {"total_tokens": sum(usage.values())},
    }
    if not body.get("stream"):
        return JSONResponse(completion)
    events = f"data: {json.dumps(completion)}\n\ndata: [DONE]\n\n"
    return Response(events, media_type="text/event-stream")


def create_relay(
    directory: Path, count_tokens: Callable[[str], int], context_tokens: int
) -> FastAPI:
    app, mailbox = FastAPI(), Mailbox(directory)

    @app.get("/v1/models")
    async def list_models() -> dict[str, Any]:
        card = {"id": MODEL_NAME, "object": "model", "max_model_len": context_tokens}
        return {"object": "list", "data": [card]}

    @app.post("/v1/chat/completions")
    async def create_completion(body: dict[str, Any]) -> Response:
        prompt = format_prompt(body)
        reply = await mailbox.request_reply(prompt)
        message = (
            parse_reply(reply) if body.get("tools") else {"role": "assistant", "content": reply}
        )
        usage = {"prompt_tokens": count_tokens(prompt), "completion_tokens": count_tokens(reply)}
        return build_response(body, message, usage)

    return app


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.exam.relay", description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--port", type=int, default=8090)
    parser.add_argument("--context-tokens", type=int, default=128_000)
    parser.add_argument(
        "--tokenizer", default="HuggingFaceTB/SmolLM3-3B", help="a Hugging Face model"
    )
    arguments = parser.parse_args()
    tokenizer = Tokenizer.from_pretrained(arguments.tokenizer)
    app = create_relay(
        arguments.directory, lambda text: len(tokenizer.encode(text)), arguments.context_tokens
    )
    print(f"model URL: http://127.0.0.1:{arguments.port}/v1", flush=True)
    uvicorn.run(app, port=arguments.port, log_level="warning", timeout_graceful_shutdown=1)


if __name__ == "__main__":
    main()
