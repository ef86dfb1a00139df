"""Names, paths and numbers in JSON values."""

import re
from functools import lru_cache
from typing import Any

MAX_NAME_CHARS = 100

type KeyPath = tuple[str, ...]


def normalize_name(name: str) -> str:
    """Make `per_page`, `perPage` and `per-page` equal."""
    return _remove_separators(name[:MAX_NAME_CHARS])


@lru_cache(maxsize=4096)
def _remove_separators(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def parse_integer(value: Any) -> int | None:
    """Return `value` as a non-negative integer, which APIs also send as text."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    is_integer = type(value) in (int, str) and re.fullmatch(r"[0-9]{1,18}", str(value))
    return int(value) if is_integer else None


def get_field(value: Any, path: KeyPath) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def replace_field(value: Any, path: KeyPath, replacement: Any) -> Any:
    """Return a copy of `value` with `replacement` at `path`."""
    if not path:
        return replacement
    parent = value if isinstance(value, dict) else {}
    return parent | {path[0]: replace_field(parent.get(path[0]), path[1:], replacement)}


def split_path(text: str, value: Any) -> KeyPath:
    """Split a declared path at its dots, unless it is one key of `value`, as `@odata.count` is."""
    return (text,) if isinstance(value, dict) and text in value else tuple(text.split("."))
