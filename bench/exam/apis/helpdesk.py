"""A help desk: camelCase, cursors and last ids."""

from typing import Annotated, Literal

from fastapi import HTTPException, Query
from pydantic import BaseModel, Field

from bench.exam.apis.common import create_app, get_cursor_page, get_row_or_404, search_rows
from bench.exam.apis.helpdesk_data import AGENTS, ORGANIZATIONS, TICKETS, TIME_ENTRIES
from bench.exam.question import Row, filter_rows

Status = Literal["open", "pending", "solved"]
Priority = Literal["low", "normal", "high", "urgent"]
Limit = Annotated[int, Query(ge=1, le=40, description="Number of objects to return.")]
StartingAfter = Annotated[
    str | None, Query(description="ID of the last object of the previous page.")
]

app = create_app("Deskline Support API", "Read tickets, agents, organizations and logged time.")


class Ticket(BaseModel):
    id: int
    subject: str
    status: Status
    priority: Priority
    assigneeId: str = Field(description="The assigned agent.")
    organizationId: str


class TicketPage(BaseModel):
    results: list[Ticket]
    nextCursor: str | None


class Agent(BaseModel):
    id: str
    name: str
    email: str
    team: Literal["Billing", "Technical", "Onboarding"]


class AgentStats(BaseModel):
    solvedTickets: int
    minutesLogged: int
    satisfactionScore: float
    averageFirstReplyMinutes: float


class Organization(BaseModel):
    id: str
    name: str
    plan: Literal["starter", "business", "enterprise"]
    country: str
    seats: int


class OrganizationPage(BaseModel):
    data: list[Organization]
    hasMore: bool


class TimeEntry(BaseModel):
    id: str
    ticketId: int
    agentId: str
    minutes: int
    billable: bool


class TimeEntryPage(BaseModel):
    data: list[TimeEntry]
    hasMore: bool


def get_page_after(rows: list[Row], last_id: str | None, limit: int) -> Row:
    start = rows.index(get_row_or_404(rows, id=last_id)) + 1 if last_id else 0
    return {"data": rows[start : start + limit], "hasMore": start + limit < len(rows)}


@app.get("/v2/tickets", summary="Returns the tickets that match the filters")
def listTickets(
    status: Status | None = None,
    priority: Priority | None = None,
    assigneeId: str | None = None,
    organizationId: str | None = None,
    cursor: Annotated[str | None, Query(description="nextCursor of the previous page.")] = None,
    pageSize: Limit = 20,
) -> TicketPage:
    rows = filter_rows(
        TICKETS,
        status=status,
        priority=priority,
        assigneeId=assigneeId,
        organizationId=organizationId,
    )
    results, next_cursor = get_cursor_page(rows, cursor, pageSize)
    return TicketPage(results=results, nextCursor=next_cursor)


@app.get("/v2/tickets/{ticketId}", summary="Returns a single ticket")
def getTicket(ticketId: int) -> Ticket:
    return get_row_or_404(TICKETS, id=ticketId)


@app.get("/v2/agents", summary="Returns all support agents")
def listAgents() -> list[Agent]:
    return AGENTS


@app.get("/v2/agents/{agentId}", summary="Returns a single agent")
def getAgent(agentId: str) -> Agent:
    return get_row_or_404(AGENTS, id=agentId)


@app.get("/v2/agents/{agentId}/stats", summary="Returns an agent's all-time performance figures")
def getAgentStats(agentId: str) -> AgentStats:
    raise HTTPException(500, "Internal server error")


@app.get("/v2/organizations", summary="Returns customer organizations")
def listOrganizations(
    name: Annotated[str | None, Query(description="Filter by name (partial match).")] = None,
    startingAfter: StartingAfter = None,
    limit: Limit = 10,
) -> OrganizationPage:
    return get_page_after(search_rows(ORGANIZATIONS, "name", name), startingAfter, limit)


@app.get("/v2/organizations/{organizationId}", summary="Returns a single organization")
def getOrganization(organizationId: str) -> Organization:
    return get_row_or_404(ORGANIZATIONS, id=organizationId)


@app.get("/v2/timeEntries", summary="Returns the time that agents logged on tickets")
def listTimeEntries(
    ticketId: int | None = None,
    agentId: str | None = None,
    startingAfter: StartingAfter = None,
    limit: Limit = 10,
) -> TimeEntryPage:
    rows = filter_rows(TIME_ENTRIES, ticketId=ticketId, agentId=agentId)
    return get_page_after(rows, startingAfter, limit)
