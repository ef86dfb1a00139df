"""Building blocks of a question set: small local APIs, and questions with known answers."""

import re
from collections.abc import Mapping

from fastapi import FastAPI, HTTPException


class Question:
    def __init__(self, source, text, *expected):
        """A correct answer contains every value in `expected`, as a whole word or number."""
        self.source = source
        self.text = text
        self.expected = expected

    def is_answered_by(self, answer):
        answer = re.sub(r"(?<=\d),(?=\d{3})", "", answer or "")
        return all(
            re.search(
                rf"(?<![\w.]){re.escape(str(part))}{_build_boundary_pattern(part)}",
                answer,
                re.IGNORECASE,
            )
            for part in self.expected
        )


def _build_boundary_pattern(part):
    if isinstance(part, str):
        return r"(?!\w)"
    return r"(\.0+)?(?!\.?\d)" if isinstance(part, int) else r"0*(?!\d)"


def create_api(name):
    return FastAPI(title=name, generate_unique_id_function=lambda route: route.name)


def get_row(table: Mapping, key):
    """Return the row for `key`, compared case-insensitively, or raise a 404 error."""
    for row_key, row in table.items():
        if str(row_key).casefold() == str(key).casefold():
            return row
    raise HTTPException(404, f"{key} was not found")


def filter_rows(rows, field, text):
    return [row for row in rows if text.casefold() in row[field].casefold()]
