"""Reads a completion from an HTTP response, streamed or not."""

from collections.abc import Callable

import aiohttp
from pydantic_core import from_json

from workers.model import protocol
from workers.model.base import Completion, ModelError

DIVERGED_MESSAGE = "the model server interrupted a response, and the retry generated different text"


class StreamRelay:
    """Forwards streamed text to `on_text` exactly once, even if the request is retried."""

    def __init__(self, on_text: Callable[[str], None]) -> None:
        self._on_text = on_text
        self._forwarded_text = ""

    async def read_completion(self, response: aiohttp.ClientResponse) -> Completion:
        expected_prefix = self._forwarded_text

        def forward_delta(delta: str) -> None:
            nonlocal expected_prefix
            repeated, new_text = delta[: len(expected_prefix)], delta[len(expected_prefix) :]
            if not expected_prefix.startswith(repeated):
                raise ModelError(DIVERGED_MESSAGE)
            expected_prefix = expected_prefix[len(repeated) :]
            if new_text:
                self._forwarded_text += new_text
                self._on_text(new_text)

        if response.content_type == "text/event-stream":
            completion = await protocol.read_stream(response.content, forward_delta)
        else:
            completion = await read_completion(response)
            forward_delta(completion.choices[0].text)
        if expected_prefix:
            raise ModelError(DIVERGED_MESSAGE)
        return completion


async def read_completion(response: aiohttp.ClientResponse) -> Completion:
    return protocol.parse_completion(from_json(await response.read()))
