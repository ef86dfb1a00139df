"""Majority voting over several samples of any solver (self-consistency)."""

import re
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress

from app.core.task import TaskResult
from workers import calculator
from workers.solvers.base import IncompleteReplyError, NoAnswerError, gather_all

_SOURCES = re.compile(r"\n\n(Sources|Passages read): .*\Z")
_QUANTITY = re.compile(r"(-?[$€£]?[\d.,]+)%?( [^\W\d]+){0,3}")


async def run_majority_vote(
    max_samples: int, solve_sample: Callable[[int], Awaitable[TaskResult]]
) -> TaskResult:
    """Return the result with the most common answer, or the earliest one in a tie.

    `solve_sample` receives the sample index, and may raise `NoAnswerError` or
    `IncompleteReplyError`. Each round concurrently runs the fewest samples that could decide the
    vote, so the outcome does not depend on the order in which they finish.
    """

    async def run_sample(sample_index: int) -> TaskResult:
        try:
            return await solve_sample(sample_index)
        except NoAnswerError as error:
            return TaskResult(status="gave_up", error=str(error), error_code=error.error_code)
        except IncompleteReplyError as error:
            return TaskResult(status="gave_up", error=str(error), error_code="incomplete_reply")

    if max_samples == 1:
        return await run_sample(0)
    results: list[TaskResult] = []
    results_by_answer: dict[str, TaskResult] = {}
    votes: Counter[str] = Counter()
    margin = 0
    while (remaining := max_samples - len(results)) and margin <= remaining:
        round_size = (remaining - margin) // 2 + 1
        sample_indexes = range(len(results), len(results) + round_size)
        for result in await gather_all(map(run_sample, sample_indexes)):
            results.append(result)
            if result.answer is not None:
                answer = normalize_answer(result.answer)
                results_by_answer.setdefault(answer, result)
                votes[answer] += 1
        top_count, second_count, *_ = [count for _, count in votes.most_common(2)] + [0, 0]
        margin = top_count - second_count
    return results_by_answer[votes.most_common(1)[0][0]] if votes else results[0]


def normalize_answer(answer: str) -> str:
    """Return a key that is equal for `$1,200.00` and `1200 dollars`, or `The Alps` and `alps`."""
    line = _SOURCES.sub("", answer.strip()).casefold().removesuffix(".")
    if quantity := _QUANTITY.fullmatch(line):
        with suppress(calculator.MathError):
            return calculator.format_number(calculator.evaluate_expression(quantity[1]))
    words = re.findall(r"-?\d+(?:\.\d+)?|[\w+#]+", line)
    return " ".join(word for word in words if word not in ("a", "an", "the"))


def build_sample_path(root_path: str, sample_index: int) -> str:
    return f"{root_path}/sample{sample_index}" if sample_index else root_path
