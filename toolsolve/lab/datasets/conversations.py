"""Converts a search's successful path to ToolLLaMA conversations, using the serving prompts."""

import re
from collections.abc import Sequence
from dataclasses import replace

from app.core.events import ThoughtEvent
from app.core.settings import Settings
from app.core.task import SolveRequest, Task
from app.core.tool import JsonObject, Tool
from toolsolve.lab.replay import Replay, list_offered_tool_names
from workers.model.context_window import cap_results
from workers.model.dialects.toolllama import ToolLlamaDialect
from workers.solvers import dfsdt
from workers.solvers.base import BacktrackContext, Turn

ROLE_PREFIX = re.compile(r"(?:\A|\n)(System|User|Function|Assistant(?=: \n)): ")


async def build_conversations(
    request: SolveRequest, task: Task, tools: Sequence[Tool], settings: Settings
) -> list[JsonObject]:
    """Return one conversation ending at each assistant turn, or none if no call succeeded."""
    offered_names = list_offered_tool_names(task.steps)
    replay = Replay(task.steps, [tool for tool in tools if tool.name in offered_names])
    await dfsdt.solve(replay.build_context(request))
    answer = next(step for step in reversed(task.steps) if isinstance(step, ThoughtEvent))
    state = replay.states[answer.path]
    if not any(result.ok for turn in state.history for result in turn.results):
        return []
    # Prompts are append-only, so the prompt after the answer contains every earlier one.
    history = (*state.history, Turn(state.hint, answer, ()))
    final_state = replace(state, history=history, hint=BacktrackContext())
    dialect = ToolLlamaDialect(settings)
    prompt = dialect.build_prompt(cap_results(final_state, dialect.profile.max_result_chars))
    _, *parts = ROLE_PREFIX.split(str(prompt.content))
    turns = [
        {"from": role.lower(), "value": text}
        for role, text in zip(parts[:-2:2], parts[1:-2:2], strict=True)
    ]
    return [
        {"id": f"Step {index}: {request.query}", "conversations": turns[: index + 1]}
        for index, turn in enumerate(turns)
        if turn["from"] == "assistant"
    ]
