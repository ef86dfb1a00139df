"""Tool calling as plain text, in the format that SmolLM3 was trained on."""

import json
import re
import uuid
from typing import Any

type Message = dict[str, Any]

TOOL_CALL = re.compile(r"<tool_call>(.*?)(?:</tool_call>|\Z)", re.DOTALL)
TOOLS_PROMPT = """### Tools

You may call one or more functions to assist with the user query.
You are provided with function signatures within <tools></tools> XML tags:

<tools>
{signatures}
</tools>

For each function call, return a json object with function name and arguments within \
<tool_call></tool_call> XML tags:
<tool_call>
{{"name": <function-name>, "arguments": <args-json-object>}}
</tool_call>"""


def render_messages(messages: list[Message], tools: list[dict[str, Any]]) -> list[Message]:
    """Return text-only messages that contain `tools`, past tool calls and their results."""
    rendered = [render_message(message) for message in messages]
    if tools:
        signatures = "\n".join(json.dumps(tool["function"]) for tool in tools)
        system = rendered.pop(0)["content"] if rendered[0]["role"] == "system" else ""
        content = f"{system}\n\n{TOOLS_PROMPT.format(signatures=signatures)}"
        rendered.insert(0, {"role": "system", "content": content.strip()})
    return rendered


def render_message(message: Message) -> Message:
    text = message.get("content") or ""
    if isinstance(text, list):
        text = "\n".join(part.get("text", "") for part in text)
    if message["role"] == "tool":
        return {"role": "user", "content": f"<tool_response>\n{text}\n</tool_response>"}
    for call in message.get("tool_calls") or []:
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        text += f'\n<tool_call>\n{{"name": "{name}", "arguments": {arguments}}}\n</tool_call>'
    return {"role": message["role"], "content": text.strip()}


def parse_reply(text: str) -> Message:
    """Return an assistant message whose `tool_calls` are the <tool_call> blocks of `text`."""
    calls = [
        {"id": f"call_{uuid.uuid4().hex[:12]}", "type": "function", "function": parse_call(block)}
        for block in TOOL_CALL.findall(text)
    ]
    if not calls:
        return {"role": "assistant", "content": text}
    content = TOOL_CALL.sub("", text).strip()
    return {"role": "assistant", "content": content or None, "tool_calls": calls}


def parse_call(block: str) -> dict[str, str]:
    """Pass a malformed `block` on as invalid arguments, so that the agent asks for a retry."""
    try:
        call = json.loads(block)
        arguments = call.get("arguments") or {}
        encoded = arguments if isinstance(arguments, str) else json.dumps(arguments)
        return {"name": str(call["name"]), "arguments": encoded}
    except ValueError, KeyError, AttributeError:
        name = re.search(r'"name"\s*:\s*"(\w+)"', block)
        return {"name": name[1] if name else "unknown", "arguments": block}
