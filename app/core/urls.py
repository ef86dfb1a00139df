"""The URL and origin of a tool's endpoint."""

from urllib.parse import urlsplit

from app.core.tool import Tool


def get_endpoint_url(tool: Tool) -> str | None:
    return getattr(tool.endpoint, "url", None)


def get_origin(url: str) -> str:
    """Return `scheme://host:port` for `url`, with the port explicit even if it is the default."""
    parts = urlsplit(url)
    port = parts.port or (443 if parts.scheme == "https" else 80)
    return f"{parts.scheme}://{parts.hostname}:{port}"
