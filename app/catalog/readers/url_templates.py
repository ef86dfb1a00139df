"""URL templates, which have a `{name}` placeholder for each path parameter."""

import re

from app.catalog.errors import SourceError

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")


def validate_url(url: str) -> str:
    """Return `url`, or raise `SourceError` if it is relative or its host has a placeholder."""
    match = re.match(r"https?://(?:[\w.-]+|\[[0-9a-f:.]+\])(?::(\d{1,5}))?([/?]|$)", url, re.I)
    if not match or int(match[1] or 0) > 65535:
        raise SourceError(f"its URL is malformed: {url.partition('?')[0].rpartition('@')[2][:200]}")
    return url
