"""Send a question set to a running service, and print each solver's score.

    python -m bench.answers SET --solver dfsdt --solver auto --out results.jsonl

The service is the one at TOOLSOLVE_URL, on this machine. Each finished task is appended to
`--out`, and a later run skips the tasks in that file.
"""

import json
import socket
import statistics
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer
import uvicorn
from fastapi import FastAPI

from toolsolve.client import open_client
from toolsolve.errors import CommandError


def main(
    name: Annotated[str, typer.Argument(metavar="SET", help="tuning, unseen or broken")],
    solver: Annotated[list[str], typer.Option(help="Repeat it to compare solvers.")],
    out: Annotated[Path, typer.Option(help="A JSON Lines file of finished tasks.")],
    memory: Annotated[bool, typer.Option(help="Failure memory and reuse of results.")] = True,
    seconds: Annotated[float, typer.Option(help="Start no task after this long.")] = 86_400,
):
    questions = import_module(f"bench.answers.{name}")
    rows = [json.loads(line) for line in out.read_text().splitlines()] if out.exists() else []
    rows = [row for row in rows if (row["set"], row["memory"]) == (name, memory)]
    completed_jobs = {(row["task"]["solver"], row["task"]["query"]) for row in rows}
    jobs = [
        (solver_name, question)
        for solver_name in solver
        for question in questions.QUESTIONS
        if (solver_name, question.text) not in completed_jobs
    ]
    deadline = time.monotonic() + seconds
    if jobs:
        with open_client() as client, register_apis(client, questions.APIS):
            for job in jobs:
                if time.monotonic() > deadline:
                    break
                rows.append({"set": name, "memory": memory} | ask_question(client, *job, memory))
                with out.open("a") as file:
                    print(json.dumps(rows[-1]), file=file)
    print_report(rows, len(questions.QUESTIONS))


@contextmanager
def register_apis(client, apis) -> Iterator[None]:
    """Serve the APIs on loopback and register each as a source until the block exits."""
    existing_names = {source["name"] for source in client.get("/sources").json()["items"]}
    if conflicts := existing_names & apis.keys():
        raise CommandError(
            f"these sources already exist; remove them first: {', '.join(sorted(conflicts))}"
        )
    root = FastAPI()
    for name, api in apis.items():
        root.mount(f"/{name}", api)
    listener = socket.create_server(("127.0.0.1", 0))
    server = uvicorn.Server(uvicorn.Config(root, log_level="error"))
    threading.Thread(target=server.run, args=([listener],), daemon=True).start()
    origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
    for name, api in apis.items():
        source = {"document": api.openapi(), "base_url": f"{origin}/{name}"}
        client.put(f"/sources/{name}", json=source)
    try:
        yield
    finally:
        for name in apis:
            client.delete(f"/sources/{name}")


def ask_question(client, solver, question, memory):
    body = {"query": question.text, "solver": solver, "tools": [question.source], "memory": memory}
    started = time.monotonic()
    task = client.post("/solve", json=body).json()
    seconds = round(time.monotonic() - started, 1)
    is_correct = question.is_answered_by(task["answer"])
    answer_text = json.dumps(task["answer"] or task["error"])
    label = "right" if is_correct else "WRONG"
    print(f"{label} {seconds:5} s  {solver}  {question.text}  {answer_text}")
    return {"right": is_correct, "seconds": seconds, "task": task}


def print_report(rows, question_count):
    print("\n| Solver | Asked | Right | Model calls | For each right answer | Median seconds |")
    print("|---|---|---|---|---|---|")
    for solver in dict.fromkeys(row["task"]["solver"] for row in rows):
        solver_rows = [row for row in rows if row["task"]["solver"] == solver]
        correct_count = sum(row["right"] for row in solver_rows)
        call_count = sum(row["task"]["usage"]["model_calls"] for row in solver_rows)
        calls_per_correct = f"{call_count / correct_count:.1f}" if correct_count else "-"
        median = statistics.median(row["seconds"] for row in solver_rows)
        print(
            f"| {solver} | {len(solver_rows)} of {question_count} | {correct_count} | "
            f"{call_count} | {calls_per_correct} | {median:.1f} |"
        )


if __name__ == "__main__":
    try:
        typer.run(main)
    except CommandError as error:
        raise SystemExit(str(error)) from None
