"""OpenAPI's parameter styles: how arrays and objects are serialized in a URL, header or form."""

from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import quote

from pydantic_core import to_json

from app.core.tool import Parameter

type ParameterValues = list[tuple[Parameter, Any]]
type Escape = Callable[[str], str]
DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}


def percent_encode(text: str) -> str:
    return quote(text, safe="")


def format_value(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) else to_json(value).decode()


def _list_tokens(value: Any, escape: Escape, *, paired: bool = False) -> list[str]:
    """List the items of `value`. With `paired`, each property is one `key=value` token."""
    if isinstance(value, list):
        return [escape(format_value(item)) for item in value]
    if not isinstance(value, dict):
        return [escape(format_value(value))]
    entries = [(escape(key), escape(format_value(item))) for key, item in value.items()]
    if paired:
        return ["=".join(entry) for entry in entries]
    return [token for entry in entries for token in entry]


def serialize_inline(parameter: Parameter, value: Any, escape: Escape) -> str:
    """Serialize `value` as one string, for a path or a header."""
    explode = bool(parameter.explode)
    match parameter.style:
        case "json":
            return escape(format_value(value))
        case "matrix":
            members = serialize_pairs(
                parameter.model_copy(update={"explode": explode}), value, escape
            )
            return "".join(f";{key}={text}" if text else f";{key}" for key, text in members)
        case "label":
            return "." + ("." if explode else ",").join(_list_tokens(value, escape, paired=explode))
        case _:
            return _get_delimiter(parameter, escape).join(
                _list_tokens(value, escape, paired=explode)
            )


def serialize_pairs(parameter: Parameter, value: Any, escape: Escape) -> list[tuple[str, str]]:
    """Serialize `value` as (name, text) pairs, for a query, a cookie or a form."""
    name = parameter.wire_name
    if parameter.style == "json" or not isinstance(value, list | dict):
        members = [(name, value)]
    elif parameter.style == "deepObject":
        members = list(_flatten_with_brackets(name, value))
    elif parameter.explode or (parameter.explode is None and parameter.style not in DELIMITERS):
        members = list(_explode_value(name, value))
    else:
        return [(escape(name), _get_delimiter(parameter, escape).join(_list_tokens(value, escape)))]
    return [(escape(key), escape(format_value(item))) for key, item in members if item is not None]


def _get_delimiter(parameter: Parameter, escape: Escape) -> str:
    return escape(DELIMITERS[parameter.style]) if parameter.style in DELIMITERS else ","


def _explode_value(name: str, value: list[Any] | dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield a pair for each item of an array, or for each property of an object.

    OpenAPI leaves deeper values undefined. Servers expect a property's array of scalars as a
    repeated name, and anything else in brackets.
    """
    if isinstance(value, list):
        yield from ((name, item) for item in value)
        return
    for key, item in value.items():
        if isinstance(item, list) and not any(isinstance(part, list | dict) for part in item):
            yield from _explode_value(key, item)
        else:
            yield from _flatten_with_brackets(key, item)


def _flatten_with_brackets(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flatten_with_brackets(f"{name}[{key}]", item)
    else:
        yield name, value
