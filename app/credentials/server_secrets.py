"""Secrets that are embedded in a server's URL, command line or environment."""

from functools import lru_cache

from app.core.credential import Credential
from app.core.stdio_server import StdioServer
from app.credentials.secret_detection import (
    find_command_secrets,
    find_url_secrets,
    list_secret_encodings,
)


def list_server_secrets(server: str | StdioServer | None) -> tuple[str, ...]:
    """List every encoding of the secrets in `server`, which is a URL or a command."""
    if isinstance(server, StdioServer):
        return _list_command_secrets(tuple(server.command), tuple(server.env.items()))
    return _list_url_secrets(server) if server else ()


def add_server_secrets(
    credential: Credential | None, server: str | StdioServer | None
) -> Credential | None:
    """Add the secrets of `server` to `credential.secrets`, so that they are redacted too.

    If `credential` is None and there are secrets, the result has an empty fingerprint.
    """
    if not (secrets := list_server_secrets(server)):
        return credential
    credential = credential or Credential(fingerprint="")
    return credential.model_copy(update={"secrets": credential.secrets + secrets})


@lru_cache(maxsize=4096)
def _list_url_secrets(url: str) -> tuple[str, ...]:
    return list_secret_encodings(find_url_secrets(url))


@lru_cache(maxsize=256)
def _list_command_secrets(
    command: tuple[str, ...], environment: tuple[tuple[str, str], ...]
) -> tuple[str, ...]:
    return list_secret_encodings(find_command_secrets(command, dict(environment)))
