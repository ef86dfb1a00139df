"""The client for an OpenAI-compatible model server. No other layer retries model requests."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import replace

import aiohttp
import tenacity
from pydantic_core import from_json, to_json
from yarl import URL

from app.core.settings import Settings
from app.core.tool import JsonObject
from workers.model import protocol
from workers.model.base import Completion, ModelError, Prompt, ServedModel
from workers.model.streaming import StreamRelay, read_completion

TRANSIENT_STATUSES = {408, 429, 502, 503, 504}
MAX_SERVER_ERROR_ATTEMPTS = 3
CONTEXT_LENGTH_MESSAGE = re.compile(
    r"context[ _](size|length|window)|prompt is too long", re.IGNORECASE
)
# The first retry is immediate, because a keep-alive connection may have just closed.
BACKOFF = tenacity.wait_chain(
    tenacity.wait_none(), tenacity.wait_random_exponential(multiplier=0.125, max=4)
)
PARSE_ERRORS = (ValueError, LookupError, TypeError, AttributeError)


class ContextLengthError(ModelError):
    """The prompt exceeds the model's context window."""


class ModelUnavailableError(ModelError):
    """The server is down, loading or overloaded. Retried for `model_retry_s`."""


class ModelOverloadedError(ModelUnavailableError):
    """The server responded that it is loading or overloaded, so its address is correct."""


class ModelServerError(ModelError):
    """The server failed on this request, possibly deterministically. Retried a few times."""


class ModelRequestError(ModelError):
    """The server rejected the request. `error` is the error object of its response."""

    def __init__(self, message: str, error: JsonObject) -> None:
        super().__init__(message)
        self.error = error


