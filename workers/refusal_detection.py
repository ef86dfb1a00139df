"""English patterns that detect a model which answers "I cannot" instead of giving up.

They are a fallback: the prompts ask for a give-up with an error code, which needs no matching.
"""

import re

from app.core.text import extract_terms, split_sentences

MAX_OPENING_CHARS = 400
OPENING_SENTENCES = 2

_NEGATION = (
    r"\bI(?: ?(?:am|'m|was))?(?: \w+ly)? (?:can ?not|can't|could not|couldn't|unable to"
    r"|(?:not|wasn't|won't be) (?:able|allowed|permitted|authorized) to)"
    r"|^\W*(?:sorry\W+)?unable to"
)
NEGATED_VERB = re.compile(rf"(?:{_NEGATION})(?: \w+ly)? (?P<verb>\w+)", re.IGNORECASE)
_CAPABILITY = r"(?:tools?|functions?|access|way|means|ability|capabilit\w+|permissions?)\b"
LACKS_CAPABILITY = re.compile(
    rf"\bI(?: \w+ly)? (?:have no|lack|(?:do not|don't) (?:\w+ly )?(?:have|see))"
    rf" (?:[\w-]+ ){{0,3}}{_CAPABILITY}"
    r"|\b(?:no|(?:isn't|not) a) (?:\w+ )?tools? (?:is |are )?(?:available|for (?:that|this)|can\b)"
    r"|\bthere(?: is| are|'s) no (?:\w+ )?tools? (?:to|that)\b"
    r"|\bnone of (?:the|my) (?:available|provided|given|offered) tools\b"
    r"|\b(?:my|available|provided) tools (?:can ?not|can't|do not|don't)\b",
    re.IGNORECASE,
)
LACKS_KNOWLEDGE = re.compile(
    r"\bI (?:do not|don't) (?:know\b|have (?:\w+ ){0,2}information)", re.IGNORECASE
)
CONTRAST = re.compile(r"\b(?:but|however|so|though|although)\b", re.IGNORECASE)
WRITE_ACCESS = re.compile(
    r"\b(?:writes?|read-only|withheld|modify|change data|make (?:\w+ )?changes?)\b", re.IGNORECASE
)
QUESTION = re.compile(
    r"\W*(?:what|who|whose|which|when|where|why|how|is|are|does|did"
    r"|(?:list|show|tell|give|get|find|count|summari[sz]e)(?!.*\b(?:and|then)\b))\b",
    re.IGNORECASE | re.DOTALL,
)
READ_VERBS = {
    *("access", "answer", "browse", "check", "confirm", "determine", "fetch", "find", "get"),
    *("give", "list", "locate", "look", "provide", "read", "retrieve", "say", "search", "see"),
    *("show", "tell", "verify"),
}
ACTION_VERBS = {
    *("assist", "carry", "change", "complete", "do", "execute", "fulfill", "help", "make"),
    *("modify", "perform", "place", "proceed", "process", "create", "update", "delete", "send"),
}


def states_inability(text: str, query: str) -> bool:
    """Return whether `text` begins by stating that the model cannot do what `query` asks."""
    opening = _get_opening(text)
    return bool(
        LACKS_CAPABILITY.search(opening)
        or LACKS_KNOWLEDGE.search(opening)
        or _find_negated_verbs(opening, query)
    )


def states_only_missing_tool(text: str) -> bool:
    """Return whether `text` states that a tool is missing and contains no partial answer."""
    is_one_statement = len(split_sentences(text)) == 1 and not CONTRAST.search(text)
    return is_one_statement and LACKS_CAPABILITY.search(_get_opening(text)) is not None


def states_inability_to_write(text: str, query: str) -> bool:
    """Return whether `text` states that the model cannot do a write, as opposed to a read."""
    opening = _get_opening(text)
    lacks_capability = LACKS_CAPABILITY.search(opening)
    verbs = _find_negated_verbs(opening, query)
    if (lacks_capability or verbs) and WRITE_ACCESS.search(opening):
        return True
    actions = verbs - READ_VERBS
    if is_question(query):
        # A command may follow the question: "What does it cost? Order it if it is under 5."
        return any(_is_in_query(verb, query) for verb in actions - {"do"})
    return bool(actions or (lacks_capability and not verbs))


def is_question(query: str) -> bool:
    """Return whether `query` only asks for information, and so needs no write."""
    return QUESTION.match(query) is not None


def _get_opening(text: str) -> str:
    opening = text[:MAX_OPENING_CHARS].replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    unquoted = re.sub(r'["“][^"”]*["”]', "", opening)
    return " ".join(split_sentences(unquoted)[:OPENING_SENTENCES])


def _find_negated_verbs(opening: str, query: str) -> set[str]:
    # "I cannot attend" may be the requested text, so the verb must relate to the task.
    verbs = {match["verb"].lower() for match in NEGATED_VERB.finditer(opening)}
    return {
        verb for verb in verbs if verb in READ_VERBS | ACTION_VERBS or _is_in_query(verb, query)
    }


def _is_in_query(verb: str, query: str) -> bool:
    return not set(extract_terms(verb)).isdisjoint(extract_terms(query))
