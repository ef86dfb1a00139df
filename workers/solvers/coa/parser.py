"""An incremental parser for chains. Its output does not depend on chunk boundaries."""

from collections import deque
from collections.abc import Set

from workers.solvers.coa.references import REFERENCE
from workers.solvers.coa.steps import CALL_PREFIX, InvalidStep, Step, parse_step

MAX_OPEN_BRACKETS = 4
"""The number of unclosed brackets to track, which bounds the cost of each `]`."""
MAX_CALL_PREFIX_CHARS = 200


class ChainParser:
    def __init__(self, write_tools: Set[str] = frozenset()) -> None:
        self._write_tools = write_tools
        self._characters: list[str] = []
        self._step_spans: list[tuple[int, int, Step]] = []
        self._known_names: set[str] = set()
        self._open_brackets: deque[int] = deque(maxlen=MAX_OPEN_BRACKETS)
        self._call_scanner: _CallScanner | None = None

    def feed(self, chunk: str) -> list[Step]:
        """Return the steps whose closing bracket is in `chunk`."""
        previous_count = len(self._step_spans)
        for character in chunk:
            self._characters.append(character)
            if self._call_scanner:
                if self._call_scanner.scan_character(character):
                    self._call_scanner = None
                    self._close_bracket()
            elif character == "[":
                self._open_brackets.append(len(self._characters) - 1)
            elif character == "]" and self._open_brackets:
                self._close_bracket()
            elif character == "(" and self._open_brackets and self._is_after_call_prefix():
                self._call_scanner = _CallScanner()
        return [step for _, _, step in self._step_spans[previous_count:]]

    def close(self) -> list[Step]:
        """Return an `InvalidStep` if the text ends inside a step, otherwise an empty list."""
        tail = "".join(self._characters[self._open_brackets[-1] :]) if self._open_brackets else ""
        if self._call_scanner or ("\n" not in tail and ("=" in tail or REFERENCE.search(tail))):
            return [InvalidStep(tail[:200], None, frozenset(), "its bracket is never closed")]
        return []

    def render_prose(self) -> str:
        """Return the text so far, with each step replaced by its target or last placeholder."""
        parts, offset = [], 0
        for start, end, step in self._step_spans:
            names = [reference["name"] for reference in REFERENCE.finditer(step.text)]
            parts += [*self._characters[offset:start], step.target or "".join(names[-1:])]
            offset = end
        return "".join(parts + self._characters[offset:])

    def _is_after_call_prefix(self) -> bool:
        start = self._open_brackets[-1] + 1
        if len(self._characters) - start > MAX_CALL_PREFIX_CHARS:
            return False
        return bool(CALL_PREFIX.fullmatch("".join(self._characters[start:])))

    def _close_bracket(self) -> None:
        start = self._open_brackets.pop()
        text = "".join(self._characters[start:])
        if step := parse_step(text, self._known_names, self._write_tools):
            self._step_spans.append((start, len(self._characters), step))
            self._known_names |= {step.target} if step.target else step.placeholders
            self._open_brackets.clear()


class _CallScanner:
    """Finds the closing bracket of a call, skipping those in strings, lists and field paths."""

    def __init__(self) -> None:
        self._depth = 1
        self._open_quote = ""
        self._previous_character = "("

    def scan_character(self, character: str) -> bool:
        """Consume `character`, and return whether it ends the call."""
        previous = self._previous_character
        if self._open_quote:
            self._previous_character = "" if previous == "\\" else character
            if character == self._open_quote and previous != "\\":
                self._open_quote = ""
            return False
        # A quote starts a string only where a value can start. Elsewhere it is an apostrophe.
        if character in "\"'" and previous in "([{,:=":
            self._open_quote = character
        self._depth += (character == "[") - (character == "]")
        self._previous_character = previous if character.isspace() else character
        return self._depth == 0