class ModelClient:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._url = URL((settings.model_url or "").rstrip("/"))
        self.address = str(self._url.with_user(None)) if self._url.host else "?"
        """For the operator only. Errors omit it, because API callers can read them."""
        self._api_key = settings.model_api_key.get_secret_value() if settings.model_api_key else ""
        self._unsupported_fields: set[str] = set()
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"Authorization": f"Bearer {self._api_key}"} if self._api_key else None,
            # The task's `timeout_s` bounds a slow response.
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=10),
        )

    async def close(self) -> None:
        await self._session.close()

    async def discover_model(self) -> ServedModel:
        """Query the server for the model that it serves, without retrying."""
        if self._url.scheme not in ("http", "https"):
            raise ModelError(
                "set TOOLSOLVE_MODEL_URL to a model server, such as http://host:8000/v1"
            )
        served = await self._send_request(self._url / "models", None, self._read_models)
        return await self._add_server_properties(served) if served.server == "llamacpp" else served

    async def create_completion(
        self, prompt: Prompt, served: ServedModel, on_text: Callable[[str], None] | None = None
    ) -> Completion:
        """Send `prompt`, streaming if `on_text` is set. Cancellation also stops the generation."""
        url = self._url / ("completions" if isinstance(prompt.content, str) else "chat/completions")
        body = protocol.build_request_body(prompt, served, stream=on_text is not None)
        read_response = StreamRelay(on_text).read_completion if on_text else read_completion
        while True:
            request_body = self._remove_unsupported_fields(body)
            try:
                return await self.call_with_retry(
                    self._send_request, url, request_body, read_response
                )
            except ModelRequestError as rejection:
                if not (field := _find_unsupported_field(rejection.error, request_body)):
                    raise
                self._unsupported_fields.add(field)

    async def call_with_retry[T](
        self, function: Callable[..., Awaitable[T]], *arguments: object
    ) -> T:
        """Call `function`, and retry transient errors for long enough to outlast a restart."""
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type((ModelUnavailableError, ModelServerError)),
            after=_start_timer_at_first_failure,
            stop=self._should_stop_retrying,
            wait=BACKOFF,
            reraise=True,
        )
        return await retrying(function, *arguments)

    def _should_stop_retrying(self, state: tenacity.RetryCallState) -> bool:
        if state.outcome and isinstance(state.outcome.exception(), ModelServerError):
            return state.attempt_number >= MAX_SERVER_ERROR_ATTEMPTS
        elapsed_s = state.seconds_since_start or 0
        return state.attempt_number > 1 and elapsed_s >= self._settings.model_retry_s

    async def _send_request[T](
        self,
        url: URL,
        body: JsonObject | None,
        read_response: Callable[[aiohttp.ClientResponse], Awaitable[T]],
    ) -> T:
        if body is None:
            request = self._session.get(url, timeout=aiohttp.ClientTimeout(total=10))
        else:
            payload = aiohttp.BytesPayload(to_json(body), content_type="application/json")
            request = self._session.post(url, data=payload)
        try:
            async with request as response:
                if response.status != 200:
                    server_error = protocol.parse_error(await response.read())
                    raise self._classify_error(response.status, server_error)
                return await read_response(response)
        except (aiohttp.ClientError, TimeoutError) as error:
            raise ModelUnavailableError(
                f"the model server cannot be reached ({type(error).__name__}); "
                "start it or correct TOOLSOLVE_MODEL_URL"
            ) from error
        except protocol.StreamInterruptedError as error:
            raise ModelServerError(f"the model server interrupted its response: {error}") from error
        except PARSE_ERRORS as error:
            raise ModelError(
                f"the model server sent a response that is not in the OpenAI format "
                f"({type(error).__name__}: {str(error)[:100]}); check TOOLSOLVE_MODEL_URL"
            ) from error

    def _redact_message(self, message: str) -> str:
        """Remove the API key and server addresses from the server's error `message`."""
        if self._api_key:
            message = message.replace(self._api_key, "[key]")
        host = re.escape(self._url.host or "")
        return re.sub(rf"https?://\S+|\b{host}:\d+", "[address]", message)

    def _classify_error(self, status: int, error: JsonObject) -> ModelError:
        server_message = self._redact_message(error["message"])
        message = f"the model server returned HTTP {status}: {server_message}"
        if status in (401, 403):
            return ModelError(
                f"the model server returned HTTP {status}; check TOOLSOLVE_MODEL_API_KEY"
            )
        if status == 404:
            return ModelError(f"{message}; check TOOLSOLVE_MODEL, and that the URL ends in /v1")
        if status == 413 or CONTEXT_LENGTH_MESSAGE.search(server_message):
            return ContextLengthError(message)
        if status in TRANSIENT_STATUSES and error.get("code") != "insufficient_quota":
            return ModelOverloadedError(message)
        return ModelServerError(message) if status >= 500 else ModelRequestError(message, error)

    async def _read_models(self, response: aiohttp.ClientResponse) -> ServedModel:
        models = [
            protocol.parse_model_card(card) for card in from_json(await response.read())["data"]
        ]
        if not models:
            raise ModelOverloadedError("the model server has not loaded a model yet")
        requested_name = self._settings.model or models[0].name
        for served in models:
            if served.name == requested_name:
                return served
        if models[0].server == "vllm":
            names = ", ".join(served.name for served in models)
            raise ModelError(
                f"the model server does not serve {requested_name}; set TOOLSOLVE_MODEL to {names}"
            )
        # llama.cpp ignores the name, and hosted services accept aliases that they do not list.
        if len(models) == 1:
            return replace(models[0], name=requested_name)
        return ServedModel(requested_name, None, "other")

    async def _add_server_properties(self, served: ServedModel) -> ServedModel:
        async def read_properties(response: aiohttp.ClientResponse) -> ServedModel:
            return protocol.parse_properties(from_json(await response.read()), served)

        try:
            return await self._send_request(self._url.parent / "props", None, read_properties)
        except ModelError:
            return served  # A proxy may forward only /v1.

    def _remove_unsupported_fields(self, body: JsonObject) -> JsonObject:
        supported = {
            field: value for field, value in body.items() if field not in self._unsupported_fields
        }
        if "max_tokens" in self._unsupported_fields:
            supported["max_completion_tokens"] = body["max_tokens"]
        return supported


def _start_timer_at_first_failure(state: tenacity.RetryCallState) -> None:
    # A long generation before the failure must not count against `model_retry_s`.
    if state.attempt_number == 1 and state.outcome_timestamp:
        state.start_time = state.outcome_timestamp


def _find_unsupported_field(error: JsonObject, request_body: JsonObject) -> str | None:
    """Return the optional field of `request_body` that a strict server rejected, if any."""
    field = error.get("param")
    if str(error.get("code")).startswith("unsupported_"):
        optional_fields = ("max_tokens", "temperature", "stop", "n", "stream_options")
        return field if field in optional_fields and field in request_body else None
    return "n" if "n" in request_body and re.search(r"\bn\b", error["message"]) else None
