"""ToolBench's naming rules, which ToolLLaMA was trained on and which apply to every source."""

import re
from collections.abc import Container
from hashlib import sha256

MAX_NAME_LENGTH = 64
RESERVED_WORDS = frozenset({"from", "class", "return", "false", "true", "id", "and"})


def standardize_name(text: str) -> str:
    name = re.sub(r"[^A-Za-z0-9^\u4e00-\u9fa5]+", "_", text).lower().strip("_")
    return f"get_{name}" if name[:1].isdigit() else name


def build_identifier(text: str) -> str:
    """Convert `text` to the name of an operation or of a ToolBench parameter."""
    name = standardize_name(text)
    return f"is_{name}" if name in RESERVED_WORDS else name


def build_tool_name(operation: str, api: str) -> str:
    return f"{build_identifier(operation)}_for_{api}"[-MAX_NAME_LENGTH:]


def add_hash_suffix(name: str, identity: str) -> str:
    """Resolve a name collision with a hash of `identity`, which is independent of tool order."""
    return f"{name}_{sha256(identity.encode()).hexdigest()[:6]}"[-MAX_NAME_LENGTH:]


def make_unique_name(name: str, existing_names: Container[str]) -> str:
    """Return `name`, with a numeric suffix if it is in `existing_names`."""
    candidate, number = name, 1
    while candidate in existing_names:
        number += 1
        candidate = f"{name}_{number}"
    return candidate
