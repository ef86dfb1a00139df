"""`toolsolve ask`: ask the running service a question."""

import gc
from typing import Annotated, Any, Literal

import typer

from app.core.solvers import SolverName
from toolsolve.options import omit_none

app = typer.Typer()


def _limit_option(description: str) -> Any:
    return typer.Option(help=description, rich_help_panel="Limits")


@app.command()
def ask(
    query: Annotated[str, typer.Argument(help="The question.")],
    solver: Annotated[SolverName | None, typer.Option(help="Default: auto.")] = None,
    tool: Annotated[
        list[str] | None, typer.Option("--tool", "-t", help="A source or tool to use. Repeatable.")
    ] = None,
    context: Annotated[str | None, typer.Option(help="Background for the question.")] = None,
    writes: Annotated[
        Literal["deny", "ask", "allow"] | None, typer.Option(help="Default: deny.")
    ] = None,
    memory: Annotated[bool, typer.Option(help="Use failure memory and cached results.")] = True,
    samples: Annotated[int | None, typer.Option(help="Programs or chains that vote.")] = None,
    timezone: Annotated[
        str | None, typer.Option(help="An IANA name, such as Europe/Oslo. Default: the service's.")
    ] = None,
    expand: Annotated[
        Literal["lazy", "parallel"] | None, typer.Option(help="How a search node is expanded.")
    ] = None,
    max_depth: Annotated[int | None, _limit_option("Turns on one branch.")] = None,
    max_children: Annotated[int | None, _limit_option("Children of one node.")] = None,
    max_model_calls: Annotated[int | None, _limit_option("Calls to the model.")] = None,
    max_tool_calls: Annotated[int | None, _limit_option("Calls sent to tools.")] = None,
    max_tokens: Annotated[int | None, _limit_option("Prompt and completion tokens.")] = None,
    timeout_s: Annotated[float | None, _limit_option("Seconds of running time.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print only the task, as JSON.")] = False,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Print only the answer.")] = False,
) -> None:
    """Solve a question on the running service, showing the steps live."""
    from toolsolve.ask.session import run_task

    limits = omit_none(
        max_depth=max_depth,
        max_children=max_children,
        max_model_calls=max_model_calls,
        max_tool_calls=max_tool_calls,
        max_tokens=max_tokens,
        timeout_s=timeout_s,
    )
    request = omit_none(
        query=query,
        context=context,
        solver=solver,
        tools=tool or None,
        writes=writes,
        memory=memory,
        samples=samples,
        timezone=timezone,
        expand=expand,
        limits=limits,
    )
    # Exclude the imported modules from garbage collection, which otherwise delays the exit.
    gc.freeze()
    raise typer.Exit(run_task(request, as_json=as_json, quiet=quiet))
