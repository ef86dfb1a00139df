"""One task, from its submission to the output of its result.

The modules that use Rich are imported after the submission, so that they load while the task runs.
"""

import json
import sys

import httpx2

from toolsolve.ask.stream import JsonObject
from toolsolve.client import open_client
from toolsolve.errors import CommandError
from toolsolve.terminal import escape_control_characters, print_error

SIGINT_EXIT_CODE = 130
EXIT_CODES = {"answered": 0, "gave_up": 1, "exhausted": 4, "failed": 5, "cancelled": 6}
TRUNCATION_WARNING = "warning: the model saw only part of a result, so this may be incomplete"


def run_task(request: JsonObject, *, as_json: bool, quiet: bool) -> int:
    """Submit `request`, print its steps to stderr and its answer to stdout; return an exit code."""
    if request.get("writes") == "ask" and not sys.stdin.isatty():
        raise CommandError("--writes ask requires a terminal on stdin; use allow or deny")
    with open_client() as client:
        task_id = _submit_task(client, request)
        try:
            from toolsolve.ask.watcher import watch_task

            task = watch_task(client, task_id, show_steps=not (quiet or as_json))
            exit_code = EXIT_CODES[task["status"]]
        except KeyboardInterrupt, EOFError:
            client.post(f"/tasks/{task_id}/cancel")
            task, exit_code = client.get(f"/tasks/{task_id}").json(), SIGINT_EXIT_CODE
    for write in task["unsettled_writes"]:
        call = f"{write['tool']}({json.dumps(write['arguments'])})"
        print_error(f"warning: {call} may or may not have been applied")
    if as_json:
        print(json.dumps(task))
        return exit_code
    if not quiet:
        from toolsolve.ask.view import print_usage

        print_usage(task)
    if task["status"] == "answered":
        print(escape_control_characters(task["answer"]))
    else:
        print_error(_describe_error(task))
    if task["truncated"]:
        print_error(TRUNCATION_WARNING)
    return exit_code


def _submit_task(client: httpx2.Client, request: JsonObject) -> str:
    # ASCII-escaped JSON can carry arguments that are not valid UTF-8, for the gateway to validate.
    body = json.dumps(request)
    headers = {"Prefer": "respond-async", "Content-Type": "application/json"}
    return str(client.post("/solve", content=body, headers=headers).json()["id"])


def _describe_error(task: JsonObject) -> str:
    message = ": ".join(filter(None, [task["status"], task["error"]]))
    return f"{message} [{task['error_code']}]" if task["error_code"] else message
