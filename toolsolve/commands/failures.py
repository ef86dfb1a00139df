"""`toolsolve failures`: list and clear the API failures that the service has recorded."""

from typing import Annotated, Any

import typer

from toolsolve.options import AsJson, omit_none
from toolsolve.terminal import print_result

app = typer.Typer()
failures = typer.Typer()
app.add_typer(failures, name="failures")

SourceFilter = Annotated[str | None, typer.Option(help="Only this source.")]


@failures.callback(invoke_without_command=True)
def list_failures(
    context: typer.Context, source: SourceFilter = None, as_json: AsJson = False
) -> None:
    """Show the APIs and tools that are not being called, and why."""
    from toolsolve.client import fetch_json

    if context.invoked_subcommand is None:
        response = fetch_json("/failures", source=source)
        lines = [_format_failure(failure) for failure in response["items"]]
        print_result(response, lines or ["Nothing is failing."], as_json)
    elif source:
        raise typer.BadParameter("it must come after `clear`", param_hint="--source")


@failures.command()
def clear(source: SourceFilter = None, as_json: AsJson = False) -> None:
    """Clear recorded failures, for example after subscribing to an API. Requires an admin key."""
    from toolsolve.client import open_client

    with open_client() as client:
        client.delete("/failures", params=omit_none(source=source))
    print_result({"cleared": source or "*"}, [f"Cleared {source or 'every source'}"], as_json)


def _format_failure(failure: dict[str, Any]) -> str:
    scope = failure["tool"] or f"{failure['api']} (all its tools)"
    expiry = failure["until"][:19].replace("T", " ")
    reason = " ".join(failure["reason"].split())
    return f"{failure['source']}: {scope}\n  {failure['kind']}, until {expiry} UTC: {reason}"
