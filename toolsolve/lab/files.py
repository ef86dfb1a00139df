"""Reads rows from JSON Lines, JSON, CSV and XML files, and writes files atomically."""

import csv
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from app.core.tool import JsonObject
from toolsolve.errors import CommandError

type Rows = Iterator[tuple[str, Any]]
"""Each row, after its location in the file."""

CSV_HEADER = re.compile(
    r'^(?:.*([,;\t|]))?[ "]*question[ "]*(?(1)(?:\1|$)|([,;\t|]))', re.IGNORECASE | re.MULTILINE
)


def read_rows(path: Path) -> Iterator[tuple[str, JsonObject]]:
    """Yield each row's location, such as `a.csv, line 3`, and the row with lowercase keys."""
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise CommandError(f"{path} is a workbook; save it as CSV")
    try:
        text = path.read_text(encoding="utf-8-sig")
        parsers = {".csv": _parse_csv, ".tsv": _parse_csv, ".xml": _parse_asdiv_xml}
        for location, row in parsers.get(path.suffix.lower(), _parse_json)(text):
            if not isinstance(row, dict):
                raise ValueError(f"{location} is not an object")
            fields = {key.strip().lower(): value for key, value in row.items()}
            yield f"{path}, {location}", fields
    except UnicodeDecodeError:
        raise CommandError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (ValueError, RecursionError, csv.Error, ElementTree.ParseError) as error:
        raise CommandError(f"{path}: {error}") from None


def _parse_json(text: str) -> Rows:
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data" and text.strip():
            raise
        return _parse_json_lines(text)
    # TriviaQA keeps its list under "Data".
    items = document.get("Data", [document]) if isinstance(document, dict) else document
    if not isinstance(items, list):
        raise ValueError("expected a list of objects, or one object per line")
    return ((f"item {number}", item) for number, item in enumerate(items, 1))


def _parse_json_lines(text: str) -> Rows:
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                yield f"line {number}", json.loads(line)
        except json.JSONDecodeError as error:
            raise ValueError(f"line {number} is not JSON (column {error.colno})") from None


def _parse_csv(text: str) -> Rows:
    """Take the first line with a `question` column as the header, and use its delimiter."""
    if not (header_match := CSV_HEADER.search(text)):
        raise ValueError("the file needs a header with the columns question and answer")
    skipped_line_count = text.count("\n", 0, header_match.start())
    table, delimiter = io.StringIO(text[header_match.start() :]), header_match[1] or header_match[2]
    reader = csv.reader(table, delimiter=delimiter, skipinitialspace=True, strict=True)
    rows = ([cell.strip() for cell in row] for row in reader)
    header, location = next(rows), "the header"
    try:
        for row in filter(any, rows):
            location = f"line {skipped_line_count + reader.line_num}"
            if any(row[len(header) :]):
                raise ValueError(f"{location} has more cells than the header")
            if row != header:
                yield location, dict(zip(header, row, strict=False))
    except csv.Error as error:
        raise ValueError(f"check the quotes in the row after {location} ({error})") from None


def _parse_asdiv_xml(text: str) -> Rows:
    """Parse ASDiv's XML format."""
    for number, problem in enumerate(ElementTree.fromstring(text).iter("Problem"), 1):
        yield f"problem {number}", problem.attrib | {child.tag: child.text for child in problem}


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2) + "\n")


def write_rows(path: Path, rows: list[JsonObject]) -> None:
    if path.suffix == ".json":
        write_json(path, rows)
    else:
        write_text(path, "".join(json.dumps(row) + "\n" for row in rows))


def write_text(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial_path = path.with_name(f"{path.name}.partial")
    partial_path.write_text(text, encoding="utf-8")
    partial_path.replace(path)
