"""The HTTP client through which commands call the running service."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx2

from toolsolve.errors import CommandError, UnreachableError
from toolsolve.options import omit_none

CONNECT_TIMEOUT_S = 5


def get_service_url() -> str:
    return os.environ.get("TOOLSOLVE_URL") or "http://127.0.0.1:8000"


def build_client_options() -> dict[str, Any]:
    """Return the keyword arguments of `httpx2.Client` and `httpx2.AsyncClient`."""
    url, api_key = get_service_url(), os.environ.get("TOOLSOLVE_API_KEY")
    return {
        "base_url": url,
        "headers": {"Authorization": f"Bearer {api_key}"} if api_key else {},
        "verify": url.startswith("https"),  # Loading certificates slows startup.
        # There is no read timeout, because a response can take as long as its task.
        "timeout": httpx2.Timeout(None, connect=CONNECT_TIMEOUT_S),
    }


def raise_for_error(response: httpx2.Response) -> None:
    """Raise `UnreachableError` for status 502 to 504, and `CommandError` for any other error."""
    if not response.is_error:
        return
    response.read()
    error_type = UnreachableError if response.status_code in (502, 503, 504) else CommandError
    if response.headers.get("content-type") == "application/problem+json":
        raise error_type(response.json()["detail"])
    raise error_type(
        f"{response.url} returned status {response.status_code}; "
        "check that TOOLSOLVE_URL is a toolsolve service"
    )


@contextmanager
def convert_connection_errors(hint: str = "") -> Iterator[None]:
    """Re-raise connection errors as `UnreachableError`, with `hint` appended to the message."""
    try:
        yield
    except (httpx2.TransportError, httpx2.InvalidURL) as error:
        raise UnreachableError(
            f"cannot connect to {get_service_url()} ({error}); "
            f"start `toolsolve serve` or set TOOLSOLVE_URL{hint}"
        ) from error


@contextmanager
def open_client() -> Iterator[httpx2.Client]:
    """Yield a client that raises `CommandError` for connection errors and error responses."""
    hooks = {"response": [raise_for_error]}
    with (
        convert_connection_errors(),
        httpx2.Client(**build_client_options(), event_hooks=hooks) as client,
    ):
        yield client


def fetch_json(path: str, **parameters: Any) -> Any:
    """GET `path` with the query `parameters` that are not None, and return the decoded body."""
    with open_client() as client:
        return client.get(path, params=omit_none(**parameters)).json()
