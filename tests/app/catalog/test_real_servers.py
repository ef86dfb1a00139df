"""End-to-end tasks against third-party servers, using their own OpenAPI documents."""

import subprocess
from contextlib import contextmanager, suppress

import httpx
import pytest

from app.catalog.readers.local import read_local_content
from tests.support.commands import find_program
from tests.support.data import get_public_data
from tests.support.model import make_call_response
from tests.support.servers import find_free_port, wait_until
from tests.support.service import filter_steps

GITEA_SETTINGS = """
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[oauth2]
ENABLED = false
[cron.update_checker]
ENABLED = false
"""


@contextmanager
def run_process(*command):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


async def wait_until_ready(client, path):
    async def is_ready():
        with suppress(httpx.TransportError):
            return (await client.get(path)).is_success

    await wait_until(is_ready, timeout_s=60)


@pytest.fixture
async def alertmanager(tmp_path):
    (tmp_path / "am.yml").write_text("route: {receiver: nobody}\nreceivers: [{name: nobody}]")
    address = f"127.0.0.1:{find_free_port()}"
    with run_process(
        find_program("prometheus-alertmanager"),
        f"--config.file={tmp_path}/am.yml",
        f"--storage.path={tmp_path}",
        f"--web.listen-address={address}",
        "--cluster.listen-address=",
    ):
        async with httpx.AsyncClient(base_url=f"http://{address}") as client:
            await wait_until_ready(client, "/-/ready")
            yield client


@pytest.fixture
def gitea_server(tmp_path):
    port = find_free_port()
    (tmp_path / "app.ini").write_text(GITEA_SETTINGS.format(port=port))
    command = [find_program("gitea"), "--work-path", tmp_path, "--config", tmp_path / "app.ini"]
    user = "admin user create --username ada --email ada@example.org --random-password"
    subprocess.run([*command, "migrate"], check=True, capture_output=True)
    created = subprocess.check_output(
        [*command, *user.split(), "--must-change-password=false", "--access-token"], text=True
    )
    token = created.split("Access token was successfully created...")[1].split()[0]
    with run_process(*command, "web"):
        yield f"http://127.0.0.1:{port}", token


async def test_alerts_are_read_from_alertmanager(alertmanager, service, model):
    alerts = [{"labels": {"alertname": name, "zone": "eu"}} for name in ("DiskFull", "Hot")]
    await alertmanager.post("/api/v2/alerts", json=alerts)
    spec = read_local_content(get_public_data("openapi/alertmanager.yaml"))
    await service.put("/sources/am", json=spec | {"base_url": str(alertmanager.base_url)})
    model.script = [
        make_call_response("getalerts_for_am", filter=['alertname="Hot"', "zone=eu"]),
        "It is hot.",
    ]

    task = await service.solve(solver="dfsdt", tools=["getalerts_for_am"])

    [result] = filter_steps(task, "result")
    assert [alert["labels"]["alertname"] for alert in result["value"]] == ["Hot"]


async def test_gitea_issues_are_read_with_a_token_and_created_only_if_allowed(
    gitea_server, service, model
):
    url, token = gitea_server
    headers = {"Authorization": f"token {token}"}
    async with httpx.AsyncClient(base_url=f"{url}/api/v1", headers=headers, timeout=60) as gitea:
        await wait_until_ready(gitea, "/version")
        await gitea.post("/user/repos", json={"name": "plans", "private": True})
        await gitea.post("/repos/ada/plans/issues", json={"title": "First"})
    include = ["issueListIssues", "issueCreateIssue"]
    spec = {"url": f"{url}/swagger.v1.json", "auth": {"headers": headers}, "include": include}
    await service.put("/sources/git", json=spec)

    async def create_and_list_issues(writes):
        model.script = [
            make_call_response(
                "issuecreateissue_for_git", owner="ada", repo="plans", title="Second"
            ),
            make_call_response("issuelistissues_for_git", owner="ada", repo="plans"),
            "Done.",
        ]
        task = await service.solve(solver="react", tools=["git"], writes=writes)
        assert token not in str(task) + str(model.requests)
        return sorted(issue["title"] for issue in filter_steps(task, "result")[-1]["value"])

    assert await create_and_list_issues("deny") == ["First"]
    assert await create_and_list_issues("allow") == ["First", "Second"]


async def test_gitea_lists_are_counted_past_its_size_cap(gitea_server, service, model):
    url, token = gitea_server
    headers = {"Authorization": f"token {token}"}
    async with httpx.AsyncClient(base_url=f"{url}/api/v1", headers=headers, timeout=60) as gitea:
        await wait_until_ready(gitea, "/version")
        await gitea.post("/user/repos", json={"name": "plans"})
        await gitea.post("/repos/ada/plans/issues", json={"title": "First"})
        for number in range(62):
            label = {"name": f"label {number}", "color": "#00aabb"}
            await gitea.post("/repos/ada/plans/labels", json=label)
            await gitea.post("/repos/ada/plans/issues/1/comments", json={"body": str(number)})
    spec = {"url": f"{url}/swagger.v1.json", "auth": {"headers": headers}}
    await service.put("/sources/git", json=spec)

    # The timeline reports the row count of each page as its total.
    for operation, arguments, expected in [
        ("issuelistlabels", "", "62"),
        ("issuegetcommentsandtimeline", ", index=1", "62"),
        ("issuelistissues", "", "1"),
    ]:
        tool = f"{operation}_for_git"
        call = f'{tool}(owner="ada", repo="plans"{arguments})'
        model.script = [f"[{call} -> y1] The answer is y1.length."]
        assert (await service.solve(solver="coa", tools=[tool]))["answer"] == expected
