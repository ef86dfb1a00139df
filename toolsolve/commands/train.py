"""`toolsolve train`: fine-tune a model on the output of `toolsolve data`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from toolsolve.errors import CommandError

app = typer.Typer()


@app.command()
def train(
    files: Annotated[list[Path], typer.Argument(help="Files that `toolsolve data` wrote.")],
    out: Annotated[Path, typer.Option(help="The output directory. Unfinished training resumes.")],
    base: Annotated[
        str, typer.Option(help="The base model: a Hugging Face name or a directory.")
    ] = "HuggingFaceTB/SmolLM2-360M-Instruct",
    epochs: Annotated[float, typer.Option(min=0.01)] = 1,
    max_steps: Annotated[int | None, typer.Option(min=1, help="Overrides --epochs.")] = None,
    batch_size: Annotated[int, typer.Option(min=1)] = 4,
    learning_rate: Annotated[float, typer.Option(min=0)] = 3e-4,
    rank: Annotated[int, typer.Option(min=1, help="The LoRA rank.")] = 16,
) -> None:
    """Fine-tune a model with LoRA, and write an adapter and a merged model."""
    from toolsolve.lab.training.examples import read_examples

    examples = read_examples(files)
    try:
        from toolsolve.lab.training.lora import TrainingConfig, train_model
    except ModuleNotFoundError as error:
        raise CommandError(
            f"{error.name} is missing; install the `train` extra: pip install '.[train]'"
        ) from None
    config = TrainingConfig(base, epochs, max_steps, batch_size, learning_rate, rank)
    dialect = train_model(examples, config, out)
    merged, templates = (shlex.quote(str(out.resolve() / name)) for name in ("merged", "templates"))
    print(
        f"Serve it with\n  TOOLSOLVE_EMBEDDED_MODEL={merged} TOOLSOLVE_TEMPLATES_DIR={templates} "
        f"TOOLSOLVE_DIALECT={dialect} toolsolve serve\n"
        "and ask with its solver: --solver program for programs, coa for chains,\n"
        "cot for reasoning, dfsdt for searches."
    )
