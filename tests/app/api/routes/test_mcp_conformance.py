"""Run the official MCP conformance suite against /mcp, for the features that it offers.

Install it with `npm install --global @modelcontextprotocol/conformance@0.2.0-alpha.12`. Its other
scenarios need prompts, resources, logging, completion or the fixture tools of its reference server.
"""

import json

import pytest

from tests.support.commands import build_environment, find_program, run_process
from tests.support.service import run_gateway

SCENARIOS = {
    "2025-06-18": ["server-initialize", "ping", "tools-list"],
    "2025-11-25": ["server-initialize", "ping", "tools-list", "dns-rebinding-protection"],
    "2026-07-28": [
        "server-stateless",
        "tools-list",
        "caching",
        "http-header-validation",
        "server-sse-multiple-streams",
        "dns-rebinding-protection",
    ],
}
INAPPLICABLE_CHECKS = {
    # These call a diagnostic tool of the reference server.
    "sep-2575-server-rejects-undeclared-capability",
    "sep-2575-missing-capability-http-400",
    "sep-2575-http-server-no-independent-requests-on-stream",
    "sep-2575-server-no-log-without-loglevel",
    # These list prompts or resources even when the server declares neither.
    "sep-2549-prompts-list-caching-hints",
    "sep-2549-resources-list-caching-hints",
    "sep-2549-resources-templates-list-caching-hints",
}


@pytest.mark.parametrize(
    ("version", "scenario"),
    [(version, scenario) for version, scenarios in SCENARIOS.items() for scenario in scenarios],
)
async def test_a_conformance_scenario_passes(settings, tmp_path, version, scenario):
    command = [
        find_program("conformance"),
        "server",
        "--scenario",
        scenario,
        "--spec-version",
        version,
    ]
    async with run_gateway(settings) as service:
        url = str(service.base_url.join("/mcp"))
        run = await run_process(
            *command, "--url", url, "--output-dir", tmp_path, env=build_environment()
        )

    reports = tmp_path.rglob("checks.json")
    checks = [check for report in reports for check in json.loads(report.read_text())]
    checks = [check for check in checks if check["id"] not in INAPPLICABLE_CHECKS]
    assert [check for check in checks if check["status"] in ("FAILURE", "WARNING")] == []
    assert any(check["status"] == "SUCCESS" for check in checks), run.stdout + run.stderr
