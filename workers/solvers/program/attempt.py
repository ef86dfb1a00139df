"""One program: extracted from the model's reply, checked, run and reviewed."""

import ast
import re
import textwrap
from dataclasses import dataclass, field
from typing import Any

from app.core.task import ErrorCode
from app.core.text import contains_quantity
from workers.sandbox.compiler import parse_program
from workers.sandbox.errors import ProgramError
from workers.solvers.base import FullResult, SolverContext
from workers.solvers.program import checks, review
from workers.solvers.program.filters import rewrite_filters
from workers.solvers.program.functions import index_functions
from workers.solvers.program.host import IncompleteReadError, ToolHost, WriteRequested
from workers.solvers.program.reads import ReadCache
from workers.solvers.program.suggestions import (
    suggest_comprehension,
    suggest_key_lookup,
    suggest_name_lookup,
)

CODE_BLOCK = re.compile(r"```(\w*)[ \t]*\r?\n(.*?)^[ \t]*```", re.M | re.S)
CLOCK_CALL = re.compile(r"\.(now|today)\(")
YEAR = re.compile(r"\b(19|20)\d\d\b")
ERROR_CODES_BY_STATUS: dict[int | None, ErrorCode] = {
    401: "needs_credential",
    403: "needs_credential",
    404: "not_found",
    410: "not_found",
}


@dataclass
class Attempt:
    code: str
    answer: Any = ...
    output: str = ""
    error: ProgramError | None = None
    error_code: ErrorCode = "no_answer"
    """How the task ends if no later program answers."""
    is_mistake: bool | None = None
    """Whether the error is the program's own. None leaves that to `error_code`."""
    outcomes: list[FullResult] = field(default_factory=list)

    @property
    def failures(self) -> list[FullResult]:
        return [outcome for outcome in self.outcomes if not outcome.result.ok]


def extract_code(reply: str) -> str:
    """Return the last Python block of `reply`, else its last untagged block, else ""."""
    blocks = CODE_BLOCK.findall(reply)
    tagged = [code for tag, code in blocks if tag.lower() in ("python", "python3", "py")]
    candidates = tagged or [code for tag, code in blocks if not tag]
    return textwrap.dedent(candidates[-1]).strip() if candidates else ""


