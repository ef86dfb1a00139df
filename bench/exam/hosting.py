"""Starts an exam API by name."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import httpx
import uvicorn
from fastapi import FastAPI

from bench.exam.apis import helpdesk, store
from bench.exam.gitea.server import READ_OPERATIONS, run_gitea
from bench.exam.held_out import api as held_out

MOCK_APPS = {"store": store.app, "helpdesk": helpdesk.app, "vendor": held_out.app}


@dataclass(frozen=True)
class HostedApi:
    name: str
    base_url: str
    document: dict[str, Any]
    headers: dict[str, str] = field(default_factory=dict)
    include: tuple[str, ...] = ()
    """The operation ids to offer. Empty means all."""


@contextmanager
def serve_app(app: FastAPI) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=1))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.start()
        try:
            yield origin
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def host_api(name: str, all_operations: bool = False) -> Iterator[HostedApi]:
    if name == "gitea":
        with run_gitea() as (origin, headers):
            document = httpx.get(f"{origin}/swagger.v1.json", timeout=60).json()
            include = () if all_operations else READ_OPERATIONS
            yield HostedApi(name, f"{origin}/api/v1", document, headers, include)
    else:
        with serve_app(MOCK_APPS[name]) as origin:
            yield HostedApi(name, origin, MOCK_APPS[name].openapi())
