"""Redaction of sources and tools before they are shown to a caller or a model."""

from collections.abc import Collection
from urllib.parse import urlsplit

from app.catalog.spec import Skipped, Source
from app.core.redaction import REDACTED, redact
from app.core.tool import Tool
from app.credentials.secret_detection import ROUTING_SEGMENT
from app.credentials.server_secrets import list_server_secrets

DESCRIPTIVE_FIELDS = {"description", "api_description", "parameters", "response"}
MAX_WORD_LENGTH = 12


def redact_source(source: Source, *, is_admin: bool) -> Source:
    """Redact the secrets in the base URL of `source`, and wherever `skipped` quotes them.

    A secret can look like an ordinary word, so unless `is_admin` is set, the path shows only
    routing segments, such as `api` and `v1`.
    """
    if not source.base_url:
        return source
    secrets = list_server_secrets(source.base_url)
    url = urlsplit(source.base_url)
    segments = [
        segment if is_admin or ROUTING_SEGMENT.fullmatch(segment) else REDACTED
        for segment in url.path.split("/")
    ]
    base_url = redact(url._replace(path="/".join(segments)).geturl(), secrets)
    skipped = [Skipped(**redact(entry.model_dump(), secrets)) for entry in source.skipped]
    return source.model_copy(update={"base_url": base_url, "skipped": skipped})


def redact_tool(tool: Tool, secrets: Collection[str]) -> Tool:
    """Redact `secrets` where the server has echoed them in the definition of `tool`."""
    # A password that is an ordinary word could also be a parameter's name or type.
    distinctive = [
        secret for secret in secrets if not secret.isalpha() or len(secret) > MAX_WORD_LENGTH
    ]
    if not distinctive:
        return tool
    fields = {name: redact(getattr(tool, name), distinctive) for name in DESCRIPTIVE_FIELDS}
    return tool.model_copy(update=fields)
