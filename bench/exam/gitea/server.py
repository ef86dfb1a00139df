"""Runs a seeded Gitea on loopback."""

import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from bench.exam.gitea.seed import seed_gitea

STARTUP_TIMEOUT_S = 60
SETTINGS = """
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
[oauth2]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[cron.update_checker]
ENABLED = false
"""
CREATE_ADMINISTRATOR = (
    "admin user create --admin --username operator --email operator@acme.example "
    "--random-password --must-change-password=false --access-token"
)
READ_OPERATIONS = (
    *("issueListIssues", "issueGetIssue", "issueSearchIssues", "issueGetComments"),
    *("issueGetRepoComments", "issueGetCommentsAndTimeline", "issueListLabels", "issueGetLabels"),
    *("issueGetMilestonesList", "issueGetMilestone", "repoGet", "repoSearch", "repoListBranches"),
    *("repoGetBranch", "repoGetAllCommits", "repoListTags", "repoListReleases"),
    *("repoListPullRequests", "repoListCollaborators", "orgGet", "orgListRepos"),
    *("orgListMembers", "userGet", "userSearch", "userGetCurrent"),
)


@contextmanager
def run_gitea() -> Iterator[tuple[str, dict[str, str]]]:
    """Yield the server's origin and the headers that authenticate its administrator."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    origin = f"http://127.0.0.1:{port}"
    with tempfile.TemporaryDirectory(prefix="exam-gitea-", ignore_cleanup_errors=True) as directory:
        config_path = Path(directory) / "app.ini"
        config_path.write_text(SETTINGS.format(port=port))
        command = ["gitea", "--work-path", directory, "--config", str(config_path)]
        subprocess.run([*command, "migrate"], check=True, capture_output=True)
        output = subprocess.check_output([*command, *CREATE_ADMINISTRATOR.split()], text=True)
        token = output.split("Access token was successfully created...")[1].split()[0]
        headers = {"Authorization": f"token {token}"}
        with (
            subprocess.Popen(
                [*command, "web"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            ) as process,
            httpx.Client(base_url=f"{origin}/api/v1", headers=headers, timeout=60) as client,
        ):
            try:
                wait_until_ready(client)
                seed_gitea(client)
                yield origin, headers
            finally:
                process.kill()


def wait_until_ready(client: httpx.Client) -> None:
    deadline = time.monotonic() + STARTUP_TIMEOUT_S
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if client.get("/version").is_success:
                return
        time.sleep(0.1)
    raise TimeoutError(f"Gitea did not start within {STARTUP_TIMEOUT_S} seconds")
