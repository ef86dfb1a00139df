"""The HTTP client that applies the outbound policy to tool calls, source documents and MCP.

A configured address may be private, but is never a cloud metadata service. A redirect carries no
credential, header or body to another origin, and cannot lead from a public host to a private one.
"""

import socket
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from ipaddress import ip_address, ip_network
from typing import Any, Protocol, Self

import aiohttp
from aiohttp import ClientHandlerType, ClientRequest, ClientResponse
from multidict import CIMultiDict
from yarl import URL

from app.core.redaction import redact

MAX_REDIRECTS = 5
REDIRECT_STATUSES = frozenset({301, 302, 303, 307, 308})
CONNECT_ERRORS = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.InvalidURL)
"""Raised before any byte of the request is sent."""
METADATA_NETWORKS = tuple(map(ip_network, ("169.254.0.0/16", "100.100.100.200", "fd00:ec2::254")))


class OutboundPolicyError(Exception):
    """The policy refuses a request, so it is not sent."""


class HttpCredential(Protocol):
    @property
    def headers(self) -> Mapping[str, str]: ...
    @property
    def query(self) -> Mapping[str, str]: ...
    @property
    def secrets(self) -> Collection[str]: ...


@dataclass(frozen=True)
class OutboundRequest:
    method: str
    url: URL
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes | None = None
    credential: HttpCredential | None = None


class HttpClient(AsyncExitStack):
    async def __aenter__(self) -> Self:
        self._read_session = await self._open_session()
        # A write never reuses a connection, whose closing would leave its outcome unknown.
        self._write_session = await self._open_session((_prevent_resend,), force_close=True)
        self._public_session = await self._open_session(public_only=True)
        return self

    @asynccontextmanager
    async def send_request(
        self,
        request: OutboundRequest,
        *,
        connect_timeout_s: float,
        write: bool = False,
        follow_redirects: bool = True,
    ) -> AsyncIterator[ClientResponse]:
        """Yield the final response with its body unread. A write is never redirected or resent."""
        first_url = request.url
        session = self._write_session if write else self._read_session
        for _ in range(MAX_REDIRECTS + 1):
            url, headers = _apply_credential(request)
            async with session.request(
                request.method,
                url,
                headers=headers,
                data=request.body,
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(connect=connect_timeout_s),
            ) as response:
                if write or not follow_redirects or not _is_redirect(response):
                    yield response
                    return
            request = _build_redirect_request(request, response)
            if request.url.origin() != first_url.origin():
                request = _strip_cross_origin_request(request)
                if request.url.host != first_url.host and not is_local_url(first_url):
                    session = self._public_session
        raise OutboundPolicyError(f"more than {MAX_REDIRECTS} redirects")

    async def _open_session(
        self,
        middlewares: tuple[aiohttp.ClientMiddlewareType, ...] = (),
        *,
        public_only: bool = False,
        **connector_options: Any,
    ) -> aiohttp.ClientSession:
        socket_factory = partial(_create_socket, public_only=public_only)
        # With a shared connection limit, a slow API would block the others.
        connector = aiohttp.TCPConnector(
            limit=0, socket_factory=socket_factory, **connector_options
        )
        session = aiohttp.ClientSession(
            connector=connector,
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"User-Agent": "toolsolve"},
            middlewares=middlewares,
            read_bufsize=64 * 1024,
            max_field_size=32 * 1024,
        )
        return await self.enter_async_context(session)


def is_local_url(url: URL) -> bool:
    try:
        return not ip_address(url.host or "").is_global
    except ValueError:
        return "." not in (url.host or "")


def check_address(host: str, *, public_only: bool) -> None:
    """Raise `OutboundPolicyError` unless a connection to the IP address `host` is allowed."""
    address = ip_address(host)
    address = getattr(address, "ipv4_mapped", None) or address
    if public_only and not address.is_global:
        raise OutboundPolicyError("a redirect to a private address")
    if any(address in network for network in METADATA_NETWORKS):
        raise OutboundPolicyError(f"{address} is a link-local or cloud metadata address")


def _create_socket(address_info: aiohttp.AddrInfoType, *, public_only: bool) -> socket.socket:
    """Check the resolved address, so that DNS cannot change it after the check."""
    family, socket_type, protocol, _, (host, *_) = address_info
    check_address(str(host), public_only=public_only)
    return socket.socket(family, socket_type, protocol)


def _apply_credential(request: OutboundRequest) -> tuple[URL, Mapping[str, str]]:
    if not (credential := request.credential):
        return request.url, request.headers
    url = _remove_credential_query(request.url, credential)
    url = url.extend_query(credential.query) if credential.query else url
    headers = CIMultiDict(request.headers)
    cookies = headers.get("cookie"), CIMultiDict(credential.headers).get("cookie")
    headers.update(credential.headers)
    if all(cookies):
        headers["Cookie"] = "; ".join(filter(None, cookies))
    return url, headers


def _remove_credential_query(url: URL, credential: HttpCredential | None) -> URL:
    if credential and any(name in url.query for name in credential.query):
        return url.without_query_params(*credential.query)
    return url


def _is_redirect(response: ClientResponse) -> bool:
    return response.status in REDIRECT_STATUSES and "location" in response.headers


def _build_redirect_request(request: OutboundRequest, response: ClientResponse) -> OutboundRequest:
    try:
        url = request.url.join(URL(response.headers["location"])).with_user(None)
    except ValueError:
        raise OutboundPolicyError("a redirect to a malformed address") from None
    if url.scheme not in ("http", "https") or not url.host:
        raise OutboundPolicyError("a redirect to something other than HTTP")
    url = _remove_credential_query(url, request.credential)
    if response.status in (307, 308) or request.method == "HEAD":
        return replace(request, url=url)
    return replace(request, method="GET", url=url, body=None)


def _strip_cross_origin_request(request: OutboundRequest) -> OutboundRequest:
    """Keep only the method and the URL, and refuse a URL that contains a secret."""
    secrets = request.credential.secrets if request.credential else ()
    urls = [str(request.url), request.url.human_repr()]
    if redact(urls, secrets) != urls:
        raise OutboundPolicyError("a redirect would have carried a credential to another origin")
    if request.body:
        raise OutboundPolicyError(
            "a redirect would have carried the request's body to another origin"
        )
    return OutboundRequest(request.method, request.url)


async def _prevent_resend(request: ClientRequest, send: ClientHandlerType) -> ClientResponse:
    """Replace the errors after which aiohttp would resend a GET, PUT or DELETE."""
    try:
        return await send(request)
    except CONNECT_ERRORS:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise aiohttp.ClientConnectionError(str(error)) from error
