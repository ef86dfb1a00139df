"""Held-out, model-written questions on Gitea. Do not read them while tuning a solver."""

from collections import Counter
from functools import partial

from bench.exam.gitea.data import BRANCHES, DESCRIPTIONS, ISSUES, LABELS, LOGINS, MILESTONES, USERS
from bench.exam.question import (
    Names,
    Question,
    expect_field,
    expect_name,
    filter_rows,
    get_max_key,
    get_mode,
    get_row,
)


def build_questions() -> list[Question]:
    ask = partial(Question, "gitea")
    api, web = ISSUES["api"], ISSUES["web"]
    open_api = filter_rows(api, state="open")
    all_open = [row for rows in ISSUES.values() for row in filter_rows(rows, state="open")]
    assigned = next(row for row in web[10:] if row["assignee"] not in (None, row["author"]))
    discussed = next(row for row in api[30:] if len(set(row["commenters"])) > 2)
    planned = next(row for row in api[70:] if row["milestone"])
    comment_counts = Counter(login for row in web for login in row["commenters"])
    hotfixes = frozenset(name for name in BRANCHES["api"] if name.startswith("hotfix/"))
    return [
        ask(
            "look-up",
            "What's the description of the acme/web repo?",
            expect_name(DESCRIPTIONS["web"], DESCRIPTIONS.values()),
        ),
        ask(
            "look-up",
            "Who opened issue 88 in acme/api?",
            expect_name(get_row(api, number=88)["author"], LOGINS),
        ),
        ask(
            "look-up",
            "Which labels are on issue 19 in acme/web?",
            Names(frozenset(get_row(web, number=19)["labels"]), frozenset(LABELS)),
        ),
        ask(
            "hop",
            f"What's the full name of whoever is assigned to issue "
            f"{assigned['number']} in acme/web?",
            expect_field(get_row(USERS, login=assigned["assignee"]), USERS, "full_name"),
        ),
        ask(
            "hop",
            f'Who left the last comment on the acme/api issue called "{discussed["title"]}"?',
            expect_name(discussed["commenters"][-1], LOGINS),
        ),
        ask(
            "hop",
            f"How many issues are still open in the milestone that acme/api "
            f"issue {planned['number']} belongs to?",
            len(filter_rows(open_api, milestone=planned["milestone"])),
        ),
        ask(
            "total",
            "How many open issues are there across all of the acme organization's repos?",
            len(all_open),
        ),
        ask(
            "total",
            "How many branches do the acme organization's repos have altogether?",
            sum(map(len, BRANCHES.values())),
        ),
        ask(
            "total",
            "Adding up all the milestones in acme/web, how many closed issues do they hold?",
            sum(row["milestone"] in MILESTONES for row in filter_rows(web, state="closed")),
        ),
        ask(
            "paged-list",
            "How many open issues in acme/api have nobody assigned?",
            sum(row["assignee"] is None for row in open_api),
        ),
        ask(
            "paged-list",
            "Which branches in acme/api start with hotfix/?",
            Names(hotfixes, frozenset(BRANCHES["api"])),
        ),
        ask(
            "paged-list",
            "Who has opened the most issues in acme/api, counting closed ones too?",
            expect_name(get_mode(api, "author"), LOGINS),
        ),
        ask(
            "paged-list",
            "How many issues in acme/api, open or closed, have no comments at all?",
            sum(not row["commenters"] for row in api),
        ),
        ask(
            "paged-list",
            "Who has written the most issue comments in acme/web?",
            expect_name(get_max_key(comment_counts), LOGINS),
        ),
        ask(
            "join",
            "Across all the acme organization's repos, how many open issues are "
            "assigned to Priya Nair?",
            len(filter_rows(all_open, assignee="priya")),
        ),
        ask(
            "join",
            "How many open issues labeled bug in acme/api has kwame commented on?",
            sum("bug" in row["labels"] and "kwame" in row["commenters"] for row in open_api),
        ),
        ask(
            "join",
            "How many issues in acme/web, open or closed, have exactly the same "
            "title as an open issue in acme/api?",
            len({row["title"] for row in web} & {row["title"] for row in open_api}),
        ),
        ask("no-answer", "Who is assigned to issue 640 in acme/web?", None),
        ask("no-answer", "What percentage of the Everest milestone in acme/api is done?", None),
        ask("no-answer", "What's Yuki Tanaka's phone number?", None),
    ]


QUESTIONS = build_questions()
