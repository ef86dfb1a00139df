"""Helpers for the tools of document sources."""

from app.core.events import ResultEvent
from app.core.tool import DocumentsEndpoint, Tool


def get_document_operation(tool: Tool) -> str | None:
    """Return "search" or "entities" for a tool of a document source, otherwise None."""
    return tool.endpoint.operation if isinstance(tool.endpoint, DocumentsEndpoint) else None


def extract_passages(search_result: ResultEvent) -> list[tuple[str, str]]:
    """Return the title and text of each passage in `search_result`."""
    return [(item["title"], item["text"]) for item in search_result.value if isinstance(item, dict)]
