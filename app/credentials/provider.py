"""Selection of the credential for a tool call."""

from collections.abc import Awaitable, Callable

from app.core.credential import Credential
from app.core.settings import Settings
from app.core.stdio_server import StdioServer
from app.core.tool import HttpEndpoint, Tool
from app.credentials.rapidapi import add_rapidapi_key
from app.credentials.server_secrets import add_server_secrets
from app.credentials.static import ScopedCredential

type LoadCredential = Callable[[str], Awaitable[ScopedCredential | None]]
"""Loads the credential that is stored with a source revision."""
type GetServer = Callable[[Tool], str | StdioServer | None]
"""Returns the base URL or the command of a tool's server."""


class CredentialProvider:
    """Combines a source's static credential, its server's secrets and the RapidAPI key."""

    def __init__(
        self, settings: Settings, load_credential: LoadCredential, get_server: GetServer
    ) -> None:
        self._settings = settings
        self._load_credential = load_credential
        self._get_server = get_server
        self._credentials_by_revision: dict[str, ScopedCredential | None] = {}

    async def get_credential(self, tool: Tool) -> Credential | None:
        """Return what to send with a call to `tool`, and the secrets to redact from its result."""
        endpoint, settings = tool.endpoint, self._settings
        if settings.toolbench_url and isinstance(endpoint, HttpEndpoint) and endpoint.toolbench:
            return None  # The call goes to the ToolBench server, not to the API.
        credential = await self._get_static_credential(tool)
        credential = add_server_secrets(credential, self._get_server(tool))
        if settings.rapidapi_key and isinstance(endpoint, HttpEndpoint):
            return add_rapidapi_key(credential, endpoint, settings.rapidapi_key.get_secret_value())
        return credential

    def clear_cache(self) -> None:
        self._credentials_by_revision.clear()

    async def _get_static_credential(self, tool: Tool) -> Credential | None:
        cache = self._credentials_by_revision
        if tool.revision not in cache:
            cache[tool.revision] = await self._load_credential(tool.revision)
        scoped_credential = cache[tool.revision]
        return scoped_credential.get_for_tool(tool) if scoped_credential else None
