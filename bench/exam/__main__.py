"""The exam's command line."""

import argparse
import json
import math
import signal
import time
from pathlib import Path
from typing import get_args

from bench.exam.hosting import MOCK_APPS
from bench.exam.parts import PARTS, get_questions
from bench.exam.peer_system import PeerSystem, fetch_model_name
from bench.exam.peers.job import ModelOptions
from bench.exam.question import Kind, Question
from bench.exam.runner import Runner, read_results
from bench.exam.summary import format_summary
from bench.exam.system import ExamError, System
from bench.exam.toolsolve_system import ToolsolveSystem


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m bench.exam", description="Run and grade the exam.")
    add = parser.add_argument
    add("--out", type=Path, required=True, help="JSON Lines results; a later run resumes from it")
    add("--part", choices=PARTS, default="tuning")
    add("--system", choices=("toolsolve", "smolagents", "pydantic-ai"), default="toolsolve")
    add("--solver", default="auto")
    add("--request", type=json.loads, default={}, help="more fields for POST /solve, as JSON")
    add("--kind", choices=get_args(Kind.__value__), action="append", help="repeatable")
    add("--api", choices=(*MOCK_APPS, "gitea"), action="append", help="repeatable")
    add("--limit", type=int, help="select only the first LIMIT matching questions")
    add(
        "--seconds",
        type=float,
        default=math.inf,
        help="start no question after this time; 0 prints only the summary",
    )
    add("--timeout", type=float, default=900, help="seconds for each question (default: 900)")
    add("--concurrency", type=int, default=1, help="questions on one API to run at once")
    add("--gitea-operations", choices=("selected", "all"), default="selected")
    add("--model-url", help="the peers' OpenAI-compatible base URL, ending in /v1")
    add("--model-key", default="none")
    add("--model-name", help="default: the first model that the server lists")
    add("--native-tools", action="store_true", help="disable the peers' adaptations to SmolLM3")
    arguments = parser.parse_args()
    if arguments.system != "toolsolve" and not arguments.model_url:
        parser.error(f"--system {arguments.system} requires --model-url")
    if arguments.concurrency < 1:
        parser.error("--concurrency must be at least 1")
    return arguments


def select_questions(arguments: argparse.Namespace) -> dict[str, Question]:
    selected = [
        (question_id, question)
        for question_id, question in get_questions(arguments.part).items()
        if (not arguments.kind or question.kind in arguments.kind)
        and (not arguments.api or question.api in arguments.api)
    ]
    return dict(selected[: arguments.limit])


def create_system(arguments: argparse.Namespace) -> System:
    if arguments.system == "toolsolve":
        return ToolsolveSystem(arguments.solver, arguments.timeout, arguments.request)
    url, key = arguments.model_url, arguments.model_key
    name = arguments.model_name or fetch_model_name(url, key)
    model = ModelOptions(url, key, name, is_smollm3=not arguments.native_tools)
    return PeerSystem(arguments.system, model, arguments.timeout)


def main() -> None:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    deadline = time.monotonic() + arguments.seconds
    questions = select_questions(arguments)
    system = create_system(arguments)
    all_operations = arguments.gitea_operations == "all"
    label = system.label + (" (all operations)" if all_operations else "")
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    runner = Runner(system, label, arguments.out, deadline, arguments.concurrency, all_operations)
    runner.run_questions(questions)
    results = [row for row in read_results(arguments.out) if row["id"] in questions]
    print(f"\n{arguments.part}: {len(questions)} questions selected\n\n{format_summary(results)}")


if __name__ == "__main__":
    try:
        main()
    except ExamError as error:
        raise SystemExit(str(error)) from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None
