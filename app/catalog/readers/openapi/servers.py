"""Resolution of the base URL of an OpenAPI document's operations."""

import re
from urllib.parse import urljoin, urlsplit

from app.catalog.errors import SourceError
from app.catalog.readers.url_templates import PLACEHOLDER, validate_url
from app.core.tool import JsonObject


def resolve_server_url(scope: JsonObject, override: str | None, fetched_from: str | None) -> str:
    """Return the base URL for `scope`: the document, with any path or operation `servers`."""
    declared = _get_declared_url(scope, fetched_from)
    is_relative = not urlsplit(declared).netloc
    if override:
        # An override with no path is combined with the document's relative URL.
        is_host_override = is_relative and not urlsplit(override).path
        url = urljoin(override, declared) if is_host_override else override
    elif is_relative and not fetched_from:
        raise SourceError("the document declares no host; set base_url (--base-url)")
    else:
        url = urljoin(fetched_from or "https:", declared or "/")
    if PLACEHOLDER.search(url):
        raise SourceError(f"the server {url} has a variable with no default; set base_url")
    return validate_url(url).rstrip("/")


def _get_declared_url(scope: JsonObject, fetched_from: str | None) -> str:
    if "swagger" in scope:
        # Documents that are templates, such as Gitea's, have an unrendered prefix.
        path = re.sub(r"\{\{[^{}]*\}\}", "", scope.get("basePath") or "")
        if not scope.get("host"):
            return path
        schemes = scope.get("schemes") or [urlsplit(fetched_from or "https:").scheme]
        return f"{'https' if 'https' in schemes else 'http'}://{scope['host']}{path}"
    server = (scope.get("servers") or [{}])[0]
    variables = server.get("variables") or {}
    return PLACEHOLDER.sub(
        lambda match: str(variables.get(match[1], {}).get("default", match[0])),
        server.get("url") or "",
    )
