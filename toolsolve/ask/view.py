"""Renders steps as they arrive: a tree for a search or programs, and placeholders for a chain.

The output is append-only, so it suits a log file as well as a terminal.
"""

import json
from collections import defaultdict
from typing import Any

from rich.console import Console
from rich.text import Text

from app.core.solvers import SOLVERS
from toolsolve.ask.programs import PROGRAM_PATH, CallGroup, highlight_code
from toolsolve.ask.stream import JsonObject
from toolsolve.terminal import escape_control_characters

INDENT, BRANCH = "│ ", "├─"
MIN_WIDTH = 30
MAX_OUTPUT_CHARS = 2000
SERVED_LABELS = {"reused": "reused", "memory": "from memory", "unsent": "not sent"}
SEARCH_SOLVERS = {name for name, spec in SOLVERS.items() if spec.module == "dfsdt"}
"""The solvers whose step paths all start with `dfsdt`."""


class StepView:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._search_heading = "dfsdt"
        self._current_solver = ""
        self._current_node = ""
        self._call_groups: dict[str, dict[str, CallGroup]] = {}
        """The calls of each running program, by the program's path and then by tool."""
        self._failed_paths: set[str] = set()

    def show_event(self, name: str, event: JsonObject) -> None:
        if name == "done":  # A limit or a cancellation ends a program without a `program` step.
            for path in list(self._call_groups):
                self._show_call_groups(path)
        elif match := PROGRAM_PATH.match(event.get("path", "")):
            self._show_program_event(name, event, match[0])
        else:
            self._show_step(name, event)

    def _show_program_event(self, name: str, event: JsonObject, path: str) -> None:
        match name:
            case "thought" if event["path"] == path and (code := highlight_code(event["text"])):
                self._print_step(event, "•", "blue", code)
            case "result" | "retry":
                group = self._call_groups.setdefault(path, defaultdict(CallGroup))[event["tool"]]
                if name == "retry":
                    group.retry_count += 1
                else:
                    group.results.append(event)
            case "program":
                self._show_program_result(event)
            case "backtrack" if path in self._failed_paths:
                pass  # Its reason is the program's error.
            case "call":
                pass  # It is counted when its result arrives.
            case _:
                self._show_step(name, event)

    def _show_program_result(self, event: JsonObject) -> None:
        self._show_call_groups(event["path"])
        if output := event["output"].rstrip():
            self._print_step(event, "»", "blue", _make_text(output, max_chars=MAX_OUTPUT_CHARS))
        if event["error"]:
            self._failed_paths.add(event["path"])
            self._print_step(event, "↩", "magenta", _make_text(event["error"], "magenta"))

    def _show_call_groups(self, path: str) -> None:
        for tool, group in self._call_groups.pop(path, {}).items():
            if not group.results:
                continue
            first = group.results[0]
            if len(group.results) == 1 and not group.retry_count:
                self._print_step(first, "→", "cyan", _format_call(first))
                self._show_result(first)
                continue
            counts = _make_text(f"  {group.format_counts()}", "dim")
            self._print_step(first, "→", "cyan", _make_text(tool, "cyan") + counts)
            for failure in group.failures[:1]:
                self._show_result(failure)

    def _show_step(self, name: str, event: JsonObject) -> None:
        match name:
            case "task" if event["solver"] in SEARCH_SOLVERS:
                self._search_heading = event["solver"]
            case "tools":
                self._show_tools(event)
            case "thought":
                self._show_thought(event)
            case "call":
                self._print_step(event, "→", "cyan", _format_call(event))
            case "retry":
                message = f"again in {event['wait_s']:.1f} s: {event['reason']}"
                self._print_step(event, "↻", "yellow", _make_text(message, "yellow", max_chars=60))
            case "result":
                self._show_result(event)
            case "backtrack":
                message = f"backtrack: {event['reason']}"
                self._print_step(event, "↩", "magenta", _make_text(message, "magenta"))
            case "placeholder":
                self._show_placeholder(event)
            case "approval":
                # The request is never truncated, because the user approves exactly what is shown.
                request = json.dumps(event["request"], indent=2, ensure_ascii=False)
                message = escape_control_characters(f"{event['tool']} would send {request}")
                self._print_step(event, "?", "yellow", Text(message))

    def _show_tools(self, event: JsonObject) -> None:
        names = ", ".join(tool["name"] for tool in event["tools"])
        lines = [f"tools: {names}"] if names else []
        lines += [f"out of use: {api}: {reason}" for api, reason in event["withheld"].items()]
        indent = INDENT if self._current_solver else ""
        for line in lines:
            self._print_wrapped(indent, indent, "·", "dim", _make_text(line, "dim"))

    def _show_thought(self, event: JsonObject) -> None:
        text = event.get("text", "").strip()
        if event.get("mistake"):
            self._print_step(event, "✗", "red", _make_text(event["mistake"], "red"))
        elif event.get("gave_up"):
            self._print_step(event, "✗", "red", _make_text(f"gives up {text}", "red"))
        elif event.get("answer") is not None:
            self._print_step(event, "★", "green", _make_text("answers", "green"))
        elif text:
            self._print_step(event, "•", "blue", _make_text(text, "italic"))

    def _show_result(self, event: JsonObject) -> None:
        label = SERVED_LABELS.get(event["served"]) or f"{event['seconds'] * 1000:,.0f} ms"
        suffix = _make_text(f"  {event['tool']}, {label}", "dim")
        if event["outcome"] == "ok":
            value = _make_text(_format_value(event.get("value")))
            self._print_step(event, "✓", "green", value + suffix)
        else:
            self._print_step(event, "✗", "red", _make_text(event["error"], "red") + suffix)

    def _show_placeholder(self, event: JsonObject) -> None:
        suffix = _make_text(f"  {event['step']}", "dim")
        if event.get("error"):
            error = _make_text(f"{event['name']}: {event['error']}", "red")
            self._print_step(event, "◇", "red", error + suffix)
        else:
            value = _make_text(f"{event['name']} = {_format_value(event.get('value'))}", "bold")
            self._print_step(event, "◆", "green", value + suffix)

    def _print_step(self, event: JsonObject, symbol: str, color: str, text: Text) -> None:
        """Print `text` at the tree depth of the event's path, under a heading for its solver."""
        solver, _, subpath = event["path"].partition("/")
        node = subpath.partition("/")[0] if solver == "dfsdt" else ""
        if match := PROGRAM_PATH.match(event["path"]):
            solver, node = match["search"], match["node"]
        if solver != self._current_solver:
            heading = self._search_heading if solver == "dfsdt" else solver
            self._console.print(_make_text(heading, "bold"))
            self._current_node = ""
        parent_indent = INDENT * node.count(".")
        starts_branch = node and node != self._current_node and event["type"] != "backtrack"
        self._current_solver, self._current_node = solver, node
        first_indent = parent_indent + (BRANCH if starts_branch else INDENT)
        self._print_wrapped(first_indent, parent_indent + INDENT, symbol, color, text)

    def _print_wrapped(
        self, first_indent: str, continuation_indent: str, symbol: str, color: str, text: Text
    ) -> None:
        width = max(MIN_WIDTH, self._console.width - len(first_indent) - 2)
        prefix = Text.assemble((first_indent, "dim"), (symbol, color), " ")
        for line in text.wrap(self._console, width):
            line.rstrip()
            self._console.print(prefix + line, soft_wrap=True)
            prefix = Text(f"{continuation_indent}  ", "dim")


def create_console() -> Console:
    return Console(stderr=True, highlight=False)


def print_usage(task: JsonObject) -> None:
    usage = task["usage"]
    token_count = usage["prompt_tokens"] + usage["completion_tokens"]
    call_counts = f"model calls {usage['model_calls']} · tool calls {usage['tool_calls']}"
    text = _make_text(f"{call_counts} · tokens {token_count:,} · task {task['id']}", "dim")
    create_console().print(text, end="\n\n", soft_wrap=True)


def _format_call(event: JsonObject) -> Text:
    if (arguments := event.get("arguments")) is None:
        argument_text = event.get("written")
    else:
        pairs = (f"{name}={_format_value(value)}" for name, value in arguments.items())
        argument_text = ", ".join(pairs)
    return _make_text(event["tool"], "cyan") + _make_text(f"({argument_text})")


def _format_value(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _make_text(text: str, style: str = "", max_chars: int = 400) -> Text:
    """Return `text` truncated to `max_chars`, escaped and styled."""
    truncated = text if len(text) <= max_chars else f"{text[:max_chars]}…"
    return Text.assemble((escape_control_characters(truncated), style))
