"""Tracking of the source revisions that unfinished tasks may still use."""

import asyncio

from app.core.events import ToolsEvent
from app.storage.client import RedisClient, build_key
from app.storage.task_record import parse_entries

JOURNAL_PAGE_SIZE = 50


class TaskUsage:
    """Tracks the tasks that were unfinished at one version of the catalog.

    Create it after reading that version: a later task cannot select a revision already replaced.
    """

    def __init__(self, redis_client: RedisClient) -> None:
        self._redis_client = redis_client
        self._task_ids: list[str] | None = None
        self._offered: dict[str, set[str]] = {}

    async def list_revisions(self) -> set[str] | None:
        """Return the revisions in use, or None while a task's journal may be incomplete."""
        if self._task_ids is None:
            task_ids = await self._redis_client.execute_command("ZRANGE", build_key("open"), 0, -1)
            self._task_ids = [task_id.decode() for task_id in task_ids]
        statuses = await asyncio.gather(
            *(
                self._redis_client.execute_command("HGET", build_key("task", task_id), "status")
                for task_id in self._task_ids
            )
        )
        unfinished = {
            task_id: status
            for task_id, status in zip(self._task_ids, statuses, strict=True)
            if status in (b"queued", b"running", b"awaiting_approval")
        }
        self._task_ids = list(unfinished)
        for task_id, status in unfinished.items():
            # A running task may have selected tools that it has not yet journaled.
            if task_id not in self._offered and status != b"running":
                self._offered[task_id] = await self._read_offered_revisions(task_id)
        if unfinished.keys() - self._offered.keys():
            return None
        return {revision for task_id in unfinished for revision in self._offered[task_id]}

    async def _read_offered_revisions(self, task_id: str) -> set[str]:
        journal_key, revisions, last_number = build_key("task", task_id, "journal"), set[str](), 0
        while entries := parse_entries(
            await self._redis_client.execute_command(
                "XRANGE", journal_key, f"{last_number}-1", "+", "COUNT", JOURNAL_PAGE_SIZE
            )
        ):
            last_number = entries[-1].number
            for entry in entries:
                if entry.name == "tools":
                    event = ToolsEvent.model_validate_json(entry.json)
                    revisions.update(tool.revision for tool in event.tools if tool.source)
        return revisions
