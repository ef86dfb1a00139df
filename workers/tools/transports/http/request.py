"""Construction of an HTTP request from a model's arguments.

Arguments are untrusted. They fill only the parameters that the source declared, and cannot change
the host, traverse the path or add a header.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import lru_cache
from urllib.parse import quote, unquote, urlsplit

from pydantic_core import to_json
from yarl import URL

from app.catalog.readers.openapi.media_types import FORM, MULTIPART, is_json, strip_parameters
from app.catalog.readers.url_templates import PLACEHOLDER
from app.core.tool import HttpEndpoint, JsonObject, Parameter
from workers.tools.transports.http.forms import encode_form, encode_multipart
from workers.tools.transports.http.styles import (
    ParameterValues,
    format_value,
    percent_encode,
    serialize_inline,
    serialize_pairs,
)
from workers.tools.validation import InvalidArgumentsError

# Some servers decode %2F before they resolve dots, and some drop a `;` and what follows it.
DOT_SEGMENT = re.compile(r"(^|[/\\])\.\.? *($|[/\\;?#\x00])")
IGNORED_URL_CHARACTERS = re.compile(r"[\t\r\n]")
MAX_DECODINGS = 4


@dataclass(frozen=True, slots=True)
class HttpRequest:
    method: str
    url: URL
    headers: dict[str, str]
    body: bytes | None

    def omit_header(self, name: str) -> HttpRequest:
        """Return a copy without the header `name`, in any letter case."""
        headers = {key: text for key, text in self.headers.items() if key.lower() != name.lower()}
        return replace(self, headers=headers)


def build_request(endpoint: HttpEndpoint, arguments: JsonObject) -> HttpRequest:
    """Return the request without its credential, or raise `InvalidArgumentsError`."""
    by_location: defaultdict[str, ParameterValues] = defaultdict(list)
    for name, value in arguments.items():
        if (parameter := endpoint.parameters.get(name)) is None:
            known_names = ", ".join(endpoint.parameters) or "none"
            raise InvalidArgumentsError(
                f"there is no argument {name!r}; the arguments are: {known_names}"
            )
        if value is not None or parameter.location in ("field", "body"):
            by_location[parameter.location].append((parameter, value))
    try:
        url = _build_url(
            endpoint, by_location["path"], by_location["query"], by_location["querystring"]
        )
        headers = _build_headers(by_location["header"], by_location["cookie"])
        if endpoint.accept:
            headers["Accept"] = endpoint.accept
        body = None
        if content := _build_body(endpoint, by_location["field"], by_location["body"]):
            headers["Content-Type"], body = content
    except InvalidArgumentsError:
        raise
    except ValueError:
        raise InvalidArgumentsError("an argument contains invalid Unicode text") from None
    return HttpRequest(endpoint.method, url, headers, body)


@lru_cache(maxsize=4096)
def _compile_url_template(url: str) -> tuple[str, list[str], list[list[str]]]:
    """Split `url` into its origin, its path and its fixed query pairs.

    The path and each pair are lists in which encoded text alternates with placeholder names.
    """

    def split_placeholders(text: str) -> list[str]:
        parts = PLACEHOLDER.split(text)
        parts[::2] = [quote(part, safe="/%:@!$'()*+,;=") for part in parts[::2]]
        return parts

    parts = urlsplit(url)
    origin = str(URL(f"{parts.scheme}://{parts.netloc}"))
    return (
        origin,
        split_placeholders(parts.path),
        [split_placeholders(pair) for pair in parts.query.split("&") if pair],
    )


def _has_dot_segment(path: str) -> bool:
    """Return whether `path` has a dot segment after each proxy and the server have decoded it."""
    for _ in range(MAX_DECODINGS):
        path = IGNORED_URL_CHARACTERS.sub("", unquote(path))
    return DOT_SEGMENT.search(path) is not None


def _build_url(
    endpoint: HttpEndpoint,
    path_values: ParameterValues,
    query_values: ParameterValues,
    querystring_values: ParameterValues,
) -> URL:
    origin, path_parts, fixed_pairs = _compile_url_template(endpoint.url)
    values = {
        parameter.wire_name: serialize_inline(parameter, value, percent_encode)
        for parameter, value in path_values
    }

    def fill_placeholders(parts: list[str]) -> str:
        return "".join(values[part] if index % 2 else part for index, part in enumerate(parts))

    for wire_name in path_parts[1::2]:
        if not values.get(wire_name, "").replace("%2F", ""):
            names = (
                name
                for name, parameter in endpoint.parameters.items()
                if parameter.wire_name == wire_name
            )
            raise InvalidArgumentsError(f"{next(names, wire_name)} is required and cannot be empty")
    path = fill_placeholders(path_parts)
    if values and _has_dot_segment(path):
        raise InvalidArgumentsError("a path argument cannot contain a '.' or '..' segment")
    query = _serialize_query(query_values)
    overridden_names = {name for name, _ in query}
    filled_pairs = [
        fill_placeholders(parts) for parts in fixed_pairs if values.keys() >= set(parts[1::2])
    ]
    query_parts = [pair for pair in filled_pairs if pair.partition("=")[0] not in overridden_names]
    query_parts += [percent_encode(format_value(value)) for _, value in querystring_values]
    text = "&".join(query_parts + [f"{name}={value}" for name, value in query])
    return URL(f"{origin}{path}?{text}" if text else origin + path, encoded=True)


def _serialize_query(query_values: ParameterValues) -> list[tuple[str, str]]:
    return [
        pair
        for parameter, value in query_values
        for pair in serialize_pairs(parameter, value, percent_encode)
    ]


def _build_headers(
    header_values: ParameterValues, cookie_values: ParameterValues
) -> dict[str, str]:
    headers = {
        parameter.wire_name: serialize_inline(parameter, value, str)
        for parameter, value in header_values
    }
    for name, text in headers.items():
        if not text.isprintable():
            raise InvalidArgumentsError(f"{name} must be one line of plain text")
    cookies = [
        pair
        for parameter, value in cookie_values
        for pair in serialize_pairs(
            parameter, value, _check_cookie if parameter.style == "cookie" else percent_encode
        )
    ]
    if cookies:
        headers["Cookie"] = "; ".join(map("=".join, cookies))
    return headers


def _check_cookie(text: str) -> str:
    """Return `text` if it is safe in the `cookie` style, which escapes nothing."""
    if ";" in text or not (text.isascii() and text.isprintable()):
        raise InvalidArgumentsError("a cookie must be one line of ASCII text without ';'")
    return text


def _build_body(
    endpoint: HttpEndpoint, fields: ParameterValues, body_values: ParameterValues
) -> tuple[str, bytes] | None:
    """Return the media type and the encoded body, or None if the request has no body."""
    if not (fields or body_values) and not _requires_json_object(endpoint):
        return None
    media_type = endpoint.media_type or "application/json"
    value = (
        body_values[0][1]
        if body_values
        else {parameter.wire_name: item for parameter, item in fields}
    )
    if is_json(media_type):
        return media_type, to_json(value)
    if value is None:
        return None
    base_type = strip_parameters(media_type)
    if base_type not in (FORM, MULTIPART) or not isinstance(value, dict):
        return media_type, format_value(value).encode()
    if body_values:
        declared = {field.wire_name: field for field in body_values[0][0].fields}
        fields = [
            (declared.get(key) or Parameter(wire_name=key, location="field"), item)
            for key, item in value.items()
        ]
    null_names = [field.wire_name for field, item in fields if item is None]
    if null_names and endpoint.method == "PATCH":
        raise InvalidArgumentsError(
            f"{null_names[0]} cannot be null: the body is a form, which has no null"
        )
    return encode_multipart(fields) if base_type == MULTIPART else (media_type, encode_form(fields))


def _requires_json_object(endpoint: HttpEndpoint) -> bool:
    """Return whether to send `{}` for no fields, since such servers reject an empty body."""
    return (
        is_json(endpoint.media_type or "")
        and endpoint.method != "GET"
        and not endpoint.omit_empty_body
        and all(parameter.location != "body" for parameter in endpoint.parameters.values())
    )
