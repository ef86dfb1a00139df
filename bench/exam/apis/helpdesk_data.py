"""Seed data of the help desk."""

from itertools import product
from random import Random

from bench.exam.apis.common import generate_names
from bench.exam.question import Row

random = Random(23)
PREFIXES = "Alder Birch Cobalt Delta Ember Fjord Granite Helix Indigo"
SUFFIXES = "Labs Foods Freight Media Health"
FEATURES = "Login Export Invoice Search Dashboard Upload Webhook Calendar Report Import"
SYMPTOMS = ["is slow", "fails", "times out", "shows old data", "returns an error", "is missing"]
AGENTS: list[Row] = [
    {
        "id": f"agt_{random.randrange(16**5, 16**6):x}",
        "name": name,
        "email": f"{name[0]}{name.split()[1]}{index}@desk.example".lower(),
        "team": ["Billing", "Technical", "Onboarding"][index % 3],
    }
    for index, name in enumerate(generate_names(random, 12))
]
ORGANIZATIONS: list[Row] = [
    {
        "id": f"org_{100 + index * 3}",
        "name": " ".join(words),
        "plan": random.choices(["starter", "business", "enterprise"], [4, 4, 2])[0],
        "country": random.choice(["Canada", "Germany", "Japan", "Brazil", "France", "Kenya"]),
        "seats": random.randint(5, 480),
    }
    for index, words in enumerate(product(PREFIXES.split(), SUFFIXES.split()))
]
TICKETS: list[Row] = [
    {
        "id": ticket_id,
        "subject": f"{random.choice(FEATURES.split())} {random.choice(SYMPTOMS)}",
        "status": random.choices(["open", "pending", "solved"], [3, 2, 5])[0],
        "priority": random.choices(["low", "normal", "high", "urgent"], [3, 5, 3, 1])[0],
        "assigneeId": random.choice(AGENTS)["id"],
        "organizationId": random.choice(ORGANIZATIONS)["id"],
    }
    for ticket_id in range(1001, 1181)
]
TIME_ENTRIES: list[Row] = [
    {
        "id": f"te_{2000 + index}",
        "ticketId": ticket["id"],
        "agentId": ticket["assigneeId"],
        "minutes": random.randint(5, 120),
        "billable": random.random() < 0.6,
    }
    for index, ticket in enumerate(random.choices(TICKETS, k=280))
]
