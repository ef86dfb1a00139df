"""Helpers shared by the mock APIs."""

from itertools import product
from random import Random
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response

from bench.exam.question import Row, filter_rows

FIRST_NAMES = "Maria Tom Aisha Kenji Lucia Omar Greta Pavel Nina Diego Hana Felix Zoe Ravi"
LAST_NAMES = "Okafor Berg Rahman Sato Moreno Haddad Lind Novak Costa Walsh Kim Dubois"


def create_app(title: str, description: str) -> FastAPI:
    return FastAPI(
        title=title,
        description=description,
        generate_unique_id_function=lambda route: route.name,
    )


def generate_names(random: Random, count: int) -> list[str]:
    names = [" ".join(pair) for pair in product(FIRST_NAMES.split(), LAST_NAMES.split())]
    return random.sample(names, count)


def get_row_or_404(rows: list[Row], **fields: Any) -> Row:
    if matches := filter_rows(rows, **fields):
        return matches[0]
    raise HTTPException(404, "Not found")


def search_rows(rows: list[Row], field: str, text: str | None) -> list[Row]:
    return [row for row in rows if (text or "").casefold() in row[field].casefold()]


def get_page(rows: list[Row], page: int, size: int) -> list[Row]:
    return rows[(page - 1) * size : page * size]


def get_linked_page(
    rows: list[Row], page: int, size: int, request: Request, response: Response
) -> list[Row]:
    """Return a page, and set the Link header of `response` if another page follows."""
    if page * size < len(rows):
        response.headers["Link"] = (
            f'<{request.url.include_query_params(page=page + 1)}>; rel="next"'
        )
    return get_page(rows, page, size)


def get_cursor_page(rows: list[Row], cursor: str | None, size: int) -> tuple[list[Row], str | None]:
    """Return the page at `cursor`, and the next cursor if another page follows."""
    try:
        start = int(bytes.fromhex(cursor).removeprefix(b"row:")) if cursor else 0
    except ValueError:
        raise HTTPException(400, "Invalid cursor") from None
    end = start + size
    return rows[start:end], f"row:{end}".encode().hex() if end < len(rows) else None
