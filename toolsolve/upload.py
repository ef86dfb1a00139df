"""Uploads a source to the service, which may run on a machine that cannot read the local files."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic_core import to_json
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from app.catalog.errors import SourceError
from app.catalog.readers.local import read_local_content
from app.core.strict_model import MAX_UPLOAD_BYTES
from toolsolve.client import open_client
from toolsolve.errors import CommandError


def upload_source(route: str, path_or_url: str, options: dict[str, Any], *, mcp: bool) -> Any:
    """PUT the source at `path_or_url` and its `options` to `route`; return the stored source."""
    console = Console(stderr=True)
    columns = TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn()
    progress = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    with progress:
        task_id = progress.add_task("Reading", total=None)

        def show_document_count(count: int) -> None:
            progress.update(task_id, description=f"Read {count:,} documents")

        body = to_json(_read_content(path_or_url, show_document_count, mcp=mcp) | options)
        if len(body) > MAX_UPLOAD_BYTES:
            raise CommandError(
                f"{path_or_url} exceeds the upload limit of {MAX_UPLOAD_BYTES >> 20} MiB;"
                " declare it in the service's config file (TOOLSOLVE_CONFIG) instead"
            )
        headers = {"Content-Type": "application/json"}
        progress.update(task_id, description="Uploading and indexing")
        with open_client() as client:
            return client.put(route, content=body, headers=headers).json()


def _read_content(
    path_or_url: str, on_progress: Callable[[int], None], *, mcp: bool
) -> dict[str, Any]:
    if mcp:
        return {"mcp_url": path_or_url}
    if path_or_url.lower().startswith(("http://", "https://")):
        return {"url": path_or_url}
    try:
        return read_local_content(Path(path_or_url), on_progress)
    except SourceError as error:
        raise CommandError(str(error)) from None
