"""One response read as a page: its rows, and what it says about the rest of the list."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from app.core.pagination import HEADER_PREFIX, Pagination
from app.core.tool import Tool
from workers.tools.pagination.envelope import count_foreign_fields, flatten_envelope
from workers.tools.pagination.fields import (
    KeyPath,
    get_field,
    normalize_name,
    parse_integer,
    split_path,
)
from workers.tools.pagination.headers import parse_headers
from workers.tools.pagination.rows import locate_rows

ITEMS = "(count|items?|results?|records?|rows|entries|elements|hits|matches|size|entry|num|found)"
TOTAL = re.compile(rf"total(numberof)?{ITEMS}{{0,2}}|{ITEMS}total|numfound|nbhits")
COUNT = re.compile(r"(item|results?|record)?count")
"""Either the total or the row count of this page."""
PAGE_COUNT = re.compile(
    r"total(pages?|pagecount)|pages?count|(nb|num|numberof|noof)?pages|lastpage"
)
PAGE_NUMBER = re.compile(r"(current)?page(number|num|no|index)?|number")
HAS_MORE = re.compile(
    r"has(more|next)[a-z]*|more(results|items|pages|available|itemsincollection)?"
)
IS_LAST = re.compile(r"(is)?last(page)?")
IS_TRUNCATED = re.compile(r"(is)?truncated")
NEXT = re.compile(
    r"next(page|records|results)?(url|uri|link|href|path|cursor|token|marker|key|offset|number)?"
    r"|next(after|start|maxid|[a-z]*(cursor|token)(id|mark)?)|cursornext|continuation(token)?"
)
"""Set while a next page exists, and null, empty or absent on the last page."""
URL = re.compile(r"https?://|[^\s?]*\?[^\s=]+=|/")
TEXT_WITH_MORE = re.compile(
    r"\bnext[ _]?(page[ _]?)?(cursor|token)\b\W{1,4}(?!null|none)\w|\bhas[ _]?more\W{1,4}true"
    r"|\bmore (results|items|pages) (are )?available|\bpage 1 of ([2-9]|\d\d)",
    re.IGNORECASE,
)
TEXT_MARGIN_CHARS = 500


@dataclass(frozen=True)
class Page:
    rows_path: KeyPath | None
    """None if the response holds no list."""
    rows: list[Any]
    fields: Mapping[str, Any]
    """The envelope's fields and the pagination headers, by normalized name."""
    next_values: Mapping[str, Any]
    """The fields that point to the next page, empty ones included."""
    total: int | None
    flag: bool | None
    """What a field such as `has_more` says."""

    @property
    def has_more(self) -> bool | None:
        """Whether the response itself says that a next page exists."""
        if self.flag is not None or not self.next_values:
            return self.flag
        return any(map(is_position, self.next_values.values()))

    @property
    def next_url(self) -> str | None:
        return next(filter(is_url, self.next_values.values()), None)

    @property
    def page_count(self) -> int | None:
        return _find_integer(self.fields, PAGE_COUNT)

    @property
    def page_number(self) -> int | None:
        return _find_integer(self.fields, PAGE_NUMBER)


def is_position(value: Any) -> bool:
    """Check whether a field that points to the next page is set."""
    return value not in (None, "", 0, "0", -1, [], {})


def is_url(value: Any) -> bool:
    return isinstance(value, str) and bool(URL.match(value))


