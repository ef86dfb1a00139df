"""GBNF syntax shared by the chain grammar and the ToolLLaMA grammar."""

import json
from typing import Any


def quote_literal(text: str) -> str:
    """Return the GBNF literal that matches `text`."""
    return json.dumps(text, ensure_ascii=False)


def quote_json(value: Any) -> str:
    """Return the GBNF literal that matches `value` serialized as JSON."""
    return quote_literal(json.dumps(value, ensure_ascii=False))
