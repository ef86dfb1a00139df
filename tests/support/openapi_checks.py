"""Independent checks that a received request is valid and carries the intended values.

openapi-core validates and decodes every value that it can. The encodings that it misreads, which
`is_misread` lists, are compared with the specification's table of styles instead.
"""

import json
from dataclasses import dataclass
from io import BytesIO

from jsonschema_path import SchemaPath
from openapi_core import V30RequestUnmarshaller, V31RequestUnmarshaller
from openapi_core.contrib.werkzeug import WerkzeugOpenAPIRequest
from werkzeug.datastructures import Headers
from werkzeug.test import EnvironBuilder

from tests.support.openapi_operations import FORM, MULTIPART
from tests.support.openapi_values import FORMAT_VALUES

UNCONVERTED_FORMATS = (*FORMAT_VALUES, "unix-time")
DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|"}


@dataclass
class Input:
    """A parameter or a body field (`location` "field"), with its schema resolved."""

    name: str
    location: str
    schema: dict
    style: str | None
    explode: bool | None

    @property
    def is_exploded(self):
        is_form = (self.style or "form") == "form" and self.location not in ("path", "header")
        return is_form if self.explode is None else self.explode

    def is_misread(self, media_type):
        kind = self.schema.get("type")
        if self.location == "field" and media_type not in (FORM, MULTIPART):
            return False
        if self.location == "field" and media_type == MULTIPART:
            # It casts no number or boolean in a part, and applies no style to bytes.
            return kind != "string" or self.style is not None
        if self.location == "cookie":
            return kind in ("array", "object")
        return (
            # It expects `{;name}` in the path, `%20` after decoding, and one level of brackets.
            self.style in ("matrix", "label", "spaceDelimited", "deepObject")
            # It looks for an exploded object under the name that exploding removes.
            or (kind == "object" and self.is_exploded and self.location in ("query", "field"))
            # It casts nothing under `anyOf`.
            or (kind is None and self.location == "field")
        )

    def list_expected_pairs(self, value):
        if not isinstance(value, list | dict):
            return [(self.name, to_text(value))]
        if self.style == "deepObject":
            return list(flatten_brackets(self.name, value))
        is_unstyled = self.location == "field" and self.style is None and self.explode is None
        if isinstance(value, dict) and is_unstyled:
            return [(self.name, to_text(value))]
        if not self.is_exploded:
            return [(self.name, DELIMITERS.get(self.style, ",").join(list_tokens(value)))]
        pairs = value.items() if isinstance(value, dict) else [(self.name, item) for item in value]
        return [(name, to_text(item)) for name, item in pairs]

    def build_expected_segment(self, value):
        if self.style == "matrix":
            return "".join(f";{name}={text}" for name, text in self.list_expected_pairs(value))
        if self.is_exploded and isinstance(value, dict):
            return "".join(f".{name}={to_text(item)}" for name, item in value.items())
        return "." + ("." if self.is_exploded else ",").join(list_tokens(value))


def to_text(value):
    compact = json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    return value if isinstance(value, str) else compact


def list_tokens(value):
    if isinstance(value, dict):
        return [to_text(token) for entry in value.items() for token in entry]
    return list(map(to_text, value if isinstance(value, list) else [value]))


def flatten_brackets(name, value):
    if not isinstance(value, list | dict):
        yield name, to_text(value)
        return
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield from flatten_brackets(f"{name}[{key}]", item)


def parse_request(method, raw_path, headers, body):
    """Parse what a server received with Werkzeug, which shares no code with the client."""
    path, _, query = raw_path.partition("?")
    request = EnvironBuilder(
        path, query_string=query, method=method, headers=headers, input_stream=BytesIO(body)
    ).get_request()
    request.headers = Headers(headers)  # WSGI would turn `_` in a name into `-`.
    request.get_data()  # Caches the body, which parsing a form would consume.
    return request


def list_received_pairs(request, location):
    if location == "field":
        return list(request.form.items(multi=True))
    return list((request.args if location == "query" else request.cookies).items(multi=True))


def unmarshal_request(document, method, path, operation, request):
    """Validate `request` against `operation` with openapi-core, and return the decoded values."""
    specification = {
        "openapi": document.get("openapi", "3.0.3"),
        "paths": {path: {method: operation}},
        **{key: document[key] for key in ("components", "definitions") if key in document},
    }
    is_version_31 = specification["openapi"].startswith("3.1")
    unmarshaller = (V31RequestUnmarshaller if is_version_31 else V30RequestUnmarshaller)(
        SchemaPath.from_dict(specification),
        extra_format_unmarshallers=dict.fromkeys(UNCONVERTED_FORMATS, lambda value: value),
    )
    result = unmarshaller.unmarshal(WerkzeugOpenAPIRequest(request))
    result.raise_for_errors()
    return result


def assert_contains(decoded, expected):
    """Compare values, allowing for the defaults that openapi-core adds to an object."""
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert_contains(decoded[name], value)
    elif isinstance(expected, list):
        for decoded_item, expected_item in zip(decoded, expected, strict=True):
            assert_contains(decoded_item, expected_item)
    else:
        assert (decoded.decode() if isinstance(decoded, bytes) else decoded) == expected
