"""Loads the seed data into an empty Gitea through its HTTP interfaces."""

import secrets
import subprocess
import tempfile
from typing import Any

import httpx

from bench.exam.gitea import data


def post_json(client: httpx.Client, path: str, sudo: str | None = None, /, **body: Any) -> Any:
    """Post `body` as the user `sudo`, or as the administrator."""
    response = client.post(path, json=body, headers={"Sudo": sudo} if sudo else {})
    return response.raise_for_status().json()


def seed_gitea(client: httpx.Client) -> None:
    post_json(client, "/orgs", username=data.ORGANIZATION)
    [owners] = client.get(f"/orgs/{data.ORGANIZATION}/teams").json()
    for user in data.USERS:
        login = user["login"]
        account = {"email": f"{login}@acme.example", "must_change_password": False}
        post_json(client, "/admin/users", username=login, password=secrets.token_hex(), **account)
        client.patch(f"/admin/users/{login}", json=user | {"login_name": login}).raise_for_status()
        client.put(f"/teams/{owners['id']}/members/{login}").raise_for_status()
    for name, description in data.DESCRIPTIONS.items():
        options = {"description": description, "auto_init": True, "default_branch": "main"}
        post_json(client, f"/orgs/{data.ORGANIZATION}/repos", name=name, **options)
        seed_repository(client, name)


def seed_repository(client: httpx.Client, name: str) -> None:
    path = f"/repos/{data.ORGANIZATION}/{name}"
    label_ids = {
        label: post_json(client, f"{path}/labels", name=label, color="#3366cc")["id"]
        for label in data.LABELS
    }
    milestone_ids = {
        title: post_json(client, f"{path}/milestones", title=title)["id"]
        for title in data.MILESTONES
    }
    push_branches(client, client.get(path).json()["clone_url"], data.BRANCHES[name])
    for issue in data.ISSUES[name]:
        post_json(
            client,
            f"{path}/issues",
            issue["author"],
            title=issue["title"],
            assignees=[issue["assignee"]] if issue["assignee"] else [],
            labels=[label_ids[label] for label in issue["labels"]],
            milestone=milestone_ids.get(issue["milestone"], 0),
            closed=issue["state"] == "closed",
        )
        for commenter, body in zip(issue["commenters"], data.COMMENTS, strict=False):
            post_json(client, f"{path}/issues/{issue['number']}/comments", commenter, body=body)


def push_branches(client: httpx.Client, clone_url: str, branches: list[str]) -> None:
    """Use one push, because the REST API runs Git's slow hooks for each new branch."""
    git = ["git", "-c", f"http.extraHeader=Authorization: {client.headers['Authorization']}"]
    refspecs = [f"HEAD:refs/heads/{branch}" for branch in branches]
    with tempfile.TemporaryDirectory() as directory:
        for arguments in (["clone", clone_url, "."], ["push", "origin", *refspecs]):
            subprocess.run([*git, *arguments], cwd=directory, check=True, capture_output=True)
