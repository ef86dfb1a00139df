"""Safe terminal output of untrusted text from models and APIs."""

import json
import re
import sys
from collections.abc import Iterable
from typing import Any

# Control characters except tab and newline, bidirectional overrides, and lone surrogates.
_UNSAFE_CHARACTER = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)


def escape_control_characters(text: str) -> str:
    """Replace each character that a terminal would interpret with its escape sequence."""
    return _UNSAFE_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def print_error(message: str) -> None:
    print(escape_control_characters(message), file=sys.stderr)


def print_result(result: Any, lines: Iterable[str], as_json: bool) -> None:
    """Print `result` as JSON if `as_json` is set, and otherwise its readable form, `lines`."""
    print(json.dumps(result, indent=2) if as_json else escape_control_characters("\n".join(lines)))
