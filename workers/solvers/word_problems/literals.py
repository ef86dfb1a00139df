"""Number literals in English text, such as `1,200.50`."""

import re
from decimal import Decimal

NUMBER_PATTERN = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+"
NUMBER_LITERAL = re.compile(rf"(?<![\w.])(?:{NUMBER_PATTERN})")
"""Matches a number that is not part of a name such as `y1`."""


def parse_decimal(literal: str) -> Decimal:
    return Decimal(literal.replace(",", ""))
