"""The tool resources that all tasks of one worker share."""

from collections.abc import Iterable
from contextlib import AsyncExitStack
from typing import Self

from app.catalog.catalog import Catalog
from app.core.settings import Settings
from app.core.task import SolveRequest
from app.core.tool import Tool
from app.storage.client import RedisClient
from app.storage.failures import FailureStore
from workers.budget import Budget
from workers.journal import Journal
from workers.tools.executor import ToolExecutor
from workers.tools.revocation import RevocationChecker
from workers.tools.transports.prepared_call import build_scope
from workers.tools.transports.router import TransportRouter


class ToolRuntime(AsyncExitStack):
    """Owns the transports' connections, and creates one `ToolExecutor` for each task."""

    def __init__(self, redis_client: RedisClient, catalog: Catalog, settings: Settings) -> None:
        super().__init__()
        self._redis_client = redis_client
        self._router = TransportRouter(catalog, settings)
        self._revocation = RevocationChecker(catalog, self._router)

    async def __aenter__(self) -> Self:
        await self.enter_async_context(self._router)
        return self

    async def find_dead_tools(self, tools: Iterable[Tool]) -> dict[str, str]:
        """Return the reason, by tool name, for each of `tools` that has a permanent failure."""
        scopes = [
            build_scope(tool, await transport.get_credential(tool))
            for tool in tools
            if (transport := self._router.get_transport(tool)).is_remote
        ]
        return await FailureStore(self._redis_client).find_dead_tools(scopes)

    def create_executor(
        self, journal: Journal, budget: Budget, request: SolveRequest
    ) -> ToolExecutor:
        return ToolExecutor(
            self._redis_client, self._router, self._revocation, journal, budget, request
        )
