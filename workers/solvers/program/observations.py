"""What a task's results contain, for checking the literals in a program against real data."""

from collections import defaultdict
from itertools import islice
from typing import Any

MAX_DEPTH = 16
MAX_SEARCHED_TEXTS = 1000
MAX_VALUE_CHARS = 200


class Observations:
    def __init__(self) -> None:
        self.values_by_field: defaultdict[str, dict[Any, None]] = defaultdict(dict)
        """The distinct short scalars under each field name, in the order seen."""
        self._long_text_prefixes: dict[str, None] = {}

    def add_value(self, value: Any, field: str = "", depth: int = 0) -> None:
        values = self.values_by_field[field]
        if isinstance(value, dict | list):
            if depth < MAX_DEPTH:
                children = value.items() if isinstance(value, dict) else ((field, v) for v in value)
                for name, child in children:
                    self.add_value(child, name, depth + 1)
        elif isinstance(value, str) and len(value) > MAX_VALUE_CHARS:
            self._long_text_prefixes[value.lstrip()[:MAX_VALUE_CHARS]] = None
        elif value is not None:
            values[value] = None

    def is_quoted_in(self, text: str) -> bool:
        """Return whether `text` contains the start of a long text from some result."""
        return len(text) >= MAX_VALUE_CHARS and any(
            prefix in text for prefix in islice(self._long_text_prefixes, MAX_SEARCHED_TEXTS)
        )

    def has_field_value(self, field: str, value: Any) -> bool:
        return isinstance(value, str | int) and value in self.values_by_field.get(field, ())

    def contains_value(self, literal: str | int) -> bool:
        """Return whether `literal` is a whole field, or a key, of some result."""
        text = str(literal)
        candidates = (text, int(text)) if text.isascii() and text.isdigit() else (text,)
        return text in self.values_by_field or any(
            candidate in values
            for values in self.values_by_field.values()
            for candidate in candidates
        )
