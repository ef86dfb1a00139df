"""Direct model requests, for work that is not a task: judging and generating instructions."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace

import json_repair
from pydantic import SecretStr

from app.core.settings import Settings
from app.core.tool import JsonObject
from toolsolve.errors import CommandError
from toolsolve.server.embedded.model import run_embedded_model
from workers.exceptions import TaskFailedError
from workers.model.base import Dialect, ServedModel
from workers.model.client import ModelClient
from workers.model.dialects import create_dialect


@dataclass(frozen=True)
class ChatClient:
    client: ModelClient
    served_model: ServedModel
    dialect: Dialect

    async def generate_json(
        self, text: str, properties: JsonObject, temperature: float
    ) -> JsonObject:
        """Request an object with the JSON Schema `properties`; return `{}` for any other reply."""
        schema = {
            "type": "object",
            "properties": properties,
            "required": list(properties),
            "additionalProperties": False,
        }
        # The space keeps special tokens in `text` from being parsed as such.
        message = {"role": "user", "content": text.replace("<|", "< |")}
        prompt = self.dialect.build_chat_prompt([message])
        prompt = replace(prompt, schema=schema, temperature=temperature)
        completion = await self.client.create_completion(prompt, self.served_model)
        value = json_repair.loads(completion.choices[0].text)
        return value if isinstance(value, dict) else {}


@asynccontextmanager
async def open_chat_client(settings: Settings) -> AsyncIterator[ChatClient]:
    """Connect to `settings.model_url`, or start the embedded model if it is not set."""
    async with AsyncExitStack() as stack:
        if not settings.model_url:
            url, api_key = await stack.enter_async_context(run_embedded_model(settings))
            overrides = {"model_url": url, "model_api_key": SecretStr(api_key)}
            settings = settings.model_copy(update=overrides)
        client = ModelClient(settings)
        stack.push_async_callback(client.close)
        try:
            served_model = await client.discover_model()
            yield ChatClient(client, served_model, create_dialect(served_model, settings))
        except TaskFailedError as error:
            raise CommandError(str(error)) from None
