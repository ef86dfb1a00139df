"""Extracts the prompt templates that the checkpoint was trained on from two ToolBench data files.

Each file contains rendered prompts. Replacing their task-specific parts with variables gives the
templates.
"""

import ast
import re
from typing import Any

# The tool lines, the heading of the function list, and the list.
SYSTEM = re.compile(r"(.*\n)1\.\w+: .*?\n(\n[^\n]*?)(\[\{'name': .*)", re.DOTALL)
FUNCTION = re.compile(r'([^"]*")\w+("[^"]*?\.)([^".]*").*"', re.DOTALL)
SIBLING = re.compile(r"(.*?\n)\[\n.*\n\](\n[^{\n]+)\{[^\n]*(\n.*)", re.DOTALL)


def extract_system_templates(conversations: Any) -> dict[str, str]:
    """Extract the system turn's templates from a file of training conversations."""
    system = conversations[0]["conversations"][0]["value"]
    rules, heading, function_list = _match_groups(SYSTEM, system)
    first, *_, finish = ast.literal_eval(function_list)
    before_tool, after_tool, before_description = _match_groups(FUNCTION, first["description"])
    return {
        "system": _escape_jinja(rules) + "{{ tools }}" + _escape_jinja(heading) + "{{ functions }}",
        "function": _escape_jinja(before_tool)
        + "{{ tool }}"
        + _escape_jinja(after_tool)
        + "{% if description %}"
        + _escape_jinja(before_description)
        + '{{ description }}"{% endif %}',
        "finish": _escape_jinja(finish["description"]),
        "final_answer": _escape_jinja(
            finish["parameters"]["properties"]["final_answer"]["description"]
        ),
    }


def extract_user_templates(answer: Any) -> dict[str, str]:
    """Extract the user turns' templates from an answer file that backtracks below the root."""
    generation = answer["answer_generation"]
    messages = [
        message for conversation in generation["train_messages"] for message in conversation
    ]
    question, *others = [message["content"] for message in messages if message["role"] == "user"]
    before_question, after_question = question.split(generation["query"])
    opening, reminder, closing = _match_groups(SIBLING, *others)
    return {
        "question": _escape_jinja(before_question)
        + "{{ question }}"
        + _escape_jinja(after_question),
        "sibling": _escape_jinja(opening)
        + "{{ tried }}{% if observation +%}"
        + _escape_jinja(reminder)
        + "{{ observation }}{% endif +%}"
        + _escape_jinja(closing),
    }


def _match_groups(pattern: re.Pattern[str], *texts: str) -> tuple[str, ...]:
    for text in texts:
        if match := pattern.fullmatch(text):
            return match.groups()
    raise ValueError("no prompt has the expected form")


def _escape_jinja(text: str) -> str:
    """Escape `text`, so that downloaded content never runs as template code."""
    return text.replace("{", "{{ '{' }}")
