"""A search over whole programs: a failed one is a dead end, and printed output is a step down."""

from collections.abc import Sequence

from app.core.events import BacktrackEvent, ProgramEvent, ResultEvent
from app.core.task import TaskResult
from app.core.tool import Tool
from app.core.truncation import truncate_json
from workers.sandbox.errors import ProgramError
from workers.solvers.base import IncompleteReplyError, SolverContext, find_dead_tools
from workers.solvers.program.answers import build_result
from workers.solvers.program.attempt import Attempt, AttemptRunner, extract_code
from workers.solvers.program.host import ProgramExit, ToolSearchRequest, WriteRequested
from workers.solvers.text_requests import PreviousProgram, ProgramRequest
from workers.solvers.voting import build_sample_path, run_majority_vote

MAX_ERROR_CHARS = 600
CANNOT_WRITE = 'programs cannot change data yet: use "solver": "auto"'


async def solve(context: SolverContext) -> TaskResult:
    try:
        return (await search_programs(context))[0]
    except WriteRequested as tool:
        error = f"{tool} changes data, and {CANNOT_WRITE}"
        return TaskResult(status="gave_up", error=error, error_code="writes_denied")


async def search_programs(context: SolverContext) -> tuple[TaskResult, list[ResultEvent]]:
    """Return the voted result, and the first sample's reads.

    Raises `WriteRequested` if a program needs a write that the request allows.
    """
    searches = [ProgramSearch(context, sample) for sample in range(context.request.samples)]
    result = await run_majority_vote(len(searches), lambda sample: searches[sample].run())
    return result, searches[0].runner.cache.results


def find_unusable_tools(tools: Sequence[Tool], results: Sequence[ResultEvent]) -> frozenset[str]:
    # A tool that has answered another call may only be failing for some arguments.
    unavailable = {r.tool for r in results if r.outcome == "unavailable"}
    unavailable -= {r.tool for r in results if r.ok}
    return find_dead_tools(tools, results) | unavailable


class ProgramSearch:
    def __init__(self, context: SolverContext, sample: int) -> None:
        self.runner = AttemptRunner(context)
        self._context = context
        self._sample = sample
        self._history: list[PreviousProgram] = []

    async def run(self) -> TaskResult:
        context, limits = self._context, self._context.request.limits
        prefix, depth, failures = f"{build_sample_path('program', self._sample)}/", 0, 0
        while depth < limits.max_depth:
            path, attempt = f"{prefix}{failures}", Attempt("")
            try:
                await self._run_program(path, attempt)
            except ProgramExit as program_exit:
                return program_exit.result
            if attempt.answer is not ...:
                return await build_result(context, path, attempt, self.runner, self._history)
            previous = self._summarize(attempt)
            if previous.error is None:
                prefix, depth, failures = f"{path}.", depth + 1, 0
                self.runner.has_shown_output |= any(
                    o.result.ok and o.value != [] for o in attempt.outcomes
                )
            else:
                context.emit_event(BacktrackEvent(path=path, reason=previous.error))
                failures += 1
                if failures == limits.max_children or previous in self._history:
                    code = attempt.error_code
                    return TaskResult(status="gave_up", error=previous.error, error_code=code)
            self._history.append(previous)
        error = f"max_depth ({limits.max_depth}) was reached"
        return TaskResult(status="exhausted", error=error, error_code="limit_exceeded")

    async def _run_program(self, path: str, attempt: Attempt) -> None:
        context = self._context
        try:
            attempt.code = extract_code(
                await context.model.generate_text(path, await self._build_request())
            )
        except IncompleteReplyError as error:
            attempt.error, attempt.error_code = ProgramError(str(error)), "incomplete_reply"
            return
        try:
            await self.runner.run_attempt(path, attempt)
        except ToolSearchRequest as query:
            tools = await context.tools.search_tools(f"{path}/tools", str(query))
            attempt.output = f"search_tools found {len(tools)} more functions, now listed above."
        except WriteRequested as tool:
            attempt.error = ProgramError(f"{tool} changes data, so the program was not run")
            self._emit_program(path, attempt)
            if context.request.writes != "deny":
                raise
            result = TaskResult(
                status="gave_up", error=str(attempt.error), error_code="writes_denied"
            )
            raise ProgramExit(result) from None
        except ProgramExit:
            self._emit_program(path, attempt)
            raise
        self._emit_program(path, attempt)

    async def _build_request(self) -> ProgramRequest:
        context = self._context
        tools = context.tools.offered_tools
        return ProgramRequest(
            question=context.question,
            tools=tools,
            now=context.environment.now,
            shapes=await context.environment.load_shapes(tools),
            excluded_tools=find_unusable_tools(tools, self.runner.cache.results),
            history=tuple(self._history),
            sample=self._sample,
            writes_withheld=context.tools.writes_withheld,
        )

    def _emit_program(self, path: str, attempt: Attempt) -> None:
        if attempt.code:
            summary = self._summarize(attempt)
            event = ProgramEvent(
                path=path, code=summary.code, output=summary.output, error=summary.error
            )
            self._context.emit_event(event)

    def _summarize(self, attempt: Attempt) -> PreviousProgram:
        output = truncate_json(attempt.output, self._context.model.profile.max_result_chars)
        error = truncate_json(str(attempt.error), MAX_ERROR_CHARS) if attempt.error else None
        if attempt.error and attempt.error.line:
            error = f"line {attempt.error.line}: {error}"
        is_mistake = attempt.is_mistake
        if is_mistake is None:
            is_mistake = attempt.error_code == "no_answer"
        return PreviousProgram(attempt.code, output, error, is_mistake)
