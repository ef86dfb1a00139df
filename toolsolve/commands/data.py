"""`toolsolve data`: build training data that is verified by running the tools."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from toolsolve.errors import CommandError
from toolsolve.options import Concurrency, QuestionFiles, QuestionLimit

app = typer.Typer()
data = typer.Typer(help="Build training data that the tools have verified.", no_args_is_help=True)
app.add_typer(data, name="data")

OutputFile = Annotated[Path, typer.Option(help="A .jsonl or .json file. Unfinished work resumes.")]


@data.command()
def coa(
    files: QuestionFiles,
    out: OutputFile,
    plain: Annotated[
        Path | None, typer.Option(help="Also write the math rows here, as chain-of-thought.")
    ] = None,
    balance: Annotated[
        int | None, typer.Option(min=1, help="Write N chains, balanced by step count.")
    ] = None,
    tools: Annotated[
        list[str] | None, typer.Option(help="A documents source, for HotpotQA.")
    ] = None,
    limit: QuestionLimit = None,
    concurrency: Concurrency = 4,
) -> None:
    """Rewrite gold answers as chains, and keep those that the tools verify."""
    import asyncio

    from toolsolve.lab.datasets.chains import balance_by_step_count, build_chain_rows
    from toolsolve.lab.files import write_rows
    from toolsolve.lab.questions import read_questions

    _check_output_paths([out, plain] if plain else [out], files)
    questions = read_questions(files, limit)
    work_directory = _get_work_directory(out)
    rows = asyncio.run(build_chain_rows(questions, tools or [], work_directory, concurrency))
    rows = _filter_dropped_rows(rows)
    if balance:
        rows = balance_by_step_count(rows, balance)
    for path, text_field in ((out, "chain"), (plain, "reasoning")):
        if path:
            fields = ("question", text_field, "answer", "steps", "kind")
            samples = [{name: row[name] for name in fields} for row in rows if text_field in row]
            write_rows(path, samples)
            print(f"Wrote {len(samples)} to {path}")


@data.command()
def programs(
    files: QuestionFiles,
    out: OutputFile,
    tools: Annotated[
        list[str] | None, typer.Option(help="A source or tool to offer. Repeatable.")
    ] = None,
    limit: QuestionLimit = None,
    concurrency: Concurrency = 4,
) -> None:
    """Solve questions with programs, and keep those that give the expected answer."""
    import asyncio

    from toolsolve.lab.datasets.programs import build_program_rows
    from toolsolve.lab.files import write_rows
    from toolsolve.lab.questions import read_questions

    _check_output_paths([out], files)
    questions = read_questions(files, limit)
    work_directory = _get_work_directory(out)
    rows = asyncio.run(build_program_rows(questions, tools or None, work_directory, concurrency))
    fields = ("question", "program", "answer", "request")
    samples = [{name: row[name] for name in fields} for row in _filter_dropped_rows(rows)]
    write_rows(out, samples)
    print(f"Wrote {len(samples)} to {out}")


@data.command()
def toolbench(
    out: OutputFile,
    count: Annotated[int, typer.Option(min=1, help="Instructions of each kind.")] = 100,
    source: Annotated[list[str] | None, typer.Option(help="Sample only these sources.")] = None,
    concurrency: Concurrency = 4,
) -> None:
    """Generate instructions for your tools, solve them, and keep the successful paths."""
    import asyncio

    from toolsolve.lab.datasets.instructions import build_instruction_rows
    from toolsolve.lab.files import write_rows

    _check_output_paths([out], [])
    rows = asyncio.run(build_instruction_rows(source, count, _get_work_directory(out), concurrency))
    rows = _filter_dropped_rows(rows)
    samples = [sample for row in rows for sample in row["samples"]]
    write_rows(out, samples)
    for kind, row_count in Counter(row["key"].partition("/")[0] for row in rows).items():
        print(f"  {row_count} kept: {kind}")
    print(f"Wrote {len(samples)} conversations to {out}")


def _check_output_paths(output_paths: list[Path], input_paths: list[Path]) -> None:
    """Raise `CommandError` for an unsupported suffix, or a collision with another path."""
    used_paths = {path.resolve() for path in input_paths}
    for path in output_paths:
        if path.suffix not in (".jsonl", ".json"):
            raise CommandError(f"{path} must end in .jsonl or .json")
        if path.resolve().parent in used_paths:
            raise CommandError(f"{path} is in an input directory; choose another output path")
        if path.resolve() in used_paths:
            raise CommandError(f"{path} is specified twice, and would be overwritten")
        used_paths.add(path.resolve())


def _get_work_directory(output_path: Path) -> Path:
    return Path(f"{output_path}.work")


def _filter_dropped_rows(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return the rows without a `dropped` reason, and print the count of each reason."""
    kept_rows = [row for row in rows if "dropped" not in row]
    print(f"Kept {len(kept_rows)} of {len(rows)} ({len(kept_rows) / len(rows):.1%})")
    reasons = Counter(row["dropped"] for row in rows if "dropped" in row)
    for reason, row_count in reasons.most_common():
        print(f"  {row_count} dropped: {reason}")
    return kept_rows
