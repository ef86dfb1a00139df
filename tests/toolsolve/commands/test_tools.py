import asyncio
import json

import pytest
from typer.testing import CliRunner

from tests.support.service import run_gateway
from tests.support.sources import build_openapi_document
from toolsolve.commands.tools import app
from toolsolve.errors import CommandError


@pytest.fixture
async def run_tools(settings):
    async with run_gateway(settings) as client:

        async def invoke_command(*arguments):
            return await asyncio.to_thread(
                CliRunner().invoke,
                app,
                ["tools", *map(str, arguments)],
                env={"TOOLSOLVE_URL": str(client.base_url)},
                catch_exceptions=False,
            )

        yield invoke_command


async def test_source_is_added_listed_searched_checked_and_removed(run_tools, tmp_path):
    paths = {"/tide": {"post": {"summary": "High water\x1b[2J today"}}, "/x": {"get": {}, "put": 1}}
    file = tmp_path / "sea.json"
    file.write_text(json.dumps(build_openapi_document(paths)))

    added = await run_tools("add", file, "--name", "sea", "--reads", "* /tide", "--header", "K: v")
    assert "tools: 2, writes among them: 0" in added.stdout
    assert "skipped PUT /x" in added.stdout
    assert json.loads((await run_tools("list", "--json")).stdout)["items"][0]["has_credential"]
    matches = await run_tools("search", "water", "--limit", 1)
    assert matches.stdout == "post_tide_for_sea  High water\\x1b[2J today\n"
    checked = await run_tools("check")
    assert checked.exit_code == 1
    assert "get_x_for_sea: no description" in checked.stdout
    await run_tools("remove", "sea")
    assert "No sources" in (await run_tools("list")).stdout


async def test_directory_of_text_files_becomes_a_search_tool(run_tools, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/jaws.txt").write_text("Jaws was directed by Steven Spielberg.")
    await run_tools("add", tmp_path / "notes", "--name", "notes")
    assert "search_for_notes" in (await run_tools("list", "notes")).stdout
    assert (await run_tools("check", "notes")).exit_code == 0


async def test_missing_file_raises_command_error(run_tools, tmp_path):
    with pytest.raises(CommandError, match=r"cannot read .*nope\.yaml"):
        await run_tools("add", tmp_path / "nope.yaml", "--name", "s")


async def test_missing_credential_is_reported_until_an_api_key_is_given(run_tools, tmp_path):
    schemes = {"securitySchemes": {"key": {"type": "apiKey", "in": "query", "name": "appid"}}}
    document = build_openapi_document(
        {"/x": {"get": {}}}, security=[{"key": []}], components=schemes
    )
    (tmp_path / "api.json").write_text(json.dumps(document))
    command = "add", tmp_path / "api.json", "--name", "s"
    without_key, with_key = (
        await run_tools(*command),
        await run_tools(*command, "--api-key", "k3y-12345"),
    )
    assert "missing credential: an API key in the query parameter appid" in without_key.stdout
    assert "missing" not in with_key.stdout


async def test_skipped_files_of_a_directory_are_printed(run_tools, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/new.txt").write_text("Tea")
    (tmp_path / "notes/old.txt").write_text("Café", encoding="latin-1")
    added = await run_tools("add", tmp_path / "notes", "--name", "notes")
    assert "skipped old.txt: the file is not UTF-8" in added.stdout
