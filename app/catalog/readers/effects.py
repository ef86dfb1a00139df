"""Detection of operations that change state. Some APIs send messages and delete records on a GET.

Words match whole and in their base form, so `refunds`, `stopped` and `sender` are not verbs.
"""

import re
from itertools import pairwise

from app.catalog.readers.verbs import (
    ACTION_OBJECTS,
    AMBIGUOUS_VERBS,
    LEADING_VERBS,
    NOUN_LIKE_VERBS,
    READ_VERBS,
    REPORT_NOUNS,
    WRITE_VERBS,
)

ARTICLES = frozenset({"a", "an", "the", "my"})
WRITE_PHRASE = re.compile(
    r"(check (in|out)|(log|sign) (off|out)|sign up|opt (in|out)|roll back|shut down|top up)\b"
    r"|sending\b|mark\b.* (as|read|unread|done|complete|paid)\b"
    # Without a separator, as in `sendsms`.
    r"|add(member|user|item)|(cancel|create|delete|remove|send)(?!e?[dr]|ing|l?ed|l?at)\w{3}"
)
# These resemble writes, but only compute or report something.
READ_PHRASE = re.compile(
    r"\b(qr|qrcode|barcode|captcha|profanity|sudoku)\b"
    r"|^(add|set|put|change( logs?)?)$"
    r"|^add (two|numbers|integers|days)\b"
)
MARK_AS_PHRASE = re.compile(r"Marks? .{1,60} as ")
PREAMBLE = re.compile(r"^This \w+ (will |is (used )?(to|for) |allows you to )?", re.IGNORECASE)
GENERATED_SUFFIX = re.compile(r"(_get|UsingGET(_\d+)?)$")
PATH_PARAMETER = re.compile(r"\{[^{}]*\}")


def split_words(text: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", text)]


def is_write(method: str, name: str, path: str, description: str) -> bool:
    return method not in ("GET", "HEAD", "QUERY") or has_side_effects(name, path, description)


def has_side_effects(name: str, path: str = "", description: str = "") -> bool:
    """Return whether an operation changes state. `description` only decides ambiguous words."""
    name_words, summary = split_words(name), split_words(PREAMBLE.sub("", description[:200]))
    if READ_PHRASE.search(" ".join(name_words)) and name_words[0] not in ("send", "delete"):
        return False
    # Only the last segment of a path names the action. The others name its object.
    parent, _, segment = PATH_PARAMETER.sub("{}", path).rstrip("{}/").rpartition("/")
    segment_words = split_words(segment)
    is_record_action = parent.endswith("{}") and len(segment_words) == 1
    if _is_command(split_words(GENERATED_SUFFIX.sub("", name)), summary) or MARK_AS_PHRASE.match(
        description
    ):
        return True
    if is_record_action and segment_words[0] in WRITE_VERBS and name_words[:1] == ["get"]:
        return True  # A generator derives `getServersIdReboot` from the method and the path.
    if any(
        first in ("and", "or") and second in WRITE_VERBS for first, second in pairwise(name_words)
    ):
        return True
    if READ_VERBS.intersection(name_words):
        return False
    if WRITE_VERBS.intersection(name_words) and not REPORT_NOUNS.intersection(name_words[-1:]):
        return True
    if any(
        _is_command(split_words(part), summary) for part in (segment, *re.split("[/.]", name)[1:])
    ):
        return True
    path_words = split_words(f"{parent} {segment}")
    return _ends_with_verb(name_words, summary, is_record_action=False) or _ends_with_verb(
        path_words, summary, is_record_action=is_record_action
    )


def _is_command(phrase: list[str], summary: list[str]) -> bool:
    """Return whether `phrase` starts with a verb that changes state, as `stop server` does."""
    if not phrase or READ_PHRASE.fullmatch(" ".join(phrase)):
        return False
    verb, *rest = phrase
    if verb in WRITE_VERBS or WRITE_PHRASE.match(" ".join(phrase)):
        return True
    if verb in LEADING_VERBS:
        return not (_describes_read(summary) and REPORT_NOUNS.intersection(rest[-1:]))
    is_ambiguous = verb in AMBIGUOUS_VERBS or verb in NOUN_LIKE_VERBS
    return is_ambiguous and _is_used_as_verb(verb, rest, summary)


def _is_used_as_verb(verb: str, rest: list[str], summary: list[str]) -> bool:
    """Return whether `verb`, which can also be a noun, is a verb before the words in `rest`."""
    if _describes_action(summary, verb):
        return True
    if not rest or READ_VERBS.intersection(rest):
        return False
    if verb in AMBIGUOUS_VERBS and len(rest) == 1 and rest[0] in ACTION_OBJECTS:
        return True  # The description of `refund_order` may well start with "Returns".
    if _describes_read(summary):
        return False
    if rest[0] in ARTICLES:
        return True
    if rest[0] in ("by", "of") or REPORT_NOUNS.intersection(rest[:2]):
        return False
    return verb in AMBIGUOUS_VERBS or rest[0] in ACTION_OBJECTS


def _ends_with_verb(phrase: list[str], summary: list[str], *, is_record_action: bool) -> bool:
    """Return whether `phrase` ends with a verb that changes state, as `server stop` does."""
    if not phrase or _describes_read(summary):
        return False
    *objects, verb = phrase
    if verb in LEADING_VERBS or verb in AMBIGUOUS_VERBS:
        has_object = any({word, word.removesuffix("s")} & ACTION_OBJECTS for word in objects[-1:])
        return is_record_action or has_object or _describes_action(summary, verb)
    return verb in NOUN_LIKE_VERBS and _describes_action(summary, verb)


def _describes_action(summary: list[str], verb: str) -> bool:
    """Return whether `summary` starts as `Books a` or `Stop the` does."""
    if verb in LEADING_VERBS:
        return summary[:1] in ([verb], [f"{verb}s"])
    # `Orders the results` and `Calls the API` describe reads.
    articles = ("a", "an") if verb in NOUN_LIKE_VERBS else ARTICLES
    return len(summary) > 1 and summary[0] in (verb, f"{verb}s") and summary[1] in articles


def _describes_read(summary: list[str]) -> bool:
    return any({word, word.removesuffix("s")} & READ_VERBS for word in summary[:1])
