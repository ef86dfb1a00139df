"""Parsing of JSON or YAML text, with limits on size, depth and alias expansion."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import yaml
from pydantic_core import from_json

from app.catalog.errors import SourceError
from app.catalog.readers.yaml_scalars import ScalarResolver, mark_scalar

MAX_DOCUMENT_BYTES = 32 * 2**20
MAX_DEPTH = 200  # Also the JSON parser's own limit.
MAX_ALIASED_VALUES = 1_000_000

OPERATION_METHODS = ("get", "head", "post", "put", "patch", "delete", "options", "trace", "query")
# Common causes, which libyaml's messages do not name.
SYNTAX_HINTS = {
    r"\A\s*(```)": "a Markdown code fence",
    r"\A\s*(//|/\*)": "a comment, which JSON does not allow",
    r"(?m)^ *(\t)": "a tab in its indentation",
    r":(\xa0)": "a no-break space after a colon",
}


def decode_document(data: bytes, label: str) -> str:
    if len(data) > MAX_DOCUMENT_BYTES:
        raise SourceError(f"{label} exceeds the limit of {MAX_DOCUMENT_BYTES >> 20} MiB")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise SourceError(f"{label} is not UTF-8 text (see byte {error.start})") from None


def parse_document(text: str, *, is_config: bool = False) -> Any:
    """Parse an API description, or with `is_config` a file that pydantic will validate.

    In a config file every unquoted scalar but null stays a string, and no key may repeat.
    """
    if len(text) > MAX_DOCUMENT_BYTES:
        raise SourceError(f"the document exceeds the limit of {MAX_DOCUMENT_BYTES >> 20} MiB")
    text = text.removeprefix("\ufeff")
    if text.lstrip().startswith(("{", "[")):
        try:
            document = from_json(text)
        except (ValueError, TypeError) as error:
            raise SourceError(f"the document is not valid JSON: {error}") from None
        # Only this parser detects repeated keys, and only the one above limits the depth.
        json.loads(text, object_pairs_hook=partial(build_mapping, is_config=is_config))
        return document
    try:
        root = YamlReader(yaml.parse(text, yaml.CSafeLoader), is_config).read_document()
        return ScalarResolver(root, keep_strings=is_config).resolve_scalars(root)
    except RecursionError:
        raise SourceError(f"YAML aliases nest the document over {MAX_DEPTH} levels deep") from None
    except yaml.MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = find_syntax_hint(text)
        raise SourceError(f"the document is not valid YAML: {error.problem}{line}{hint}") from None
    except yaml.YAMLError, UnicodeError:
        raise SourceError("the document contains non-printable characters") from None


def find_syntax_hint(text: str) -> str:
    for pattern, cause in SYNTAX_HINTS.items():
        if match := re.search(pattern, text):
            return f"; line {text.count('\n', 0, match.start(1)) + 1} has {cause}"
    return ""


def build_mapping(pairs: Iterable[tuple[str, Any]], is_config: bool) -> dict[str, Any]:
    """Raise `SourceError` if a repeated key would discard an operation or a setting."""
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping and mapping[key] != value:
            contains_operations = key.startswith("/") or key in (
                "paths",
                "api_list",
                *OPERATION_METHODS,
            )
            if is_config or (contains_operations and isinstance(value, dict | list)):
                raise SourceError(f"the key {key!r} is defined twice; merge the two definitions")
        mapping[key] = value
    return mapping


class YamlReader:
    """Builds JSON's types from libyaml's events, as OpenAPI requires.

    PyYAML's loaders have no limits, hold the GIL for a whole document, and follow YAML 1.1, in
    which `NO` is false, `2024-01-01` is a date and the key `200` is a number.
    """

    def __init__(self, events: Iterator[Any], is_config: bool) -> None:
        self.events = events
        self.is_config = is_config
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.value_count = 0
        self.aliased_value_count = 0

    def read_document(self) -> Any:
        roots = [
            self._read_value(event, 0) for event in self.events if isinstance(event, yaml.NodeEvent)
        ]
        roots = [root for root in roots if root != ""]
        if len(roots) > 1:
            raise SourceError(f"the file contains {len(roots)} YAML documents; expected one")
        return roots[0] if roots else None

    def _read_value(self, event: Any, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise SourceError(f"the document is nested over {MAX_DEPTH} levels deep")
        if isinstance(event, yaml.AliasEvent):
            return self._resolve_alias(str(event.anchor))
        initial_count = self.value_count
        self.value_count += 1
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = mark_scalar(event.value) if event.implicit[0] else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._read_value(item, depth + 1) for item in self._iterate_members()]
        else:
            value = self._read_mapping(depth + 1)
        if event.anchor:
            self.anchors[event.anchor] = value, self.value_count - initial_count
        return value

    def _iterate_members(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def _read_mapping(self, depth: int) -> dict[str, Any]:
        pairs, merged = [], []
        for event in self._iterate_members():
            key, value = (
                str(self._read_value(event, depth)),
                self._read_value(next(self.events), depth),
            )
            if key == "<<":
                merged += value if isinstance(value, list) else [value]
            else:
                pairs.append((key, value))
        mapping = build_mapping(pairs, self.is_config)
        for inherited in merged:
            if isinstance(inherited, dict):
                mapping |= {key: value for key, value in inherited.items() if key not in mapping}
        return mapping

    def _resolve_alias(self, anchor: str) -> Any:
        if anchor not in self.anchors:
            raise SourceError(f"the YAML alias *{anchor} is undefined or contains itself")
        value, size = self.anchors[anchor]
        self.value_count += size
        self.aliased_value_count += size
        if self.aliased_value_count > MAX_ALIASED_VALUES:
            raise SourceError(f"YAML aliases expand to over {MAX_ALIASED_VALUES:,} values")
        return value
