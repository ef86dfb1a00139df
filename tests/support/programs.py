"""Read what a model was shown, and how its programs ended."""

from tests.support.service import filter_steps


def get_prompt(model, index=-1):
    """Return the last message of the model's request at `index`."""
    return model.requests[index]["messages"][-1]["content"]


def list_program_errors(task):
    return [step["error"] for step in filter_steps(task, "program")]


def get_outcome(task):
    return task["status"], task["error_code"], task["answer"]
