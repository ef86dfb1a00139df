"""A worker's connection to its model server: discovers the model and selects its dialect."""

from datetime import UTC, datetime
from typing import Self

from app.core.settings import Settings
from workers.budget import Budget
from workers.journal import Journal
from workers.model.base import ModelError, ServedModel
from workers.model.client import ModelClient
from workers.model.dialects import create_dialect
from workers.model.live import LiveModel
from workers.model.prompts import hash_templates
from workers.model.recorded import RecordedModel
from workers.solvers.base import Model, SearchState
from workers.solvers.text_requests import ProgramRequest


class ModelService:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._live_model: LiveModel | None = None
        self.model_info = {
            "templates": hash_templates(settings),
            "backend": "toolbench server" if settings.toolbench_url else "direct",
        }
        """The configuration that evaluation reports include with their scores."""

    async def __aenter__(self) -> Self:
        self._client = ModelClient(self._settings)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._client.close()

    @property
    def address(self) -> str:
        return self._client.address

    async def connect(self) -> ServedModel:
        """Discover the served model, without retrying. Raise `TaskFailedError` on failure."""
        return (await self._refresh_live_model()).served

    async def check_connection(self) -> None:
        """Like `connect`, but add the server's address to the error. For start-up checks only."""
        try:
            await self.connect()
        except ModelError as error:
            error.args = (str(error).replace("model server", f"model server at {self.address}", 1),)
            raise

    async def warm_prefix_cache(self) -> None:
        """Make llama.cpp cache the prefix of the default prompt, which is slow on a CPU."""
        live_model = await self._get_live_model()
        if live_model.served.server != "llamacpp":
            return
        if live_model.profile.writes_code:
            request = ProgramRequest("", (), datetime.now(UTC), shapes={})
            await live_model.generate_text(request, max_tokens=1)
        else:
            state = SearchState("", (), constrained=False)
            await live_model.sample_actions(state, count=1, max_tokens=1)

    async def create_task_model(self, journal: Journal, budget: Budget) -> Model:
        return RecordedModel(await self._get_live_model(), journal, budget)

    async def _get_live_model(self) -> LiveModel:
        return self._live_model or await self._client.call_with_retry(self._refresh_live_model)

    async def _refresh_live_model(self) -> LiveModel:
        served = await self._client.discover_model()
        if self._live_model is None or self._live_model.served != served:
            dialect = create_dialect(served, self._settings)
            dialect.check_served_model(served)
            self.model_info |= {"model": served.name, "dialect": dialect.name}
            self._live_model = LiveModel(self._client, served, dialect, self._settings)
        return self._live_model