def parse_page(
    tool: Tool,
    value: Any,
    headers: Mapping[str, str],
    *,
    is_paged: bool,
    rows_path: KeyPath | None = None,
) -> Page:
    """Read a response. `is_paged` is what the tool's definition says, `rows_path` a prior page."""
    if rows_path is None or not isinstance(get_field(value, rows_path), list):
        is_empty = is_paged and _is_empty_envelope(value)
        located = locate_rows(tool, value)
        has_prior_path = rows_path is not None and is_empty
        rows_path = rows_path if has_prior_path else () if located is None and is_empty else located
    rows = get_field(value, rows_path) if rows_path is not None else None
    rows = rows if isinstance(rows, list) else []
    fields = flatten_envelope(value, rows_path or (), is_paged=is_paged)
    fields |= {
        name: field
        for name, field in parse_headers(tool, headers).items()
        if field or name not in fields
    }
    declared = tool.pagination or Pagination()

    def read_declared(path: str) -> Any:
        if path.startswith(HEADER_PREFIX):
            return headers.get(path.removeprefix(HEADER_PREFIX).lower())
        return get_field(value, split_path(path, value))

    next_values = {name: field for name, field in fields.items() if NEXT.fullmatch(name)}
    if not is_paged and isinstance(next_values.get("next"), str) and not is_url(fields["next"]):
        del next_values["next"]
    total, flag = _find_total(fields, rows_path or (), rows), _find_flag(fields)
    if is_paged and isinstance(value, str):
        margins = f"{value[:TEXT_MARGIN_CHARS]} {value[-TEXT_MARGIN_CHARS:]}"
        flag = True if TEXT_WITH_MORE.search(margins) else flag
    return Page(
        rows_path,
        rows,
        fields,
        next_values={"next": read_declared(declared.next)} if declared.next else next_values,
        total=parse_integer(read_declared(declared.total)) if declared.total else total,
        flag=_parse_boolean(read_declared(declared.has_more)) if declared.has_more else flag,
    )


def _is_empty_envelope(value: Any) -> bool:
    """Detect an empty list that was sent as null, or omitted from its envelope."""
    if not isinstance(value, dict):
        return value is None
    has_rows = any(isinstance(field, list) and field for field in value.values())
    return not has_rows and not count_foreign_fields(value)


def _find_integer(fields: Mapping[str, Any], pattern: re.Pattern[str]) -> int | None:
    numbers = (parse_integer(field) for name, field in fields.items() if pattern.fullmatch(name))
    return next((number for number in numbers if number is not None), None)


def _find_total(fields: Mapping[str, Any], rows_path: KeyPath, rows: list[Any]) -> int | None:
    candidates = dict(fields)
    total = candidates.pop("total", None)
    if total is None and rows_path:  # Such as `total_products` beside `products`.
        total = fields.get(f"total{normalize_name(rows_path[-1])}")
    if isinstance(total, dict):  # Elasticsearch sends `{"value": 5, "relation": "eq"}`.
        total = total.get("value") if total.get("relation", "eq") == "eq" else None
    if (explicit := _find_integer(candidates, TOTAL)) is not None:
        return explicit
    if not isinstance(total, float) and (total := parse_integer(total)) is not None:
        return None if total > len(rows) and _is_amount(total, rows) else total
    count = _find_integer(fields, COUNT)
    return count if count and count > len(rows) else None


def _is_amount(total: int, rows: list[Any]) -> bool:
    """Check whether `total` sums the rows' amounts, as a shopping cart's does."""
    if not rows or not all(isinstance(row, dict) for row in rows):
        return False
    for name in ("amount", "price", "cost", "total", "subtotal"):
        pairs = [(row.get(name), row.get("quantity", row.get("qty", 1))) for row in rows]
        is_numeric = all(isinstance(number, int | float) for pair in pairs for number in pair)
        if is_numeric and total in (sum(a for a, _ in pairs), sum(a * q for a, q in pairs)):
            return True
    return False


def _find_flag(fields: Mapping[str, Any]) -> bool | None:
    for name, field in fields.items():
        if (flag := _parse_boolean(field)) is None:
            continue
        if HAS_MORE.fullmatch(name) or (flag and IS_TRUNCATED.fullmatch(name)):
            return flag
        if IS_LAST.fullmatch(name):
            return not flag
    return None


def _parse_boolean(value: Any) -> bool | None:
    if isinstance(value, str):
        return {"true": True, "false": False}.get(value.lower())
    return value if isinstance(value, bool) else None
