"""Formats the parts of a program step: its code, and its calls grouped by tool."""

import re
from dataclasses import dataclass, field

from rich.syntax import Syntax
from rich.text import Text

from toolsolve.ask.stream import JsonObject
from toolsolve.terminal import escape_control_characters

PROGRAM_PATH = re.compile(r"(?P<search>program(?:/sample\d+)?)/(?P<node>[\d.]+)")
CODE_BLOCK = re.compile(r"^[ \t]*```[^\n]*\n(.*?)^[ \t]*```", re.MULTILINE | re.DOTALL)
MAX_CODE_CHARS = 8000


@dataclass
class CallGroup:
    """The calls that one program made to one tool. Each page of a list is a call."""

    results: list[JsonObject] = field(default_factory=list)
    retry_count: int = 0

    @property
    def failures(self) -> list[JsonObject]:
        return [result for result in self.results if result["outcome"] != "ok"]

    def format_counts(self) -> str:
        pages = [result["page"] for result in self.results if result.get("page")]
        counts = {
            "calls": len(self.results),
            "rows": sum(page["row_count"] for page in pages),
            "failed": len(self.failures),
            "retries": self.retry_count,
        }
        return " · ".join(f"{label} {count:,}" for label, count in counts.items() if count)


def highlight_code(reply: str) -> Text | None:
    """Return the last code block of `reply`, which is the one that runs, or None if it has none."""
    if not (blocks := CODE_BLOCK.findall(reply)):
        return None
    code = blocks[-1] if len(blocks[-1]) <= MAX_CODE_CHARS else f"{blocks[-1][:MAX_CODE_CHARS]}…"
    syntax = Syntax("", "python", theme="ansi_dark", background_color="default")
    text = syntax.highlight(escape_control_characters(code))
    text.rstrip()
    text.no_wrap = False  # Rich would crop a long line.
    return text
