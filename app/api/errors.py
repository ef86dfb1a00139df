"""Converts every exception to an RFC 9457 problem document."""

import json
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from redis.exceptions import RedisError
from starlette.exceptions import HTTPException

from app.core.tool import JsonObject
from app.services.errors import (
    CapacityExceededError,
    ConflictError,
    InvalidRequestError,
    NotFoundError,
    PermissionDeniedError,
    ServiceError,
    ServiceUnavailableError,
)

PROBLEM_MEDIA_TYPE = "application/problem+json"
OPENAI_PATH_PREFIX = "/v1"
MAX_VALIDATION_ERRORS = 10
STATUS_CODES: dict[type[ServiceError], int] = {
    PermissionDeniedError: 403,
    NotFoundError: 404,
    ConflictError: 409,
    InvalidRequestError: 422,
    CapacityExceededError: 429,
    ServiceUnavailableError: 503,
}


class ProblemDocument(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str


class ApiError(HTTPException):
    """An error of the HTTP layer itself. Use cases raise `ServiceError` instead."""


def register_error_handlers(app: FastAPI) -> None:
    async def handle_error(request: Request, error: Exception) -> Response:
        return build_error_response(error, request.scope["path"])

    # Starlette re-raises, and so logs, only what reaches the handler for `Exception`.
    for error_type in (HTTPException, RequestValidationError, ServiceError, RedisError, Exception):
        app.add_exception_handler(error_type, handle_error)


def to_http_error(error: Exception) -> HTTPException:
    """Convert `error` to the status, detail and headers that a client may see."""
    match error:
        case HTTPException():
            return error
        case ServiceError(retry_after_s=retry_after_s):
            status = next(code for kind, code in STATUS_CODES.items() if isinstance(error, kind))
            headers = {"Retry-After": str(retry_after_s)} if retry_after_s else None
            return ApiError(status, str(error), headers)
        case RequestValidationError():
            details = map(_format_validation_error, error.errors()[:MAX_VALIDATION_ERRORS])
            return ApiError(422, "; ".join(details))
        case RedisError():
            # Redis's own message would reveal its address.
            detail = f"Redis is unavailable ({type(error).__name__})"
            return ApiError(503, detail, {"Retry-After": "2"})
    return ApiError(500, "internal error; see the gateway's log")


def build_error_response(error: Exception, path: str) -> Response:
    """Build the response to a request for `path`. OpenAI routes get OpenAI's `error` too."""
    http_error = to_http_error(error)
    status, detail = http_error.status_code, http_error.detail
    body = build_problem(status, detail)
    if path.startswith(f"{OPENAI_PATH_PREFIX}/"):
        body |= build_openai_error(status, detail)
    return Response(json.dumps(body), status, http_error.headers, PROBLEM_MEDIA_TYPE)


def build_problem(status: int, detail: str) -> JsonObject:
    title = HTTPStatus(status).phrase
    return ProblemDocument(title=title, status=status, detail=detail).model_dump()


def build_openai_error(status: int, detail: str, code: str | None = None) -> JsonObject:
    """Build the `error` member from which OpenAI's clients read a message."""
    error_type = "invalid_request_error" if status < 500 else "server_error"
    code = code or HTTPStatus(status).name.lower()
    return {"error": {"message": detail, "type": error_type, "code": code}}


def _format_validation_error(error: dict[str, Any]) -> str:
    location, *path = error["loc"]
    if error["type"] == "json_invalid":
        message = error["ctx"]["error"].removesuffix(" at")
        return f"body: not valid JSON: {message} at character {path[0]}"
    if isinstance(error["input"], bytes):
        return "body: send JSON, with Content-Type: application/json"
    field = ".".join(map(str, path)) or location
    if error["type"] == "extra_forbidden":
        return f"{field[:100]}: unknown field"
    return f"{field}: {error['msg'].removeprefix('Value error, ')}"
