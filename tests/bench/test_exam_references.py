"""Reference solutions, written as plain HTTP calls, against the exam's APIs."""

import shutil
from itertools import count

import httpx
import pytest

from bench.exam.gitea.data import BRANCHES, ISSUES, USERS
from bench.exam.grading import grade_answer
from bench.exam.hosting import host_api
from bench.exam.tuning import QUESTIONS


def assert_graded_right(text, answer):
    [question] = [question for question in QUESTIONS if text in question.text]
    assert grade_answer(question, "answered", str(answer))


def fetch_numbered_pages(client, path, **params):
    rows = []
    for page in count(1):
        if not (batch := client.get(path, params=params | {"page": page}).json()):
            break
        rows += batch
    return rows


def test_store_references_pass():
    with host_api("store") as api, httpx.Client(base_url=api.base_url) as client:
        customers = fetch_numbered_pages(client, "/customers", per_page=100)
        orders = []
        while batch := client.get("/orders", params={"offset": len(orders)}).json()["orders"]:
            orders += batch
        products, url = [], "/products"
        while url:
            response = client.get(url)
            products += response.json()
            url = response.links.get("next", {}).get("url")
        assert len(client.get("/customers", params={"per_page": 100}).json()) == 20
        assert client.get("/orders/5001/tracking").status_code == 503

    cities = {row["id"]: row["city"] for row in customers}
    assert_graded_right("How many customers", len(customers))
    assert_graded_right("in Denver", sum(cities[row["customer_id"]] == "Denver" for row in orders))
    assert_graded_right(
        "refunded", sum(row["total"] for row in orders if row["status"] == "refunded")
    )
    assert_graded_right("out of stock", [row["name"] for row in products if not row["stock"]])


def test_helpdesk_references_pass():
    with host_api("helpdesk") as api, httpx.Client(base_url=f"{api.base_url}/v2") as client:
        page = client.get("/tickets").json()
        tickets = page["results"]
        while page["nextCursor"]:
            page = client.get("/tickets", params={"cursor": page["nextCursor"]}).json()
            tickets += page["results"]
        page = client.get("/timeEntries").json()
        entries = page["data"]
        while page["hasMore"]:
            page = client.get("/timeEntries", params={"startingAfter": entries[-1]["id"]}).json()
            entries += page["data"]
        agent = client.get(f"/agents/{client.get('/tickets/1107').json()['assigneeId']}").json()

    assert_graded_right("been solved", sum(row["status"] == "solved" for row in tickets))
    assert_graded_right("billable", sum(row["minutes"] for row in entries if row["billable"]))
    assert_graded_right("ticket 1107", agent["name"])


def convert_issue(issue, comments):
    return {
        "number": issue["number"],
        "title": issue["title"],
        "author": issue["user"]["login"],
        "assignee": (issue["assignee"] or {}).get("login"),
        "state": issue["state"],
        "labels": sorted(label["name"] for label in issue["labels"]),
        "milestone": (issue["milestone"] or {}).get("title"),
        "commenters": [
            row["user"]["login"] for row in comments if row["issue_url"] == issue["html_url"]
        ],
    }


@pytest.mark.skipif(not shutil.which("gitea"), reason="gitea is not on PATH")
def test_gitea_serves_the_seed_data():
    with (
        host_api("gitea") as api,
        httpx.Client(base_url=api.base_url, headers=api.headers) as client,
    ):
        for name, expected in ISSUES.items():
            path = f"/repos/acme/{name}"
            issues = fetch_numbered_pages(client, f"{path}/issues", state="all")
            issues.sort(key=lambda issue: issue["number"])
            comments = fetch_numbered_pages(client, f"{path}/issues/comments")
            branches = fetch_numbered_pages(client, f"{path}/branches")
            assert [convert_issue(issue, comments) for issue in issues] == expected
            assert sorted(branch["name"] for branch in branches) == sorted(BRANCHES[name])
            assert [row["comments"] for row in issues] == [
                len(row["commenters"]) for row in expected
            ]
            open_rows = [row for row in expected if row["state"] == "open"]
            assert client.get(path).json()["open_issues_count"] == len(open_rows)
            for milestone in client.get(f"{path}/milestones").json():
                states = [
                    row["state"] for row in expected if row["milestone"] == milestone["title"]
                ]
                assert milestone["open_issues"] == states.count("open")
                assert milestone["closed_issues"] == states.count("closed")
        for user in USERS:
            assert user.items() <= client.get(f"/users/{user['login']}").json().items()
