"""Options and arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

# These aliases are assignments, because Typer does not resolve `type` statements.
AsJson = Annotated[bool, Option("--json", help="Print the service's response as JSON.")]
QuestionFiles = Annotated[list[Path], Argument(help="Question files, or a directory of them.")]
QuestionLimit = Annotated[int | None, Option(min=1, help="Use the first N questions of each file.")]
Concurrency = Annotated[int, Option(min=1, max=1000, help="The number of concurrent requests.")]


def omit_none(**options: object) -> dict[str, Any]:
    """Return the options that are set, so that the service applies its defaults to the others."""
    return {name: value for name, value in options.items() if value is not None}
