"""Parses call arguments: JSON or Python literals with bare, quoted or embedded references."""

import json
import re
from collections.abc import Iterator, Set
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from workers import calculator
from workers.solvers.coa.references import (
    BRACED_REFERENCE,
    REFERENCE,
    Reference,
    ReferenceValues,
    find_placeholders,
    format_value,
    substitute_numbers,
)

MAX_NESTING_DEPTH = 20

_STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_KEYWORD = re.compile(rf"\s*({_STRING}|[\w$@][-\w.$\[\]]*)\s*=", re.DOTALL)
_OBJECT_KEY = re.compile(rf"\s*({_STRING}|\w+)\s*:", re.DOTALL)
_QUOTED_VALUE = re.compile(rf"\s*({_STRING})", re.DOTALL)
_UNQUOTED_VALUE = re.compile(
    rf"""\s*({BRACED_REFERENCE.pattern}|(?:[^][(){{}},"'=]|\[[^][]*\]|\([^()]*\))+)""", re.DOTALL
)
_JSON_LITERAL = re.compile(r"-?(0|[1-9]\d{0,99})(\.\d+)?([eE][-+]?\d\d?)?|true|false|null")
_PYTHON_TO_JSON = {"True": "true", "False": "false", "None": "null"}
_EMBEDDED_REFERENCE = re.compile(rf"\{{[^{{}}]*\}}|(?<![\w./-]){REFERENCE.pattern}")

type Arguments = dict[str | int, Any]
"""Values by keyword or position. Within strings, every reference is enclosed in braces."""


class ArgumentSyntaxError(ValueError):
    pass


@dataclass(frozen=True)
class Expression:
    """An argument that is one reference, whose value keeps its type, or arithmetic with some."""

    text: str
    is_ambiguous: bool = False
    """Whether it is a quoted placeholder in a write, which could also be literal text."""


def parse_arguments(text: str, known_names: Set[str], *, is_write: bool) -> Arguments:
    """Parse the `text` between a call's parentheses, or raise `ArgumentSyntaxError`.

    Unless `is_write` is set, the placeholders in `known_names` need no braces within strings.
    """
    return _ArgumentParser(f"{text})", known_names, is_write).parse_argument_list()


def list_leaves(value: Any) -> list[Any]:
    if not isinstance(value, dict | list):
        return [value]
    items = value.values() if isinstance(value, dict) else value
    return [leaf for item in items for leaf in list_leaves(item)]


def list_references(arguments: Arguments) -> list[Reference]:
    leaves = list_leaves(arguments)
    texts = [leaf.text for leaf in leaves if isinstance(leaf, Expression)]
    strings = [leaf for leaf in leaves if isinstance(leaf, str)]
    texts += [match[0] for string in strings for match in BRACED_REFERENCE.finditer(string)]
    return [reference for text in texts for reference in REFERENCE.finditer(text)]


def substitute_references(argument: Any, values: ReferenceValues) -> Any:
    """Substitute in a single pass, so that text from a tool is never treated as a reference."""
    if isinstance(argument, dict):
        return {key: substitute_references(item, values) for key, item in argument.items()}
    if isinstance(argument, list):
        return [substitute_references(item, values) for item in argument]
    if isinstance(argument, str):
        return BRACED_REFERENCE.sub(lambda match: format_value(values[match[0][1:-1]]), argument)
    if not isinstance(argument, Expression):
        return argument
    if argument.text in values:
        value = values[argument.text]
    else:
        value = calculator.evaluate_expression(substitute_numbers(argument.text, values))
    if isinstance(value, Fraction):
        return float(value) if value.denominator > 1 and abs(value) < 2**53 else round(value)
    return value


class _ArgumentParser:
    """A recursive descent parser for an argument list that ends with `)`."""

    def __init__(self, text: str, known_names: Set[str], is_write: bool) -> None:
        self._text = text
        self._offset = 0
        self._known_names = known_names
        self._is_write = is_write

    def parse_argument_list(self) -> Arguments:
        arguments: Arguments = {}
        for index in self._iterate_items(")"):
            keyword = self._consume_pattern(_KEYWORD)
            key = index if keyword is None else _unquote_string(keyword)
            if key in arguments:
                raise ArgumentSyntaxError(f"{key} is given twice")
            arguments[key] = self._parse_value(depth=0)
        if self._offset < len(self._text):
            raise self._build_syntax_error()
        return arguments

    def _iterate_items(self, closing_symbol: str) -> Iterator[int]:
        """Yield the index of each comma-separated item, which the caller must then parse."""
        index = 0
        while not self._consume_symbol(closing_symbol):
            yield index
            index += 1
            if not self._consume_symbol(","):
                if not self._consume_symbol(closing_symbol):
                    raise self._build_syntax_error()
                return

    def _parse_value(self, depth: int) -> Any:
        if depth > MAX_NESTING_DEPTH:
            raise ArgumentSyntaxError(
                f"the arguments are nested more than {MAX_NESTING_DEPTH} deep"
            )
        if (quoted := self._consume_pattern(_QUOTED_VALUE)) is not None:
            return self._parse_string(_unquote_string(quoted))
        if self._consume_symbol("["):
            return [self._parse_value(depth + 1) for _ in self._iterate_items("]")]
        if unquoted := (self._consume_pattern(_UNQUOTED_VALUE) or "").strip():
            return _parse_unquoted_value(unquoted.strip("{}"))
        if self._consume_symbol("{"):
            return {
                self._parse_key(): self._parse_value(depth + 1) for _ in self._iterate_items("}")
            }
        raise self._build_syntax_error()

    def _parse_key(self) -> str:
        if (key := self._consume_pattern(_OBJECT_KEY)) is None:
            raise self._build_syntax_error()
        return _unquote_string(key)

    def _parse_string(self, text: str) -> str | Expression:
        def add_braces(match: Reference) -> str:
            return f"{{{match[0]}}}" if match["name"] in self._known_names else match[0]

        reference = REFERENCE.fullmatch(text)
        if not self._is_write:
            return Expression(text) if reference else _EMBEDDED_REFERENCE.sub(add_braces, text)
        if reference and reference["path"]:
            return Expression(text)
        return Expression(text, is_ambiguous=True) if text in self._known_names else text

    def _consume_pattern(self, pattern: re.Pattern[str]) -> str | None:
        if match := pattern.match(self._text, self._offset):
            self._offset = match.end()
            return match[1]
        return None

    def _consume_symbol(self, symbol: str) -> bool:
        return bool(self._consume_pattern(re.compile(rf"\s*({re.escape(symbol)})")))

    def _build_syntax_error(self) -> ArgumentSyntaxError:
        excerpt = self._text[self._offset : self._offset + 30].strip()
        return ArgumentSyntaxError(f"the arguments cannot be read from: {excerpt}")


def _parse_unquoted_value(text: str) -> Any:
    if _JSON_LITERAL.fullmatch(literal := _PYTHON_TO_JSON.get(text, text)):
        return json.loads(literal)
    return Expression(text) if find_placeholders(text) else text


def _unquote_string(text: str) -> str:
    if text[0] not in "\"'":
        return text
    json_escapes = {'"': '\\"', "\\'": "'"}
    content = re.sub(r'\\.|"', lambda match: json_escapes.get(match[0], match[0]), text[1:-1])
    try:
        string: str = json.loads(f'"{content}"', strict=False)
        string.encode()  # Rejects lone surrogates.
    except ValueError:
        raise ArgumentSyntaxError(f"the string {text[:40]} has a bad escape") from None
    return string
