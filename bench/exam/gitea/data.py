"""Seed data of the Gitea organization."""

from itertools import product
from random import Random

from bench.exam.question import Row

random = Random(5)
ORGANIZATION = "acme"
USERS: list[Row] = [
    {"login": name.split()[0].lower(), "full_name": name, "location": location}
    for name, location in {
        "Ingrid Solberg": "Oslo",
        "Mateo Vargas": "Lima",
        "Priya Nair": "Pune",
        "Kwame Mensah": "Accra",
        "Yuki Tanaka": "Osaka",
        "Claire Fontaine": "Lyon",
    }.items()
]
LOGINS = [user["login"] for user in USERS]
LABELS = ["bug", "enhancement", "security", "performance", "question"]
MILESTONES = ["Aurora", "Borealis", "Cascade"]
COMPONENTS = "login billing search export cache upload session webhook audit email queue avatar"
TASKS = "Fix Refactor Test Profile Document Simplify Monitor Migrate Review Harden Redesign"
COMMENTS = ["I can reproduce this.", "Looking into it.", "Any update?", "This needs more logs."]


def generate_issues(count: int) -> list[Row]:
    titles = [
        f"{task} the {name} module" for task, name in product(TASKS.split(), COMPONENTS.split())
    ]
    return [
        {
            "number": number,
            "title": title,
            "author": random.choices(LOGINS, [2, 5, 3, 2, 1, 3])[0],
            "assignee": random.choices([*LOGINS, None], [4, 1, 2, 5, 3, 2, 4])[0],
            "state": random.choices(["open", "closed"], [6, 4])[0],
            "labels": sorted(set(random.choices(LABELS, [6, 4, 1, 2, 1], k=random.randint(1, 2)))),
            "milestone": random.choice([*MILESTONES, None]),
            "commenters": random.choices(LOGINS, k=random.choices(range(5), [20, 5, 2, 1, 1])[0]),
        }
        for number, title in enumerate(random.sample(titles, count), start=1)
    ]


def generate_branches(count: int) -> list[str]:
    prefixes = ["feature", "fix", "chore", "hotfix", "spike", "test"]
    names = ["/".join(pair) for pair in product(prefixes, COMPONENTS.split())]
    return ["main", *random.sample(names, count - 1)]


ISSUES = {"api": generate_issues(118), "web": generate_issues(42), "docs": generate_issues(7)}
BRANCHES = {"api": generate_branches(62), "web": generate_branches(9), "docs": ["main"]}
DESCRIPTIONS = {"api": "Backend service", "web": "Customer portal", "docs": "Product manuals"}
