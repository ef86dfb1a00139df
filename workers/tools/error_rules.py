"""Rules that recognize a permanent failure of an account or endpoint by its error message.

A match blocks every key's calls, so a phrase counts only as a whole statement with a matching
status. "User is not subscribed" and "Invalid API key for user 7" are about one record.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal

from pydantic_core import to_json

from app.core.failure import PermanentFailureKind
from app.core.tool import HttpEndpoint, JsonObject, Tool
from app.credentials.rapidapi import RAPIDAPI_URL

MAX_MESSAGE_CHARS = 1000
MAX_MESSAGE_DEPTH = 4
MAX_MESSAGE_COUNT = 20
KEY = r"(api[ _-]?key|access[ _]token|consumer key)"
PERIOD = r"((current|monthly|daily|hourly|api|request|usage) )*"
STATEMENT_START = (
    r"(^\W*|[.!] +|\bbecause )"
    r"((error|unauthorized|forbidden|authentication failed|\d{3})\W+)*"
    r"((the|this|your|provided|supplied) )*"
)
STATEMENT_END = (
    r"( (provided|supplied|specified|found|was found|in (the )?request))*"
    r"(\s*($|[.,:;!(-])| (for|on|in) (/|your\b|this api\b|requests\b|today\b|quota metric\b))"
)
KEY_ARGUMENT = r"(^|api|_|-)key$|token|secret|password|auth(?!or)|authoriz"
OPERATION_PATTERN_BY_KIND = {
    "credential": r"key(?!word)|token|credential",
    "subscription": "subscri",
    "quota": "quota",
    "gone": "endpoint|webhook",
}
RAPIDAPI_MESSAGE = re.compile(
    r"You are not subscribed to this API\.|Invalid API key\. Go to https://docs\.rapidapi\.com/"
)


@dataclass(frozen=True)
class ErrorRule:
    """A message that matches `pattern`, with one of `statuses`, blocks calls within `scope`."""

    kind: PermanentFailureKind
    scope: Literal["tool", "api"]
    statuses: Collection[int]
    pattern: re.Pattern[str]


def _compile_statements(*phrases: str) -> re.Pattern[str]:
    return re.compile(f"{STATEMENT_START}(?P<phrase>{'|'.join(phrases)}){STATEMENT_END}", re.I)


HOURLY_LIMIT_RULE = ErrorRule(
    "quota",
    "api",
    {429},
    _compile_statements(r"you( have|'ve)? exceeded (the|your) rate limit per (hour|day)"),
)
ERROR_RULES = (
    HOURLY_LIMIT_RULE,
    ErrorRule(
        "subscription",
        "api",
        {401, 402, 403},
        _compile_statements(
            r"(you are |you're )?not subscribed to (this|the) api",
            r"(your|api|account) subscription (has |is )?expired",
        ),
    ),
    ErrorRule(
        "quota",
        "api",
        {402, 403, 429},
        _compile_statements(
            rf"you( have|'ve)? (exceeded|reached|used up) (the|your) {PERIOD}quota",
            rf"(your|api) {PERIOD}quota (has been |is )?(exceeded|exhausted|spent|reached)",
        ),
    ),
    # With another status, these may describe a mailbox's storage or a card's spending.
    ErrorRule(
        "quota",
        "api",
        {429},
        _compile_statements(
            rf"{PERIOD}quota (has been |is )?(exceeded|exhausted|spent|reached)",
            r"(monthly|daily) (usage |request |rate )?limit (has been )?(exceeded|reached)",
        ),
    ),
    ErrorRule(
        "credential",
        "api",
        {400, 401, 403},
        _compile_statements(
            rf"(invalid|incorrect|bad|expired|revoked) (token or )?{KEY}",
            rf"{KEY} (you provided )?(is |has |has been )?(invalid|not valid|expired|revoked)",
        ),
    ),
    ErrorRule("credential", "api", {401}, _compile_statements("bad credentials")),
    ErrorRule(
        "credential", "api", {401, 403}, _compile_statements(r"blocked user\. please [a-z ]+")
    ),
    # The API's other endpoints may need no key.
    ErrorRule(
        "credential",
        "tool",
        {401, 403},
        _compile_statements(rf"(no|missing) {KEY}", rf"{KEY} (is )?(missing|required)"),
    ),
    ErrorRule(
        "gone",
        "tool",
        {401, 402, 403, 404, 410},
        _compile_statements(
            r"endpoint '/[^']*' does not exist|api doesn't exists?",
            r"this endpoint (does not exist|is gone|(has been|was) (removed|retired))",
            r"this endpoint is no longer \w+",
            r"endpoint is (disabled|not available|not included) (in|on|for) your [a-z ]+",
        ),
    ),
)


def find_error_rule(tool: Tool, arguments: JsonObject, status: int, body: Any) -> ErrorRule | None:
    """Return the rule that the failed response `body` matches, unless it may concern one record."""
    for rule, message in _match_rules(body):
        if status < 300:
            # A successful read can return any text. ToolBench servers hide RapidAPI's status.
            is_trusted = is_rapidapi(tool) or (not arguments and RAPIDAPI_MESSAGE.match(message))
        else:
            is_trusted = status in rule.statuses
        if is_trusted and not _may_concern_arguments(rule, message, tool, arguments):
            return rule
    return None


def _match_rules(body: Any) -> Iterator[tuple[ErrorRule, str]]:
    """Yield each rule that matches a message in `body`, with that message."""
    messages = list(islice(_iterate_messages(body, MAX_MESSAGE_DEPTH), MAX_MESSAGE_COUNT))
    for rule in ERROR_RULES:
        yield from ((rule, message) for message in filter(rule.pattern.search, messages))


def is_rapidapi(tool: Tool) -> bool:
    endpoint = tool.endpoint
    return isinstance(endpoint, HttpEndpoint) and bool(
        endpoint.toolbench or RAPIDAPI_URL.match(endpoint.url)
    )


def _iterate_messages(body: Any, depth: int) -> Iterator[str]:
    """Yield the strings in `body`, taking only the first item of each array."""
    if isinstance(body, str):
        yield body[:MAX_MESSAGE_CHARS]
    elif isinstance(body, dict | list) and depth:
        for child in body.values() if isinstance(body, dict) else body[:1]:
            yield from _iterate_messages(child, depth - 1)


def _may_concern_arguments(
    rule: ErrorRule, message: str, tool: Tool, arguments: JsonObject
) -> bool:
    """Return whether the call's arguments, or the record that they name, could cause `message`."""
    if _echoes_argument(rule, message, arguments):
        return True
    names = tool.parameters.get("properties", ())
    if rule.kind == "credential" and any(re.search(KEY_ARGUMENT, name, re.I) for name in names):
        return True
    if rule.kind == "gone" and "does not exist" in message:
        # A gateway returns this for any path that it cannot route, as with an empty segment.
        has_path_parameter = isinstance(tool.endpoint, HttpEndpoint) and "{" in tool.endpoint.url
        if has_path_parameter or any(f"/{value}" in message for value in arguments.values()):
            return True
    # An operation that manages keys or quotas reports on the one that it was given.
    return bool(arguments and re.search(OPERATION_PATTERN_BY_KIND[rule.kind], tool.operation, re.I))


def _echoes_argument(rule: ErrorRule, message: str, arguments: JsonObject) -> bool:
    """Return whether the phrase's words are among the arguments, as a search for them would be."""
    match = rule.pattern.search(message)
    return match is not None and match["phrase"].lower() in to_json(arguments).decode().lower()
