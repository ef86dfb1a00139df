"""Extraction of the searchable text of tools and queries."""

import re
from itertools import islice, pairwise

from app.core.text import extract_terms, split_identifiers, split_sentences
from app.core.tool import HttpEndpoint, Tool

MAX_DESCRIPTION_CHARS = 600
MAX_SUMMARY_CHARS = 200
MAX_QUERY_CHARS = 2_000
MAX_CLAUSES = 8
MIN_CLAUSE_WORDS = 4

_CLAUSE_END = re.compile(r"(?<=,) | (?=and )")
_REQUEST_STOP_TERMS = frozenset(
    extract_terms(
        "I me my we us our you your can could would please also additionally finally lastly "
        "provide want need like help give get fetch retrieve am from have about what which some "
        "any m s d"
    )
)


def get_operation_name(tool: Tool) -> str:
    return tool.operation or tool.name.removesuffix(f"_for_{tool.api}")


def summarize_tool(tool: Tool) -> str:
    """Return the short text that represents `tool` to the embedder and the reranker."""
    text = f"{tool.api}: {get_operation_name(tool)}. {tool.description[:MAX_SUMMARY_CHARS]}"
    arguments = ", ".join(islice(tool.parameters.get("properties", ()), 6))
    return split_identifiers(f"{text} ({arguments})" if arguments else text)


def extract_detail_terms(tool: Tool) -> list[str]:
    """Return the terms in the argument names and the URL path of `tool`."""
    url = tool.endpoint.url if isinstance(tool.endpoint, HttpEndpoint) else ""
    arguments = islice(tool.parameters.get("properties", ()), 20)
    return extract_terms(" ".join([*arguments, *url.split("/")[3:]]))


def list_bigrams(terms: list[str]) -> list[str]:
    return [f"{first} {second}" for first, second in pairwise(terms)]


def extract_key_terms(text: str) -> list[str]:
    """Return the terms of `text` without request stop words, unless it has no others."""
    terms = extract_terms(text)
    return [term for term in terms if term not in _REQUEST_STOP_TERMS] or terms


def split_clauses(query: str) -> list[str]:
    """Split `query` into at most `MAX_CLAUSES` clauses, each of which may need its own tool."""
    clauses: list[str] = []
    for sentence in split_sentences(query):
        first, *rest = _CLAUSE_END.split(sentence)
        clauses.append(first)
        for clause in rest:
            if min(len(clause.split()), len(clauses[-1].split())) < MIN_CLAUSE_WORDS:
                clauses[-1] += f" {clause}"
            else:
                clauses.append(clause)
    step = -(-len(clauses) // MAX_CLAUSES)
    return [" ".join(clauses[start : start + step]) for start in range(0, len(clauses), step)]
