"""A scripted OpenAI-compatible server, for tests and benchmarks only."""

import asyncio
import json
import re
import textwrap
from dataclasses import dataclass

from aiohttp import web

from tests.support.servers import resolve_awaitable


@dataclass
class ScriptedResponse:
    """One choice: text, native tool calls as (name, arguments), or both."""

    text: str = ""
    calls: tuple = ()
    finish_reason: str | None = None


def make_call_response(tool, /, **arguments):
    return ScriptedResponse(calls=((tool, arguments),))


def make_program_response(code):
    return f"```python\n{textwrap.dedent(code).strip()}\n```"


class ScriptedModel:
    """Replies from `script`: a list consumed in order, or a function of the request's JSON.

    A reply is a string, a `ScriptedResponse`, a list of those (one per choice), or an aiohttp
    response.
    """

    def __init__(self):
        self.url = ""
        self.card = {"id": "scripted", "object": "model", "owned_by": "tests"}
        self.script = []
        self.requests = []
        self.token_delay_s = 0

    def get_routes(self):
        return [
            web.get("/v1/models", self.list_models),
            web.post("/v1/completions", self.handle_completion),
            web.post("/v1/chat/completions", self.handle_completion),
        ]

    async def list_models(self, _):
        return web.json_response({"object": "list", "data": [self.card]})

    async def handle_completion(self, request):
        body = await request.json()
        self.requests.append(body)
        if callable(self.script):
            reply = await resolve_awaitable(self.script(body))
        elif self.script:
            reply = self.script.pop(0)
        else:
            reply = web.json_response({"error": {"message": "the script ran out"}}, status=400)
        if isinstance(reply, web.StreamResponse):
            return reply
        choices = reply if isinstance(reply, list) else [reply]
        choices = [
            ScriptedResponse(choice) if isinstance(choice, str) else choice for choice in choices
        ]
        usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
        if body.get("stream"):
            return await self.stream_choices(request, "messages" in body, choices, usage)
        await asyncio.sleep(self.token_delay_s * len(split_tokens(choices[0].text)))
        wire_choices = [
            build_wire_choice(
                index, scripted, "messages" in body and "message", get_finish_reason(scripted)
            )
            for index, scripted in enumerate(choices)
        ]
        return web.json_response({"choices": wire_choices, "usage": usage})

    async def stream_choices(self, request, is_chat, choices, usage):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)

        async def send_chunk(chunk):
            await response.write(f"data: {json.dumps(chunk)}\n\n".encode())

        field = is_chat and "delta"
        for index, scripted in enumerate(choices):
            for token in split_tokens(scripted.text):
                await asyncio.sleep(self.token_delay_s)
                await send_chunk(
                    {"choices": [build_wire_choice(index, ScriptedResponse(token), field, None)]}
                )
            final_choice = build_wire_choice(
                index, ScriptedResponse(calls=scripted.calls), field, get_finish_reason(scripted)
            )
            await send_chunk({"choices": [final_choice]})
        await send_chunk({"choices": [], "usage": usage})
        await response.write(b"data: [DONE]\n\n")
        return response


def split_tokens(text):
    return re.findall(r".{1,4}", text, re.DOTALL)


def get_finish_reason(scripted):
    return scripted.finish_reason or ("tool_calls" if scripted.calls else "stop")


def build_wire_choice(index, scripted, message_field, finish_reason):
    choice = {"index": index, "finish_reason": finish_reason}
    if not message_field:
        return choice | {"text": scripted.text}
    message = {"role": "assistant", "content": scripted.text or None}
    if scripted.calls:
        message["tool_calls"] = [
            {
                "index": position,
                "id": f"call_{position}",
                "type": "function",
                "function": {
                    "name": name,
                    "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments),
                },
            }
            for position, (name, arguments) in enumerate(scripted.calls)
        ]
    return choice | {message_field: message}
