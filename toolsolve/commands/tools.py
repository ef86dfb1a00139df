"""`toolsolve tools`: manage the sources of a running service."""

import re
from typing import Annotated, Any

import typer
from typer import Option

from toolsolve.errors import CommandError
from toolsolve.options import AsJson, omit_none
from toolsolve.terminal import print_result

app = typer.Typer()
tools = typer.Typer(help="Add, list, search, check and remove sources.", no_args_is_help=True)
app.add_typer(tools, name="tools")

MAX_SKIPPED_SHOWN = 10
MAX_DESCRIPTION_CHARS = 100
PAGE_SIZE = 1000

Repeated = list[str] | None


@tools.command()
def add(
    path_or_url: Annotated[
        str,
        typer.Argument(help="An OpenAPI document, a ToolBench file or directory, or documents."),
    ],
    name: Annotated[str, Option(help="The source's name. An existing source is replaced.")],
    base_url: Annotated[str | None, Option(help="Overrides the server URL.")] = None,
    mcp: Annotated[bool, Option("--mcp", help="The URL is an MCP server.")] = False,
    api_key: Annotated[
        str | None, Option(metavar="KEY", help="An API key, sent as the OpenAPI document declares.")
    ] = None,
    bearer: Annotated[str | None, Option(metavar="TOKEN", help="A bearer token.")] = None,
    basic: Annotated[str | None, Option(metavar="USER:PASSWORD", help="Basic auth.")] = None,
    header: Annotated[Repeated, Option(metavar="NAME:VALUE", help="A key in a header.")] = None,
    query: Annotated[Repeated, Option(metavar="NAME=VALUE", help="A key in the query.")] = None,
    include: Annotated[Repeated, Option(metavar="PATTERN", help="Tools to include.")] = None,
    exclude: Annotated[Repeated, Option(metavar="PATTERN", help="Tools to exclude.")] = None,
    reads: Annotated[Repeated, Option(metavar="PATTERN", help="Tools that only read.")] = None,
    writes: Annotated[Repeated, Option(metavar="PATTERN", help="Tools that write.")] = None,
    hide: Annotated[Repeated, Option(metavar="PATTERN", help="Parameters to hide.")] = None,
    timeout: Annotated[float | None, Option(help="The timeout of a call, in seconds.")] = None,
    rate: Annotated[float | None, Option(help="Calls per second, for each API.")] = None,
    share: Annotated[float | None, Option(help="Seconds to cache reads across tasks.")] = None,
    past_quota: Annotated[
        bool, Option("--past-quota", help="Keep calling past a quota, which may be billed.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Add or replace a source, and return once its tools can be used."""
    from toolsolve.upload import upload_source

    auth = omit_none(
        api_key=api_key,
        bearer=bearer,
        basic=basic,
        headers=_parse_pairs(header),
        query=_parse_pairs(query),
    )
    options = omit_none(
        base_url=base_url,
        auth=auth,
        policy=omit_none(timeout_s=timeout, rate_per_s=rate, share_s=share, past_quota=past_quota),
        hide=hide,
        include=include,
        exclude=exclude,
        reads=reads,
        writes=writes,
    )
    source = upload_source(_build_source_route(name), path_or_url, options, mcp=mcp)
    skipped = [f"  skipped {item['operation']}: {item['reason']}" for item in source["skipped"]]
    if len(skipped) > MAX_SKIPPED_SHOWN:
        skipped[MAX_SKIPPED_SHOWN:] = [f"  `toolsolve tools check {name}` lists all {len(skipped)}"]
    missing = [f"  missing credential: {item}" for item in source.get("missing_credentials", [])]
    print_result(source, [f"Added {_format_source(source)}", *missing, *skipped], as_json)


@tools.command("list")
def list_sources(
    source: Annotated[str | None, typer.Argument(help="List this source's tools.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the sources, or the tools of one source."""
    from toolsolve.client import fetch_json

    if source:
        items: list[Any] = []
        query = {"source": source, "limit": PAGE_SIZE}
        while page := fetch_json("/tools", **query, offset=len(items))["items"]:
            items += page
        print_result({"items": items}, map(_format_tool, items), as_json)
    else:
        response = fetch_json("/sources")
        lines = [_format_source(item) for item in response["items"]]
        placeholder = "No sources yet: `toolsolve tools add` adds one."
        print_result(response, lines or [placeholder], as_json)


@tools.command()
def search(
    query: str,
    source: Annotated[str | None, Option(help="Search only this source.")] = None,
    limit: int = 10,
    as_json: AsJson = False,
) -> None:
    """Find the tools that are relevant to a question, best match first."""
    from toolsolve.client import fetch_json

    response = fetch_json("/tools", q=query, source=source, limit=limit)
    lines = [_format_tool(tool) for tool in response["items"]]
    print_result(response, lines or ["No tool matches."], as_json)


@tools.command()
def check(
    source: Annotated[str | None, typer.Argument(help="Default: all.")] = None,
    as_json: AsJson = False,
) -> None:
    """Flag vague descriptions, untyped parameters and broken URLs. Exits 1 if there are any."""
    from toolsolve.client import fetch_json

    names = [source] if source else [item["name"] for item in fetch_json("/sources")["items"]]
    routes = [f"{_build_source_route(name)}/check" for name in names]
    findings = [finding for route in routes for finding in fetch_json(route)["items"]]
    lines = [f"{finding['tool']}: {finding['fault']}" for finding in findings]
    print_result({"items": findings}, lines or ["Nothing to flag."], as_json)
    raise typer.Exit(1 if findings else 0)


@tools.command()
def remove(name: str, as_json: AsJson = False) -> None:
    """Remove a source. Running tasks keep its tools."""
    from toolsolve.client import open_client

    with open_client() as client:
        client.delete(_build_source_route(name))
    print_result({"removed": name}, [f"Removed {name}"], as_json)


def _build_source_route(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*", name, re.ASCII):
        raise CommandError(f"invalid source name {name!r}: use letters, digits, _ . and -")
    return f"/sources/{name}"


def _parse_pairs(arguments: Repeated) -> dict[str, str]:
    """Parse `NAME:VALUE` or `NAME=VALUE` arguments. The error omits them, as they are secrets."""
    pairs = [re.split("[:=]", argument, maxsplit=1) for argument in arguments or []]
    if any(len(pair) < 2 for pair in pairs):
        raise CommandError("--header must be NAME:VALUE, and --query must be NAME=VALUE")
    return {name.strip(): value for name, value in pairs}


def _format_source(source: dict[str, Any]) -> str:
    location = f" at {source['base_url']}" if source["base_url"] else ""
    counts = f"tools: {source['tool_count']:,}, writes among them: {source['write_count']:,}"
    return f"{source['name']} ({source['kind']}{location}), {counts}"


def _format_tool(tool: dict[str, Any]) -> str:
    description = " ".join(tool["description"].split())[:MAX_DESCRIPTION_CHARS]
    return f"{tool['name']}{' (writes)' if tool['writes'] else ''}  {description}"