class AttemptRunner:
    def __init__(self, context: SolverContext) -> None:
        self.cache = ReadCache(context)
        self.has_shown_output = False
        self._context = context
        self._reported_findings: set[str] = set()

    async def run_attempt(self, path: str, attempt: Attempt) -> None:
        """Fill in the outcome of `attempt`. Exceptions of built-in functions propagate."""
        try:
            await self._run_code(path, attempt)
        except ProgramError as error:
            attempt.answer, attempt.error = ..., error

    async def _run_code(self, path: str, attempt: Attempt) -> None:
        if not attempt.code:
            raise ProgramError("the reply has no program in a ```python block")
        context = self._context
        try:
            tree = parse_program(attempt.code)
        except ProgramError as error:
            raise suggest_comprehension(attempt.code, error) from None
        tools = index_functions(context.tools.offered_tools)
        for name, _ in checks.iter_calls(tree):
            if name in tools and tools[name].writes:
                raise WriteRequested(tools[name].name)
        for name in checks.list_unknown_functions(tree, tools):
            if await context.tools.is_withheld_write(name):
                raise WriteRequested(name)
        is_rewritten = context.model.profile.is_small and rewrite_filters(tree, tools)
        code = ast.unparse(tree) if is_rewritten else attempt.code
        checks.check_calls(tree, tools)
        self._raise_once(checks.find_invented_identifier(tree, tools, self._is_known_literal))

        host = ToolHost(context, path, tools, self.cache)
        run = await context.environment.run_program(code, host)
        attempt.answer, attempt.output = run.answer, run.output
        attempt.outcomes = list(host.outcomes.values())
        if run.error:
            raise self._explain_error(run.error, tree, attempt)
        if run.answer is not ...:
            self._review_answer(tree, attempt)
        elif not run.output.strip():
            raise ProgramError("the program must store its result in the variable `answer`")

    def _explain_error(
        self, error: ProgramError, tree: ast.Module, attempt: Attempt
    ) -> ProgramError:
        """Return `error`, or the empty look-up that is its likely cause."""
        last = attempt.outcomes[-1].result if attempt.outcomes else None
        tools = self._context.tools.offered_tools
        if isinstance(error, IncompleteReadError):
            attempt.error_code = "api_failed"
        elif last and not last.ok and (last.error or "") in str(error):
            attempt.error_code = ERROR_CODES_BY_STATUS.get(last.status, "api_failed")
            hint = suggest_name_lookup(last, tree, tools) if last.status == 404 else None
            attempt.is_mistake = hint is not None
            return ProgramError(hint or str(error).removeprefix("RuntimeError: "))
        elif str(error).startswith("KeyError"):
            # A missing id is a misnamed join. Any other field may be one that the API lacks.
            attempt.is_mistake = bool(checks.IDENTIFIER_PARAMETER.search(str(error).split()[-1]))
            return ProgramError(f"{error}. {review.describe_fields(attempt.outcomes)}", error.line)
        elif cause := self._find_miss(tree, attempt):
            attempt.error_code = "not_found"
            return ProgramError(f"{cause} ({error})", cause.line or error.line)
        elif hint := suggest_key_lookup(attempt.outcomes, self.cache.observations, tools):
            return ProgramError(f"{error}. {hint}", error.line)
        return error

    def _review_answer(self, tree: ast.Module, attempt: Attempt) -> None:
        """Raise `ProgramError` if the answer may be a guess or rest on a look-up that missed."""
        observations, is_small = self.cache.observations, self._context.model.profile.is_small
        is_constant = review.is_constant_answer(attempt.answer, tree)
        is_literal = is_constant or review.is_literal_of(attempt.answer, tree)
        if is_constant or not any(outcome.result.ok for outcome in attempt.outcomes):
            if not self.has_shown_output:
                self._reject_guess(attempt, is_literal)
        else:
            self._raise_once(review.find_unknown_field(tree, observations))
            self._raise_once(review.find_misspelled_literal(tree, observations))
            if is_small:
                query, outcomes = self._context.request.query, attempt.outcomes
                self._raise_once(review.find_omitted_condition(query, attempt.code, outcomes))
                self._raise_once(review.find_ambiguous_next(tree, outcomes))
                if attempt.answer and not is_literal:  # An empty one is handled below.
                    tools = self._context.tools.offered_tools
                    self._raise_once(review.find_unmatched_literal(tree, observations, tools))
        if (is_literal or not attempt.answer) and (miss := self._find_miss(tree, attempt)):
            attempt.error_code = "not_found"
            if is_small:  # It repeats a program whether or not it has understood the finding.
                raise miss
            self._raise_once(miss)
        if attempt.answer is None or attempt.answer == "":
            raise ProgramError(f"answer is {attempt.answer!r}")

    def _reject_guess(self, attempt: Attempt, is_literal: bool) -> None:
        if failures := [r for r in self.cache.results if not r.ok and r.outcome != "invalid"]:
            attempt.error_code = ERROR_CODES_BY_STATUS.get(failures[-1].status, "api_failed")
            raise ProgramError(f"{failures[-1].tool} failed: {failures[-1].error}")
        # A program needs no call if it works on the request's quantities, or on the clock alone.
        lacks_input = not (
            attempt.outcomes
            or contains_quantity(self._context.question)
            or (CLOCK_CALL.search(attempt.code) and not YEAR.search(attempt.code))
        )
        is_guess = is_literal or (lacks_input and self._context.model.profile.is_small)
        if is_guess and any(tool.source for tool in self._context.tools.offered_tools):
            finding = ProgramError(
                "the answer is a guess: it does not come from a function's result"
            )
            if self._context.model.profile.is_small or self._reported_findings:
                attempt.error_code = "no_tool"
                raise finding

    def _find_miss(self, tree: ast.Module, attempt: Attempt) -> ProgramError | None:
        tools = self._context.tools.offered_tools
        return review.find_empty_lookup(
            tree, attempt.outcomes, tools
        ) or review.find_unmatched_literal(tree, self.cache.observations, tools)

    def _raise_once(self, finding: ProgramError | None) -> None:
        """Raise `finding`, unless the model has seen it and kept its choice."""
        if finding and str(finding) not in self._reported_findings:
            self._reported_findings.add(str(finding))
            raise finding

    def _is_known_literal(self, literal: str | int) -> bool:
        question = self._context.question
        return checks.is_whole_token(literal, question) or self.cache.observations.contains_value(
            literal
        )
