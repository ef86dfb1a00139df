"""Depth-first search over model actions (Qin et al., "ToolLLM", arXiv 2307.16789).

The `react` and `toolbench` solvers run the same search with a different `SolverSpec`.
"""

from collections.abc import Sequence
from dataclasses import replace

from app.core.events import BacktrackEvent, ModelAction, ResultEvent
from app.core.task import ErrorCode, TaskResult
from workers.solvers.base import (
    BacktrackContext,
    SearchState,
    SolverContext,
    Turn,
    find_dead_tools,
    gather_all,
)
from workers.tools.read_result import READ_RESULT

ROOT_PATH = "dfsdt"
MAX_TURNS = 200
"""The limit for one branch, including paging turns, because each turn uses a stack frame."""
GAVE_UP_REASON = "the model gave up"
MAX_DEPTH_REASON = "max_depth was reached"


async def solve(context: SolverContext, known_results: Sequence[ResultEvent] = ()) -> TaskResult:
    """Search for an answer. `known_results` are those of calls that another solver made."""
    search = DepthFirstSearch(context, known_results)
    if action := await search.explore_node(ROOT_PATH, history=()):
        return TaskResult(status="answered", answer=action.answer, truncated=action.truncated)
    return search.build_failure_result()


class DepthFirstSearch:
    def __init__(self, context: SolverContext, known_results: Sequence[ResultEvent]) -> None:
        request = context.request
        self._context = context
        self._spec = request.solver_spec
        self._max_depth = request.limits.max_depth
        self._max_children = request.limits.max_children if self._spec.backtracks else 1
        default_expand = "lazy" if self._spec.matches_toolbench else context.model.profile.expand
        expand = request.expand or default_expand
        # Siblings are alternatives. If they ran in parallel, each could send its own write.
        self._is_parallel = expand == "parallel" and request.writes == "deny"
        self._results_by_signature = {result.signature: result for result in known_results}
        self._dead_ends_by_reason: dict[str, Turn] = {}

    async def explore_node(self, path: str, history: Sequence[Turn]) -> ModelAction | None:
        """Return the first action in the subtree at `path` that contains an answer."""
        tried: list[Turn] = []
        pending: list[Turn] = []
        for index in range(self._max_children):
            if not pending:
                pending = await self._expand_node(path, index, history, tried)
            child_path, turn = _build_child_path(path, index), pending.pop(0)
            if turn.move.answer is not None:
                return turn.move
            if reason := self._find_dead_end_reason(turn, history, tried):
                self._dead_ends_by_reason[reason] = turn
            elif (action := await self.explore_node(child_path, (*history, turn))) is not None:
                return action
            self._context.emit_event(
                BacktrackEvent(path=child_path, reason=reason or "every branch below failed")
            )
            if turn.move.gave_up and self._spec.matches_toolbench:
                break
            tried.append(turn)
        return None

    def build_failure_result(self) -> TaskResult:
        """Build the result of a search with no answer, listing the tools that worked or failed."""
        dead_ends = self._dead_ends_by_reason
        if MAX_DEPTH_REASON in dead_ends and GAVE_UP_REASON not in dead_ends:
            error = f"max_depth ({self._max_depth}) was reached"
            return TaskResult(status="exhausted", error=error, error_code="limit_exceeded")
        cause, error_code = self._get_failure_cause()
        results = self._results_by_signature.values()
        successful_tools = dict.fromkeys(result.tool for result in results if result.ok)
        errors_by_tool = {result.tool: result.error for result in results if not result.ok}
        parts = [cause]
        if successful_tools:
            parts.append(f"results came from {', '.join(successful_tools)}")
        parts += [f"{tool} failed: {error}" for tool, error in errors_by_tool.items()]
        return TaskResult(status="gave_up", error="; ".join(parts), error_code=error_code)

    async def _expand_node(
        self, path: str, start_index: int, history: Sequence[Turn], tried: Sequence[Turn]
    ) -> list[Turn]:
        """Sample the next child, or all remaining ones in parallel, and execute their calls."""
        end_index = self._max_children if self._is_parallel else start_index + 1
        child_paths = [_build_child_path(path, index) for index in range(start_index, end_index)]
        if tried and path == ROOT_PATH and not self._spec.matches_toolbench:
            query = f"{self._context.request.query} {tried[-1].move.text}"
            await self._context.tools.search_tools(f"{child_paths[0]}/tools", query)
        state = self._build_state(history, tried)
        actions = await self._context.model.sample_actions(child_paths, state)
        if actions[0].answer is not None:
            actions = actions[:1]
        batches = await gather_all(map(self._execute_calls, child_paths, actions, strict=False))
        self._results_by_signature |= {
            result.signature: result
            for batch in batches
            for result in batch
            if result.outcome != "duplicate" and not self._exceeds_poll_limit(result)
        }
        return [Turn(state.hint, *pair) for pair in zip(actions, batches, strict=True)]

    async def _execute_calls(self, path: str, action: ModelAction) -> list[ResultEvent]:
        return await gather_all(
            self._context.tools.call_tool(
                f"{path}/call{index}", call, skip_validation=self._spec.matches_toolbench
            )
            for index, call in enumerate(action.calls)
        )

    def _build_state(self, history: Sequence[Turn], tried: Sequence[Turn]) -> SearchState:
        question, tools = self._context.question, self._context.tools
        visible = _collect_visible_signatures(history) | _collect_signatures(tried)
        known = tuple(
            result
            for signature, result in self._results_by_signature.items()
            if signature not in visible
        )
        if self._spec.matches_toolbench:
            hint = BacktrackContext(tuple(tried), tuple(result for result in known if result.write))
            return SearchState(question, tools.offered_tools, history, hint, constrained=False)
        return SearchState(
            question,
            tools.offered_tools,
            history,
            hint=BacktrackContext(tuple(tried), known),
            excluded_tools=find_dead_tools(tools.offered_tools, self._results_by_signature.values())
            | _find_repeated_tools(history, tried),
            writes_withheld=tools.writes_withheld,
        )

    def _find_dead_end_reason(
        self, turn: Turn, history: Sequence[Turn], tried: Sequence[Turn]
    ) -> str | None:
        """Return the reason not to search below `turn`, or None to continue."""
        if turn.move.gave_up:
            return GAVE_UP_REASON
        if turn.results and all(map(self._exceeds_poll_limit, turn.results)):
            return MAX_DEPTH_REASON
        if self._spec.prunes and (reason := _find_prune_reason(turn, history, tried)):
            return reason
        if turn.move.incomplete and len(history) + 1 >= self._max_depth:
            return turn.move.mistake
        depth = sum(not _is_paging_turn(branch_turn) for branch_turn in (*history, turn))
        return MAX_DEPTH_REASON if depth >= self._max_depth or len(history) >= MAX_TURNS else None

    def _exceeds_poll_limit(self, result: ResultEvent) -> bool:
        """Return whether the executor rejected a successful read's repeat, due to `max_depth`."""
        previous = self._results_by_signature.get(result.signature)
        return result.outcome == "invalid" and previous is not None and previous.ok

    def _get_failure_cause(self) -> tuple[str, ErrorCode | None]:
        if turn := self._dead_ends_by_reason.get(GAVE_UP_REASON):
            return f"{GAVE_UP_REASON}: {turn.move.text}".rstrip(": "), turn.move.give_up_code
        for turn in reversed(self._dead_ends_by_reason.values()):
            if finish_reason := turn.move.incomplete:
                cause = f"the model's response is incomplete (finish_reason: {finish_reason})"
                return cause, "incomplete_reply"
        return "every branch failed", "no_answer"


