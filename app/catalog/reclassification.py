"""Applies the current side effect rule to tools that the first release stored as reads.

That release did not store `reads` patterns. If its own rule, which is frozen here, flags a tool
that it stored as a read, the operator overrode it, so the tool stays a read.
"""

import re
from urllib.parse import urlsplit

from app.catalog.readers.effects import has_side_effects, split_words
from app.core.tool import HttpEndpoint, McpEndpoint, Tool

LEADING_WRITE = re.compile(
    r"(activate|approve|cancel|create|deactivate|delete|destroy|disable|edit|enable|insert|invite"
    r"|logout|modify|purge|reboot|register|remove|resend|reset|restart|revoke|save|send|shutdown"
    r"|signup|submit|subscribe|terminate|unblock|unfollow|unsubscribe|update|upload|place order)\b"
    r"|(add|set) \w|add(member|user|item)"
    r"|(cancel|create|delete|remove|send)(?!e?[dr]|ing|l?ed|l?at)\w{3}"
)
EMBEDDED_WRITE = re.compile(r"\b(send|delete)\b|\b(create|remove|reset)$")
READ_VERB = re.compile(
    r"\b(calculate|check|count|describe|download|fetch|find|get|is|last|latest|list|lookup|query"
    r"|read|retrieve|search|show|status|validate|view)\b"
)
COMPUTATION = re.compile(
    r"\b(qr|qrcode|barcode|captcha|profanity|sudoku)\b|^add (two|numbers|integers|days)\b"
)
MARK_AS_PHRASE = re.compile(r"Marks? .{1,60} as ")


def reclassify_tool(tool: Tool) -> Tool:
    """Return `tool`, as a write if only the current rule detects its side effects."""
    match tool.endpoint:
        case HttpEndpoint(method=method, url=url):
            name = "" if tool.operation.startswith(f"{method} /") else tool.operation
            inputs = (name, urlsplit(url).path, tool.description)
        case McpEndpoint():
            inputs = (tool.operation, "", "")
        case _:
            return tool
    is_missed_write = not tool.writes and has_side_effects(*inputs) and not _was_flagged(*inputs)
    return tool.model_copy(update={"writes": True}) if is_missed_write else tool


def _was_flagged(name: str, path: str, description: str) -> bool:
    phrase = " ".join(split_words(name))
    if COMPUTATION.search(phrase) and not phrase.startswith(("send", "delete")):
        return False
    if LEADING_WRITE.match(phrase) or MARK_AS_PHRASE.match(description):
        return True
    if READ_VERB.search(phrase):
        return False
    segment = re.sub(r"\{[^{}]*\}", "", path).rstrip("/").rpartition("/")[2]
    parts = (" ".join(split_words(part)) for part in (segment, *name.split("/")))
    return bool(EMBEDDED_WRITE.search(phrase)) or any(map(LEADING_WRITE.match, parts))
