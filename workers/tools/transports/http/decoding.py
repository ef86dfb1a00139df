"""Decoding a response body into a value, by its declared media type and charset."""

import html
import json
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any

from pydantic_core import from_json
from w3lib.encoding import html_to_unicode, resolve_encoding

from app.catalog.readers.openapi.media_types import is_json, strip_parameters
from workers.tools.journal_values import replace_surrogates

BINARY = re.compile(r"(image|audio|video|font)/(?!svg)|application/(pdf|zip|gzip)")
MARKUP = re.compile(r"<(script|style)\b.*?(?:</\1>|\Z)|<[^<>]*>", re.DOTALL | re.IGNORECASE)
CHARSET = re.compile(r'charset="?([\w.:-]+)', re.IGNORECASE)
MARKUP_START = re.compile(rb"\s*<")
JSON_CONTAINER_START = re.compile(r"\s*[\[{]")


def decode_body(body: bytes, content_type: str, declared_types: Collection[str] = ()) -> Any:
    """Return the value of `body`. `declared_types` are the media types in the API's document."""
    if not body:
        return None
    media_type = strip_parameters(content_type)
    text = _decode_text(body, content_type)
    if BINARY.match(media_type) or "\0" in text:
        return f"[{len(body)} bytes of {media_type or 'binary data'}]"
    value = _parse_by_media_type(text, media_type, {*map(strip_parameters, declared_types)})
    if value is text and media_type == "text/html":
        return " ".join(html.unescape(MARKUP.sub(" ", text)).split())
    return value


def parse_json(text: str) -> Any:
    """Parse `text`, keeping as a string each number that a float cannot hold exactly."""
    return _load_json(text, _parse_exact_float)


def parse_embedded_json(text: str) -> Any:
    """Parse text that is not declared as JSON if it is an object or array, or else return it.

    A scalar stays text, and a number such as `3.10`, which a float would reformat, is a string.
    """
    if JSON_CONTAINER_START.match(text):
        with suppress(ValueError):
            return _load_json(text, _parse_verbatim_float)
    return text


def _decode_text(body: bytes, content_type: str) -> str:
    """Decode by the byte order mark, the header's charset or the markup's own declaration."""
    charset = CHARSET.search(content_type)
    if charset and not resolve_encoding(charset[1]):
        with suppress(LookupError, ValueError):  # Python has codecs that browsers lack.
            return replace_surrogates(body.decode(charset[1], "replace"))
    if not charset and not MARKUP_START.match(body):
        content_type += "; charset=utf-8"
    return html_to_unicode(content_type, body)[1]


def _parse_by_media_type(text: str, media_type: str, declared_types: set[str]) -> Any:
    """Parse JSON under any `media_type`, unless the API's document declares it as non-JSON."""
    declares_json = any(map(is_json, declared_types))
    with suppress(ValueError):
        if is_json(media_type):
            declares_text = "text/plain" in declared_types and not declares_json
            return _load_json(text, _parse_verbatim_float) if declares_text else parse_json(text)
        if media_type not in declared_types and JSON_CONTAINER_START.match(text):
            return parse_json(text) if declares_json else parse_embedded_json(text)
    return text


def _load_json(text: str, parse_float: Callable[[str], Any]) -> Any:
    from_json(text)  # Rejects the nesting and lone surrogates that the journal cannot store.
    return json.loads(text, parse_float=parse_float, parse_constant=lambda _: None)


def _parse_exact_float(literal: str) -> float | str:
    number = float(literal)
    shortest = repr(number)
    with suppress(InvalidOperation):
        if shortest == literal or Decimal(shortest) == Decimal(literal):
            return number
    return literal


def _parse_verbatim_float(literal: str) -> float | str:
    number = float(literal)
    return number if repr(number) == literal else literal
