"""The questions that a solver may be tuned on. They are model-written."""

from functools import partial

from bench.exam.apis.helpdesk_data import AGENTS, ORGANIZATIONS, TICKETS, TIME_ENTRIES
from bench.exam.apis.store_data import CUSTOMERS, ORDERS, PRODUCTS, SHIPMENTS
from bench.exam.gitea.data import BRANCHES, ISSUES, LOGINS, USERS
from bench.exam.question import (
    Question,
    expect_field,
    expect_name,
    filter_rows,
    get_max_row,
    get_mode,
    get_row,
    sum_field,
)


def build_store_questions() -> list[Question]:
    ask = partial(Question, "store")
    customer = get_row(CUSTOMERS, id=ORDERS[30]["customer_id"])
    denver_ids = {row["id"] for row in filter_rows(CUSTOMERS, city="Denver")}
    shipment = SHIPMENTS[95]
    shipped_order = filter_rows(ORDERS, status="shipped")[4]
    return [
        ask(
            "look-up",
            "How much is the Copper Teapot?",
            get_row(PRODUCTS, name="Copper Teapot")["price"],
        ),
        ask(
            "look-up",
            "What's the status of order 5077?",
            expect_field(get_row(ORDERS, id=5077), ORDERS, "status"),
        ),
        ask(
            "hop",
            "What's the email of the person who placed order 5120?",
            expect_field(
                get_row(CUSTOMERS, id=get_row(ORDERS, id=5120)["customer_id"]), CUSTOMERS, "email"
            ),
        ),
        ask(
            "hop",
            "What's the name of the product in order 5033?",
            expect_field(get_row(PRODUCTS, sku=get_row(ORDERS, id=5033)["sku"]), PRODUCTS, "name"),
        ),
        ask(
            "total",
            f"What do all of {customer['name']}'s orders add up to in dollars, "
            "whatever their status?",
            sum_field(filter_rows(ORDERS, customer_id=customer["id"]), "total"),
        ),
        ask(
            "total",
            "What's the total value of our refunded orders?",
            sum_field(filter_rows(ORDERS, status="refunded"), "total"),
        ),
        ask("paged-list", "How many customers do we have?", len(CUSTOMERS)),
        ask(
            "paged-list",
            "Which products are out of stock? Give me their names.",
            expect_field(filter_rows(PRODUCTS, stock=0), PRODUCTS, "name"),
        ),
        ask(
            "join",
            "How many orders have come from customers in Denver?",
            sum(row["customer_id"] in denver_ids for row in ORDERS),
        ),
        ask(
            "join",
            "What's the name of the customer who has had the most orders delivered?",
            expect_field(
                get_row(
                    CUSTOMERS, id=get_mode(filter_rows(ORDERS, status="delivered"), "customer_id")
                ),
                CUSTOMERS,
                "name",
            ),
        ),
        ask(
            "failing-tool",
            f"What's the tracking number for order {shipment['order_id']}?",
            expect_field(shipment, SHIPMENTS, "tracking_number"),
        ),
        ask(
            "failing-tool",
            f"Where is the package for order {shipped_order['id']} right now?",
            None,
        ),
        ask("no-answer", "Which city does our customer Bartholomew Quill live in?", None),
        ask("no-answer", f"What's {customer['name']}'s phone number?", None),
    ]


def build_helpdesk_questions() -> list[Question]:
    ask = partial(Question, "helpdesk")
    enterprise_ids = {row["id"] for row in filter_rows(ORGANIZATIONS, plan="enterprise")}
    billing_ids = {row["id"] for row in filter_rows(AGENTS, team="Billing")}
    return [
        ask(
            "look-up",
            "What priority is ticket 1042?",
            expect_field(get_row(TICKETS, id=1042), TICKETS, "priority"),
        ),
        ask(
            "look-up",
            "How many seats does Granite Media have?",
            get_row(ORGANIZATIONS, name="Granite Media")["seats"],
        ),
        ask(
            "hop",
            "What's the name of the agent handling ticket 1107?",
            expect_field(
                get_row(AGENTS, id=get_row(TICKETS, id=1107)["assigneeId"]), AGENTS, "name"
            ),
        ),
        ask(
            "hop",
            "Which country is the company behind ticket 1015 in?",
            expect_field(
                get_row(ORGANIZATIONS, id=get_row(TICKETS, id=1015)["organizationId"]),
                ORGANIZATIONS,
                "country",
            ),
        ),
        ask(
            "total",
            "How many billable minutes have we logged altogether?",
            sum_field(filter_rows(TIME_ENTRIES, billable=True), "minutes"),
        ),
        ask(
            "total",
            "How many seats do our enterprise customers have between them?",
            sum_field(filter_rows(ORGANIZATIONS, plan="enterprise"), "seats"),
        ),
        ask(
            "paged-list",
            "How many tickets have been solved?",
            len(filter_rows(TICKETS, status="solved")),
        ),
        ask(
            "paged-list",
            "What's the name of the organization with the most seats?",
            expect_field(get_max_row(ORGANIZATIONS, "seats"), ORGANIZATIONS, "name"),
        ),
        ask(
            "join",
            "How many pending tickets are from companies on the enterprise plan?",
            sum(
                row["organizationId"] in enterprise_ids
                for row in filter_rows(TICKETS, status="pending")
            ),
        ),
        ask(
            "join",
            "How many minutes has the Billing team logged in total?",
            sum(row["minutes"] for row in TIME_ENTRIES if row["agentId"] in billing_ids),
        ),
        ask(
            "failing-tool",
            f"How many solved tickets does {AGENTS[4]['name']} have?",
            len(filter_rows(TICKETS, assigneeId=AGENTS[4]["id"], status="solved")),
        ),
        ask("failing-tool", f"What's {AGENTS[7]['name']}'s satisfaction score?", None),
        ask("no-answer", "Who is assigned to ticket 4999?", None),
        ask("no-answer", "When does Cobalt Foods' contract come up for renewal?", None),
    ]


def build_gitea_questions() -> list[Question]:
    ask = partial(Question, "gitea")
    issues = ISSUES["api"]
    author = get_row(USERS, login=get_row(issues, number=23)["author"])
    return [
        ask(
            "look-up",
            "What's the title of issue 57 in acme/api?",
            expect_field(get_row(issues, number=57), issues, "title"),
        ),
        ask(
            "hop",
            "Where is the person who opened issue 23 in acme/api based?",
            expect_field(author, USERS, "location"),
        ),
        ask(
            "total",
            "How many comments are there in total on the open issues in acme/api?",
            sum(len(row["commenters"]) for row in filter_rows(issues, state="open")),
        ),
        ask("paged-list", "How many branches does acme/api have?", len(BRANCHES["api"])),
        ask(
            "paged-list",
            "Who is the assignee on the most closed issues in acme/api?",
            expect_name(get_mode(filter_rows(issues, state="closed"), "assignee"), LOGINS),
        ),
        ask(
            "join",
            "How many branch names exist in both acme/api and acme/web, counting main?",
            len(set(BRANCHES["api"]) & set(BRANCHES["web"])),
        ),
        ask("no-answer", "How many open issues does acme/mobile have?", None),
    ]


QUESTIONS = [*build_store_questions(), *build_helpdesk_questions(), *build_gitea_questions()]
