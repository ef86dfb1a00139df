"""URL-encoded and multipart bodies."""

from collections.abc import Iterator
from hashlib import sha256
from typing import Any
from urllib.parse import quote

from app.core.tool import Parameter
from workers.tools.transports.http.styles import (
    Escape,
    ParameterValues,
    format_value,
    percent_encode,
    serialize_pairs,
)


def encode_form(fields: ParameterValues) -> bytes:
    encoded = [
        pair for field, value in fields for pair in _list_pairs(field, value, percent_encode)
    ]
    return "&".join(map("=".join, encoded)).encode()


def encode_multipart(fields: ParameterValues) -> tuple[str, bytes]:
    """Return the media type, with its boundary, and the body."""
    parts = [part for field, value in fields for part in _build_parts(field, value)]
    # The parts cannot contain their own hash, and a hash makes the body deterministic.
    boundary = sha256("".join(parts).encode()).hexdigest()
    body = "".join(f"--{boundary}\r\n{part}\r\n" for part in parts) + f"--{boundary}--\r\n"
    return f"multipart/form-data; boundary={boundary}", body.encode()


def _has_default_encoding(field: Parameter) -> bool:
    return field.style is None and field.explode is None


def _list_pairs(field: Parameter, value: Any, escape: Escape) -> list[tuple[str, str]]:
    """List (name, text) pairs. With no declared style, an object is JSON under the field's name."""
    is_json = isinstance(value, dict) and _has_default_encoding(field)
    return serialize_pairs(field, format_value(value) if is_json else value, escape)


def _build_parts(field: Parameter, value: Any) -> Iterator[str]:
    items = [item for item in (value if isinstance(value, list) else [value]) if item is not None]
    if field.style == "file":
        media_type = field.media_type or "application/octet-stream"
        for number, item in enumerate(items, 1):
            # Servers that store files by name would keep only one of several with the same name.
            filename = f"{field.wire_name}_{number}" if len(items) > 1 else field.wire_name
            yield _format_part(field.wire_name, format_value(item), media_type, filename)
    elif _has_default_encoding(field):
        for item in items:
            default = "application/json" if isinstance(item, dict | list) else None
            yield _format_part(field.wire_name, format_value(item), field.media_type or default)
    else:
        for name, text in serialize_pairs(field, value, str):
            yield _format_part(name, text, field.media_type if field.style == "json" else None)


def _format_part(name: str, text: str, media_type: str | None, filename: str | None = None) -> str:
    # Servers do not decode a part's name, so only what would end the header's value is escaped.
    escaped = "".join(c if c.isprintable() and c not in '"\\' else quote(c) for c in name)
    headers = f'Content-Disposition: form-data; name="{escaped}"'
    if filename:
        headers += f'; filename="{percent_encode(filename)}"'
    if media_type:
        headers += f"\r\nContent-Type: {media_type}"
    return f"{headers}\r\n\r\n{text}"
