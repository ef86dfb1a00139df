"""Asks questions, grades the answers and appends the results to a JSON Lines file."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from itertools import groupby
from pathlib import Path

from bench.exam.grading import grade_answer
from bench.exam.hosting import HostedApi, host_api
from bench.exam.question import Names, Question, Row
from bench.exam.system import System


def read_results(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def format_result(result: Row) -> str:
    """Return one line, which for a held-out question omits its text and the answer."""
    verdict = "right" if result["right"] else "WRONG"
    tokens = result["prompt_tokens"] + result["completion_tokens"]
    line = (
        f"{result['id']} {verdict} {result['kind']:12} {result['status']:9} "
        f"{result['seconds']:6.1f} s {result['model_calls']:2} calls {tokens:6} tokens"
    )
    if result["id"].startswith("held-out"):
        return line
    outcome = json.dumps(result["answer"] or result["task"]["error"])[:160]
    return f"{line}  {result['question']}  {outcome}  expected {result['expected']}"


@dataclass
class Runner:
    system: System
    label: str
    results_path: Path
    deadline: float
    """The `time.monotonic()` value after which no question starts."""
    concurrency: int = 1
    all_operations: bool = False
    lock: threading.Lock = field(default_factory=threading.Lock)

    def run_questions(self, questions: dict[str, Question]) -> None:
        """Run those of `questions` that have no result yet, one API at a time."""
        finished = {
            row["id"] for row in read_results(self.results_path) if row["system"] == self.label
        }
        pending = [item for item in questions.items() if item[0] not in finished]
        for name, group in groupby(pending, key=lambda item: item[1].api):
            if time.monotonic() >= self.deadline:
                return
            with host_api(name, self.all_operations) as api, self.system.register_api(api):
                pool = ThreadPoolExecutor(self.concurrency)
                try:
                    for future in [pool.submit(self.run_question, api, *item) for item in group]:
                        future.result()
                except BaseException:
                    self.deadline = 0
                    raise
                finally:
                    pool.shutdown()

    def run_question(self, api: HostedApi, question_id: str, question: Question) -> None:
        started = time.monotonic()
        if started >= self.deadline:
            return
        attempt = self.system.ask_question(api, question.text)
        is_right = grade_answer(question, attempt.status, attempt.answer)
        expected = question.expected
        result = {
            "id": question_id,
            "system": self.label,
            "api": question.api,
            "kind": question.kind,
            "question": question.text,
            "expected": sorted(expected.expected) if isinstance(expected, Names) else expected,
            "right": is_right,
            "wrong_but_answered": attempt.status == "answered" and not is_right,
            "seconds": round(time.monotonic() - started, 1),
        } | asdict(attempt)
        with self.lock, self.results_path.open("a") as file:
            print(json.dumps(result), file=file)
            print(format_result(result), flush=True)
