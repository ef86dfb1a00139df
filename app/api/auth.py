"""Authenticates each request and limits its size and concurrency, before any route runs."""

import re
from collections import Counter

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api.errors import ApiError, build_error_response
from app.core.callers import LOCAL_CALLER, Caller, hash_api_key, parse_api_keys
from app.core.settings import Settings
from app.core.strict_model import MAX_UPLOAD_BYTES

PUBLIC_PATHS = re.compile(r"/(healthz|readyz|metrics|docs|openapi\.json|(console|demo)/.*)?")
LOOPBACK_HOST = re.compile(r"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.IGNORECASE)
MAX_BODY_MIB = 1
MAX_SOURCE_MIB = MAX_UPLOAD_BYTES // 2**20


class AuthMiddleware:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._callers = parse_api_keys(settings.api_keys)
        self._max_open_requests = settings.user_open_requests
        self._open_requests: Counter[str] = Counter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        path, headers = scope["path"], Headers(scope=scope)
        try:
            caller = scope["caller"] = self._authenticate_caller(path, headers)
            is_upload = caller and caller.is_admin and path.startswith("/sources/")
            limit_mib = MAX_SOURCE_MIB if is_upload else MAX_BODY_MIB
            receive = _limit_body_size(receive, headers, limit_mib)
        except ApiError as error:
            return await build_error_response(error, path)(scope, receive, send)
        if caller is None or caller.is_admin:
            return await self._app(scope, receive, send)
        if self._open_requests[caller.id] >= self._max_open_requests:
            setting = f"TOOLSOLVE_USER_OPEN_REQUESTS={self._max_open_requests}"
            detail = f"this key has too many open requests ({setting})"
            response = build_error_response(ApiError(429, detail, {"Retry-After": "5"}), path)
            return await response(scope, receive, send)
        self._open_requests[caller.id] += 1
        try:
            return await self._app(scope, receive, send)
        finally:
            self._open_requests[caller.id] -= 1

    def _authenticate_caller(self, path: str, headers: Headers) -> Caller | None:
        """Return the caller, or None for an anonymous request to a public path."""
        if not self._callers:
            _require_local_request(headers)
            return LOCAL_CALLER
        scheme, _, key = headers.get("authorization", "").partition(" ")
        is_bearer = scheme.lower() == "bearer"
        caller = self._callers.get(hash_api_key(key.strip())) if is_bearer else None
        if caller or PUBLIC_PATHS.fullmatch(path):
            return caller
        detail = "the API key is not known" if key else "send an API key as Authorization: Bearer"
        raise ApiError(401, detail, {"WWW-Authenticate": "Bearer"})


def _require_local_request(headers: Headers) -> None:
    """Reject DNS rebinding, proxied and cross-origin requests to a gateway without API keys."""
    host, origin = headers.get("host", ""), headers.get("origin")
    if not LOOPBACK_HOST.fullmatch(host):
        raise ApiError(403, "Host: only loopback is served until TOOLSOLVE_API_KEYS is set")
    if "x-forwarded-for" in headers or "forwarded" in headers:
        raise ApiError(403, "requests through a proxy are refused until TOOLSOLVE_API_KEYS is set")
    if origin not in (None, f"http://{host}"):
        raise ApiError(403, "Origin: other origins are refused until TOOLSOLVE_API_KEYS is set")


def _limit_body_size(receive: Receive, headers: Headers, limit_mib: int) -> Receive:
    """Check `Content-Length`, and wrap `receive` to count the bytes of a chunked body too."""

    def check_size(size: int) -> None:
        if size > limit_mib * 2**20:
            raise ApiError(413, f"body: larger than {limit_mib} MiB")

    check_size(int(headers.get("content-length", 0)))
    received_bytes = 0

    async def receive_with_limit() -> Message:
        nonlocal received_bytes
        message = await receive()
        received_bytes += len(message.get("body", b""))
        check_size(received_bytes)
        return message

    return receive_with_limit
