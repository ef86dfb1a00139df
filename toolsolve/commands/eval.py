"""Commands that evaluate the service on question files, and compare or judge the runs."""

import json
import os
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from app.core.solvers import SOLVERS
from toolsolve.errors import CommandError
from toolsolve.options import Concurrency, QuestionFiles, QuestionLimit

app = typer.Typer()

JUDGE_OPTION_BY_SETTING = {
    "TOOLSOLVE_MODEL_URL": "--judge-url",
    "TOOLSOLVE_MODEL_API_KEY": "TOOLSOLVE_JUDGE_API_KEY",
    "TOOLSOLVE_MODEL": "--judge-model",
}
"""What replaces each setting with `--judge-url`, so that errors name the right one."""

RunDirectory = Annotated[Path, typer.Argument(help="An output directory of `toolsolve eval`.")]


@app.command("eval")
def evaluate_questions(
    files: QuestionFiles,
    out: Annotated[Path, typer.Option(help="The output directory. An unfinished run resumes.")],
    solver: Annotated[str, typer.Option(help=f"One of {', '.join(SOLVERS)}.")] = "auto",
    tools: Annotated[
        list[str] | None, typer.Option(help="A source or tool to offer. Repeatable.")
    ] = None,
    limit: QuestionLimit = None,
    concurrency: Concurrency = 4,
    match: Annotated[
        Literal["exact", "contains"] | None, typer.Option(help="How text answers are matched.")
    ] = None,
    retrieve: Annotated[
        bool, typer.Option("--retrieve", help="Retrieve tools, rather than offer the api_list.")
    ] = False,
    request: Annotated[str, typer.Option(help="More fields of POST /solve, as JSON.")] = "{}",
) -> None:
    """Ask the running service every question, and score its answers."""
    import asyncio

    from toolsolve.lab.evaluation.export import export_tooleval_files
    from toolsolve.lab.evaluation.runner import run_evaluation, validate_request_fields
    from toolsolve.lab.evaluation.summary import print_summary, summarize_run
    from toolsolve.lab.files import write_json
    from toolsolve.lab.questions import read_questions
    from toolsolve.lab.run_store import open_run_store

    # The `cot` baseline retrieves no documents unless --tools names a source.
    tool_names = tools or ([] if solver == "cot" else None)
    fields = {"solver": solver, "tools": tool_names} | _parse_request_option(request)
    validate_request_fields(fields)
    questions = read_questions(files, limit)
    for question in questions:
        question.match = match or question.match
    with open_run_store(out) as store:
        records = asyncio.run(
            run_evaluation(store, questions, fields, concurrency, retrieve=retrieve)
        )
        summary = summarize_run(store.metadata, records)
        write_json(out / "summary.json", summary)
        toolbench_records = [record for record in records if record.question.apis]
        export_tooleval_files(toolbench_records, solver, out / "tooleval")
    print_summary(summary)


@app.command()
def compare(
    before: RunDirectory,
    after: RunDirectory,
    out: Annotated[Path | None, typer.Option(help="Write the comparison here, as JSON.")] = None,
    plot: Annotated[Path | None, typer.Option(help="Plot it here: .png, .svg or .pdf.")] = None,
) -> None:
    """Show the second run's accuracy gain over the first, on the questions that both have."""
    from toolsolve.lab.evaluation.compare import compare_runs, plot_comparison, print_comparison
    from toolsolve.lab.files import write_json

    comparison = compare_runs(before, after)
    print_comparison(comparison)
    if out:
        write_json(out, comparison)
    if plot:
        plot_comparison(comparison, plot)


@app.command()
def judge(
    run: RunDirectory,
    against: Annotated[Path | None, typer.Option(help="The baseline run for the win rate.")] = None,
    judge_url: Annotated[
        str | None, typer.Option(help="An OpenAI-compatible URL. Default: the service's model.")
    ] = None,
    judge_model: Annotated[str | None, typer.Option(help="Default: the first served.")] = None,
    rounds: Annotated[int, typer.Option(min=1, max=25)] = 3,
    concurrency: Concurrency = 4,
) -> None:
    """Compute ToolEval's pass rate and win rate. The judge's key is TOOLSOLVE_JUDGE_API_KEY."""
    import asyncio

    from pydantic import SecretStr

    from toolsolve.lab.chat import open_chat_client
    from toolsolve.lab.evaluation.judge import Judge, print_assessment
    from toolsolve.lab.files import write_json
    from toolsolve.settings import load_settings

    settings = load_settings()
    if judge_url:
        # The serving model's API key must not be sent to another server.
        settings.model_api_key = SecretStr(os.environ.get("TOOLSOLVE_JUDGE_API_KEY", ""))
        settings.model_url = judge_url
    if judge_url or judge_model:
        # TOOLSOLVE_DIALECT describes the serving model, so the judge's dialect is detected.
        settings.model, settings.dialect = judge_model or None, None

    async def assess_run() -> dict[str, Any]:
        async with open_chat_client(settings) as chat:
            return await Judge(chat, rounds, concurrency).assess_run(run, against)

    try:
        assessment = asyncio.run(assess_run())
    except CommandError as error:
        message = str(error)
        if judge_url:
            for setting, option in JUDGE_OPTION_BY_SETTING.items():
                message = message.replace(setting, option)
        raise CommandError(message) from None
    write_json(run / "judged.json", assessment)
    print_assessment(assessment)


def _parse_request_option(text: str) -> dict[str, Any]:
    try:
        return {**json.loads(text)}
    except ValueError, TypeError, RecursionError:
        raise CommandError('--request must be a JSON object, such as {"samples": 5}') from None