def _find_prune_reason(turn: Turn, history: Sequence[Turn], tried: Sequence[Turn]) -> str | None:
    """Return why `turn` added no new result, or None if it added one."""
    if turn.move.mistake:
        return turn.move.mistake
    if not any(result.ok or result.outcome == "duplicate" for result in turn.results):
        return "every call failed"
    visible = _collect_visible_signatures(history) | _collect_signatures(tried)
    if all(result.signature in visible and result.served != "sent" for result in turn.results):
        return "every call was a repeat"
    return None


def _is_paging_turn(turn: Turn) -> bool:
    """Return whether `turn` only read more of earlier results, which does not add depth."""
    return bool(turn.results) and all(
        result.ok and result.tool == READ_RESULT for result in turn.results
    )


def _build_child_path(path: str, index: int) -> str:
    return f"{path}{'/' if path == ROOT_PATH else '.'}{index}"


def _find_repeated_tools(history: Sequence[Turn], tried: Sequence[Turn]) -> set[str]:
    """Return the tools with which a sibling repeated a call whose result was in its prompt."""
    return {
        result.tool
        for turn in tried
        for result in turn.results
        if result.served != "sent"
        and result.signature in _collect_visible_signatures([*history, replace(turn, results=())])
    }


def _collect_signatures(turns: Sequence[Turn]) -> set[str]:
    return {result.signature for turn in turns for result in turn.results}


def _collect_visible_signatures(history: Sequence[Turn]) -> set[str]:
    """Return the signatures of the results that the prompt for `history` contains."""
    known = {result.signature for turn in history for result in turn.hint.known}
    siblings = [sibling for turn in history for sibling in turn.hint.tried]
    return known | _collect_signatures([*history, *siblings])
