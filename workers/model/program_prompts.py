"""Builds the prompt for a program: instructions, then stubs, then whatever varies."""

from collections.abc import Mapping
from dataclasses import replace

from app.core.settings import Settings
from app.core.tool import Tool
from workers.model.base import Dialect, Prompt
from workers.model.prompts import build_message, render_messages, render_template
from workers.model.stubs import StubLimits, render_stubs
from workers.solvers.program.functions import assign_function_names
from workers.solvers.text_requests import PreviousProgram, ProgramRequest

SMALL_MODEL_LIMITS = StubLimits(
    description_chars=120,
    parameter_description_chars=60,
    optional_parameters=8,
    fields_by_depth=(24, 6),
)
LARGE_MODEL_LIMITS = StubLimits(
    description_chars=400,
    parameter_description_chars=160,
    optional_parameters=40,
    fields_by_depth=(60, 20, 10),
)
REPAIR_TEMPERATURE = 0.5
SMALL_MODEL_MAX_TOKENS = 400
LARGE_MODEL_MAX_TOKENS = 4096
# A one-line plan, then plain statements. Left alone, a small model spends most of its tokens on
# comments, and reacts to an error by giving up, defining the tools itself or adding `try`.
GRAMMAR = r"""root ::= "\n"? "```python\n# " [^`\n]{8,160} "\n" first line* "```"
line ::= " "* start rest
start ::= keyword | name (", " name)* ([(.[,] | " " [-+*/%|]? "=" | " for ") | ["')}\]({[]
keyword ::= "for " | "if " | "elif " | "else:" | "while " | "break" | "continue" | "from datetime"
rest ::= [^`#\n]* "\n"
name ::= [a-zA-Z_] [a-zA-Z0-9_]*
"""
ANY_FIRST_LINE = "first ::= line\n"
ASSIGNMENT_FIRST_LINE = 'first ::= name " = " rest\n'


def build_program_prompt(request: ProgramRequest, dialect: Dialect, settings: Settings) -> Prompt:
    is_small = dialect.profile.is_small
    all_functions = assign_function_names(request.tools)
    functions = {
        name: tool
        for name, tool in all_functions.items()
        if tool.name not in request.excluded_tools
    }
    history = request.history
    if is_small:  # Told that a tool is down, it gives up without reading the other stubs.
        excluded = request.excluded_tools
        history = [p for p in history if not any(name in (p.error or "") for name in excluded)]
    task = render_template(
        settings,
        "program/task.jinja",
        stubs=render_stubs(
            functions, request.shapes, SMALL_MODEL_LIMITS if is_small else LARGE_MODEL_LIMITS
        ),
        now=request.now,
        question=request.question,
        history=[_use_shown_names(program, all_functions) for program in history],
        is_small=is_small,
        writes_withheld=request.writes_withheld,
    )
    opening = render_messages(settings, "program/opening.jinja", is_small=is_small)
    # A description or an output must not spell a chat format's `<|marker|>`.
    prompt = dialect.build_chat_prompt([*opening, build_message("user", task.replace("<|", "< |"))])
    if is_small:
        must_retry = request.history and request.history[-1].is_mistake
        return replace(
            prompt,
            max_tokens=SMALL_MODEL_MAX_TOKENS,
            grammar=GRAMMAR + (ASSIGNMENT_FIRST_LINE if must_retry else ANY_FIRST_LINE),
            # If one note has not changed the greedy program enough, a second one will not.
            temperature=REPAIR_TEMPERATURE if len(request.history) > 1 else 0,
        )
    return replace(prompt, max_tokens=LARGE_MODEL_MAX_TOKENS)


def _use_shown_names(program: PreviousProgram, functions: Mapping[str, Tool]) -> PreviousProgram:
    """Replace the tools' full names in the error of `program` with those of their stubs."""
    error = program.error
    for name, tool in functions.items():
        error = error and error.replace(tool.name, name)
    return replace(program, error=error)
