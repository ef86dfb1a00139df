"""Reads one job as JSON from stdin, runs the peer, and prints events as JSON lines."""

import json
import sys
from importlib import import_module

from openai import APIConnectionError

from bench.exam.peers.job import DECLINE_MARKER, ModelOptions, emit_event
from bench.exam.peers.operations import build_operations


def main() -> None:
    job = json.load(sys.stdin)
    sys.stdout = sys.stderr
    agent = import_module(f"bench.exam.peers.{job['system'].replace('-', '_')}_agent")
    operations = build_operations(job["api"])
    try:
        answer = agent.answer_question(job["text"], operations, ModelOptions(**job["model"]))
    except Exception as error:
        if isinstance(error.__cause__ or error, APIConnectionError):
            raise  # An unreachable model stops the run, and is not held against the peer.
        emit_event(type="end", status="failed", error=f"{type(error).__name__}: {error}")
    else:
        status = "gave_up" if DECLINE_MARKER in answer.upper() else "answered"
        emit_event(type="end", status=status, answer=answer)


if __name__ == "__main__":
    main()
