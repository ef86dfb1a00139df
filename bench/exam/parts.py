"""The questions of each part, by id and grouped by API."""

from bench.exam import tuning
from bench.exam.held_out import gitea_questions, mock_questions
from bench.exam.question import Part, Question

PARTS: dict[Part, list[Question]] = {
    "tuning": tuning.QUESTIONS,
    "held-out": mock_questions.QUESTIONS,
    "held-out-gitea": gitea_questions.QUESTIONS,
}


def get_questions(part: Part) -> dict[str, Question]:
    ordered = sorted(PARTS[part], key=lambda question: (question.api == "gitea", question.api))
    return {f"{part}-{number:02}": question for number, question in enumerate(ordered, start=1)}
