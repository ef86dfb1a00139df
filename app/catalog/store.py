"""Redis storage for sources. Only replaced or removed revisions expire."""

import asyncio
from pathlib import Path
from uuid import uuid4

from app.catalog.errors import UnknownToolsError
from app.catalog.revision import Revision, unpack_tools
from app.catalog.spec import Source
from app.core.tool import Tool
from app.credentials.static import ScopedCredential
from app.storage.client import LuaScript, RedisArgument, RedisClient, build_key

REPLACE_SOURCE_SCRIPT = LuaScript(Path(__file__).with_name("replace_source.lua"))
LIST_SOURCES_SCRIPT = LuaScript(Path(__file__).with_name("list_sources.lua"))

SOURCES_KEY = build_key("catalog", "sources")
ORDER_KEY = build_key("catalog", "order")
VERSION_KEY = build_key("catalog", "version")
ID_KEY = build_key("catalog", "id")
REVISION_KEY_PREFIX = build_key("catalog", "revision", "")


class SourceStore:
    def __init__(self, redis_client: RedisClient, retention_s: int) -> None:
        self.redis_client = redis_client
        self.retention_s = retention_s

    def get_version(self) -> asyncio.Future[bytes | None]:
        """Return a token that changes with any source. A counter could repeat after a flush."""
        return self.redis_client.execute_command("GET", VERSION_KEY)

    async def get_id(self) -> str:
        """Return the ID that distinguishes this catalog from others that share its `DATA_DIR`."""
        await self.redis_client.execute_command("SETNX", ID_KEY, uuid4().hex)
        return str((await self.redis_client.execute_command("GET", ID_KEY)).decode())

    async def list_sources(self) -> list[Source]:
        records = await self.redis_client.run_script(LIST_SOURCES_SCRIPT, [SOURCES_KEY, ORDER_KEY])
        return [Source.model_validate_json(record) for record in records]

    async def put_revision(self, revision: Revision) -> None:
        source = revision.source
        credential_arguments = (
            [revision.credential.model_dump_json()] if revision.credential else []
        )
        await self._replace_source(
            source.name,
            source.revision,
            source.model_dump_json(),
            revision.packed_tools,
            *credential_arguments,
        )

    async def remove_source(self, name: str) -> bool:
        return await self._replace_source(name)

    async def load_tools(self, revision: str) -> dict[str, Tool]:
        packed = await self.redis_client.execute_command(
            "GET", f"{REVISION_KEY_PREFIX}{revision}:tools"
        )
        if packed is None:
            raise UnknownToolsError(
                f"revision {revision} has expired because its source was replaced or removed"
            )
        return await asyncio.to_thread(unpack_tools, packed, revision)

    async def load_credential(self, revision: str) -> ScopedCredential | None:
        record = await self.redis_client.execute_command(
            "GET", f"{REVISION_KEY_PREFIX}{revision}:grant"
        )
        return ScopedCredential.model_validate_json(record) if record else None

    async def _replace_source(self, name: str, *record: RedisArgument) -> bool:
        keys = [SOURCES_KEY, ORDER_KEY, VERSION_KEY]
        return bool(
            await self.redis_client.run_script(
                REPLACE_SOURCE_SCRIPT,
                keys,
                REVISION_KEY_PREFIX,
                name,
                uuid4().hex,
                self.retention_s,
                *record,
            )
        )
