"""One task's model: replays responses from the journal, and records new ones from the server."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from app.core.events import ModelAction, ThoughtEvent, Usage
from workers.budget import Budget
from workers.exceptions import TaskFailedError
from workers.journal import Journal
from workers.model.basis import compute_basis
from workers.model.live import LiveModel
from workers.solvers.base import IncompleteReplyError, SearchState
from workers.solvers.text_requests import TextRequest


class RecordedModel:
    def __init__(self, live_model: LiveModel, journal: Journal, budget: Budget) -> None:
        self.profile = live_model.profile
        self._live_model = live_model
        self._journal = journal
        self._budget = budget
        self._truncated_paths: set[str] = set()

    async def sample_actions(self, paths: Sequence[str], state: SearchState) -> list[ModelAction]:
        # The checksums of earlier steps already cover the earlier turns.
        basis = compute_basis(replace(state, history=state.history[-1:]))
        if replayed := self._replay_actions(paths, basis):
            return replayed
        with self._budget.reserve_call("model_calls"):
            await self._journal.flush()
            start_time = time.monotonic()
            actions, usage = await self._live_model.sample_actions(
                state, len(paths), self._budget.remaining_tokens
            )
            return self._record_actions(paths, actions, usage, basis, start_time)

    async def generate_text(
        self, path: str, text_request: TextRequest, on_text: Callable[[str], None] | None = None
    ) -> str:
        basis = compute_basis(text_request)
        if replayed := self._replay_actions([path], basis):
            action = replayed[0]
            if on_text:
                on_text(action.text)
        else:
            with self._budget.reserve_call("model_calls"):
                await self._journal.flush()
                start_time = time.monotonic()
                action, usage = await self._live_model.generate_text(
                    text_request, self._budget.remaining_tokens, on_text
                )
                self._record_actions([path], [action], usage, basis, start_time)
        if action.incomplete:
            raise IncompleteReplyError(
                f"the model's response is incomplete (finish_reason: {action.incomplete})"
            )
        if action.truncated:
            self._truncated_paths.add(path)
        return action.text

    def is_prompt_truncated(self, path: str) -> bool:
        return path in self._truncated_paths

    def _replay_actions(self, paths: Sequence[str], basis: str) -> list[ModelAction]:
        thoughts = [
            thought for path in paths if (thought := self._journal.find_event(ThoughtEvent, path))
        ]
        for thought in thoughts:
            if thought.basis != basis:
                raise TaskFailedError(
                    f"the task cannot resume: the input of {thought.path} differs from its record"
                )
        return [*thoughts]

    def _record_actions(
        self,
        paths: Sequence[str],
        actions: Sequence[ModelAction],
        usage: Usage,
        basis: str,
        start_time: float,
    ) -> list[ModelAction]:
        seconds = round(time.monotonic() - start_time, 3)
        thoughts = [
            ThoughtEvent(path=path, basis=basis, seconds=seconds, **vars(action))
            for path, action in zip(paths, actions, strict=False)
        ]
        thoughts[0].usage = usage
        for thought in thoughts:
            self._journal.emit(thought)
        return [*thoughts]
