"""Follows a running task: shows its steps and prompts for approvals."""

import sys
import termios

import httpx2
from rich.prompt import Confirm

from toolsolve.ask.stream import JsonObject, stream_task_events
from toolsolve.ask.view import StepView, create_console
from toolsolve.errors import CommandError, UnreachableError
from toolsolve.terminal import print_error


def watch_task(client: httpx2.Client, task_id: str, *, show_steps: bool) -> JsonObject:
    """Show the task's events and prompt for approvals; return the finished task."""
    console = create_console()
    view = StepView(console)
    with console.status("queued") as spinner:
        for name, data in stream_task_events(client, task_id):
            if name in ("task", "status"):
                spinner.update(data["status"])
            if name == "approval":
                if sys.stdin.isatty():
                    # Input that was typed before the request is shown must not approve it.
                    termios.tcflush(sys.stdin, termios.TCIFLUSH)
                view.show_event(name, data)
                spinner.stop()
                approved = Confirm.ask("Send it?", console=console, default=False)
                _send_decision(client, task_id, {"path": data["path"], "approved": approved})
                spinner.start()
            elif show_steps:
                view.show_event(name, data)
    return data


def _send_decision(client: httpx2.Client, task_id: str, decision: JsonObject) -> None:
    try:
        client.post(f"/tasks/{task_id}/approval", json=decision)
    except UnreachableError:
        raise
    except CommandError as error:  # Another client decided first, or the approval timed out.
        print_error(str(error))
