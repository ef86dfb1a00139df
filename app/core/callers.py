"""API keys, and the caller and role that each identifies."""

from dataclasses import dataclass
from hashlib import sha256
from typing import Literal

from pydantic import SecretStr

type Role = Literal["admin", "writer", "user"]
ROLES: dict[str, Role] = {"admin": "admin", "writer": "writer", "user": "user"}
MIN_KEY_LENGTH = 16


@dataclass(frozen=True)
class Caller:
    id: str
    role: Role

    @property
    def is_admin(self) -> bool:
        return self.role == "admin"


LOCAL_CALLER = Caller("local", "admin")
"""The caller of a gateway without API keys, which listens only on loopback."""


def parse_api_keys(setting: SecretStr | None) -> dict[str, Caller]:
    """Map each key's hash to its caller, from a list such as `admin:KEY,writer:KEY,KEY`.

    Raises `ValueError` for a malformed entry, a short key or an empty list.
    """
    if setting is None:
        return {}
    callers = {}
    lines = setting.get_secret_value().removeprefix("\ufeff").splitlines()
    # A comment must not become a valid key.
    entries = ",".join(line for line in lines if not line.lstrip().startswith("# ")).split(",")
    for entry in filter(None, map(str.strip, entries)):
        role, colon, key = map(str.strip, entry.rpartition(":"))
        if (colon and role not in ROLES) or not key:
            raise ValueError("each entry must be KEY, writer:KEY or admin:KEY, with no : in KEY")
        if len(key) < MIN_KEY_LENGTH:
            raise ValueError(
                f"each key must have at least {MIN_KEY_LENGTH} characters, and one has "
                f"{len(key)}; `toolsolve keys` generates suitable keys"
            )
        callers[hash_api_key(key)] = Caller(hash_api_key(key)[:16], ROLES[role or "user"])
    if not callers:
        raise ValueError("the list must contain at least one key")
    return callers


def hash_api_key(key: str) -> str:
    """Hash `key`, so that the timing of a lookup reveals nothing about the valid keys."""
    return sha256(key.encode()).hexdigest()
