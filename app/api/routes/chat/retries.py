"""Maps a retried request to the task that its first attempt started.

OpenAI's SDKs retry after a timeout with no Idempotency-Key, but they do number their attempts.
So a key is generated for the first attempt, and its retries look it up by caller and body.
"""

import secrets
from contextlib import suppress

from fastapi import Request
from redis.exceptions import RedisError

from app.core.callers import Caller
from app.core.task import SolveRequest
from app.services.container import Services
from app.storage.task_record import TaskRecord

RETRY_COUNT_HEADER = "x-stainless-retry-count"


async def submit_task(
    services: Services, request: Request, caller: Caller, solve_request: SolveRequest
) -> TaskRecord:
    """Return the task of an earlier attempt at `request`, or else start one."""
    client_key = request.headers.get("idempotency-key") or None
    if client_key or RETRY_COUNT_HEADER not in request.headers:
        return await services.tasks.submit_task(solve_request, caller, client_key)
    attempts, body = services.attempt_store, await request.body()
    is_retry = request.headers[RETRY_COUNT_HEADER] != "0"
    if is_retry and (stored_key := await attempts.get_idempotency_key(caller.id, body)):
        record = await services.tasks.submit_task(solve_request, caller, stored_key)
        # After the grace period, the first attempt's task has been cancelled.
        if record.status != "cancelled":
            return record
    new_key = secrets.token_hex(12)
    await attempts.record_attempt(caller.id, body, new_key)
    return await services.tasks.submit_task(solve_request, caller, new_key)


async def clear_attempt(services: Services, request: Request, caller: Caller) -> None:
    """Delete the generated key of a completed request, so that a repeat starts a new task."""
    if RETRY_COUNT_HEADER in request.headers and not await request.is_disconnected():
        with suppress(RedisError):
            await services.attempt_store.delete_attempt(caller.id, await request.body())
