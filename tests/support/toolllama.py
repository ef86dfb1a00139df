"""Tools and replies in ToolLLaMA's format."""

import json

from app.core.tool import HttpEndpoint, Tool


def build_tool(name, properties=None, required=(), **fields):
    parameters = {"type": "object", "properties": properties or {}, "required": list(required)}
    defaults = {
        "description": "",
        "source": "tests",
        "api": name.rpartition("_for_")[2],
        "endpoint": HttpEndpoint(method="GET", url="http://127.0.0.1/"),
    }
    return Tool(name=name, parameters=parameters, **defaults | fields)


def format_action(name, thought="", /, **arguments):
    return f"Thought: {thought}\nAction: {name}\nAction Input: {json.dumps(arguments, indent=2)}"


def format_answer(text):
    return format_action("Finish", return_type="give_answer", final_answer=text)


GIVE_UP = format_action("Finish", return_type="give_up_and_restart")
