"""Ranking of tools by a weighted sum of features, followed by reranking of the top results."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.catalog.retrieval.lexical import Scores, score_bm25
from app.catalog.retrieval.source_index import SourceIndex
from app.catalog.retrieval.texts import (
    MAX_QUERY_CHARS,
    MAX_SUMMARY_CHARS,
    extract_key_terms,
    list_bigrams,
    split_clauses,
    summarize_tool,
)
from app.core.text import extract_terms, normalize_unicode
from app.core.tool import Tool

if TYPE_CHECKING:
    from app.catalog.encoders.models import Embedder, Reranker

type Rows = NDArray[np.intp]

# These convert cosine similarity and BM25 to the log-odds that a tool matches a query clause.
COSINE_WEIGHT = 40
BM25_WEIGHT = 8

# Chosen on the tuning queries of bench/retrieval.py.
FEATURE_WEIGHTS = {
    "clause_match": 0.3,
    "group_clause_match": 0.25,
    "group_term_match": 6.0,
    "group_bigram_match": 1.3,
    "log_group_size": -0.55,
    "unmatched_name_idf": -0.85,
    "log_description_length": -0.25,
}
RERANKER_WEIGHT = 0.07
RERANK_COUNT = 12
GROUP_SCORE_SMOOTHING = 2
"""About the score of a few rare terms. It discounts `group_term_match` if all groups score low."""


class DenseIndex(NamedTuple):
    embedder: Embedder
    vectors: Sequence[Scores]
    """One array for each `SourceIndex`."""


def rank_tools(
    query: str,
    indexes: Sequence[SourceIndex],
    dense: DenseIndex | None,
    reranker: Reranker | None,
    *,
    writes: bool,
    limit: int,
) -> list[Tool]:
    """Return the `limit` best tools for `query`, excluding write tools unless `writes` is set."""
    query = normalize_unicode(query[:MAX_QUERY_CHARS])
    if not any(map(str.isalnum, query)):
        return []
    clauses = split_clauses(query)
    if dense and not dense.embedder.supports_text(query):
        dense = None
    log_odds = _score_clauses(clauses, indexes, dense)
    features = _compute_features(query, log_odds, indexes)
    scores = np.asarray(sum(FEATURE_WEIGHTS[name] * values for name, values in features.items()))
    is_write = np.concatenate([index.writes for index in indexes])
    is_eligible = log_odds.any(axis=0) & (writes | ~is_write)
    rows = _select_top_rows(scores, np.flatnonzero(is_eligible), max(limit, RERANK_COUNT))
    tools = dict(zip(rows, _get_tools(rows, indexes), strict=True))
    if reranker and reranker.supports_text(query):
        top_rows = rows[:RERANK_COUNT]
        pairs = [
            (clauses[log_odds[:, row].argmax()][:MAX_SUMMARY_CHARS], summarize_tool(tools[row]))
            for row in top_rows
        ]
        scores[top_rows] += RERANKER_WEIGHT * reranker.score_relevance(pairs)
        rows[:RERANK_COUNT] = _select_top_rows(scores, top_rows, RERANK_COUNT)
    return [tools[row] for row in rows[:limit]]


def _score_clauses(
    clauses: list[str], indexes: Sequence[SourceIndex], dense: DenseIndex | None
) -> Scores:
    """Return log-odds with a row for each clause and a column for each tool; 0 is no match."""
    term_indexes = [index.term_index for index in indexes]
    log_odds = BM25_WEIGHT * np.stack(
        [score_bm25(extract_key_terms(clause), term_indexes) for clause in clauses]
    )
    if dense:
        clause_vectors = COSINE_WEIGHT * dense.embedder.embed_parts(clauses)
        # Not a matrix product, for which BLAS starts threads that cost more than they save.
        log_odds += np.concatenate(
            [np.vecdot(vectors[:, None], clause_vectors) for vectors in dense.vectors]
        ).T
    return log_odds


def _compute_features(
    query: str, log_odds: Scores, indexes: Sequence[SourceIndex]
) -> dict[str, Scores]:
    group_sizes = np.concatenate([index.group_sizes for index in indexes])

    def get_group_maximum(scores: Scores) -> Scores:
        return np.maximum.reduceat(scores, group_sizes.cumsum() - group_sizes).repeat(group_sizes)

    # With a softmax over the tools for each clause, a specific clause outweighs a vague one.
    likelihoods = np.exp(log_odds - log_odds.max(axis=1, keepdims=True))
    probabilities = likelihoods / likelihoods.sum(axis=1, keepdims=True)
    clause_scores = np.log(probabilities.sum(axis=0) + 1e-30)
    query_terms = extract_terms(query)
    group_scores = score_bm25(extract_key_terms(query), [index.group_index for index in indexes])
    group_scores = group_scores / (group_scores.max() + GROUP_SCORE_SMOOTHING)
    bigram_scores = score_bm25(list_bigrams(query_terms), [index.bigram_index for index in indexes])
    unmatched_idf = np.concatenate(
        [index.name_index.sum_unmatched_idf(query_terms) for index in indexes]
    )
    return {
        "clause_match": clause_scores,
        "group_clause_match": get_group_maximum(clause_scores),
        "group_term_match": group_scores.repeat(group_sizes),
        "group_bigram_match": get_group_maximum(bigram_scores),
        "log_group_size": np.log(group_sizes).repeat(group_sizes),
        "unmatched_name_idf": np.log1p(2.5 * unmatched_idf),
        "log_description_length": np.concatenate(
            [index.log_description_lengths for index in indexes]
        ),
    }


def _select_top_rows(scores: Scores, rows: Rows, count: int) -> Rows:
    if len(rows) > count:
        rows = rows[scores[rows] >= np.partition(scores[rows], -count)[-count]]
    return rows[np.argsort(-scores[rows], kind="stable")[:count]]


def _get_tools(rows: Rows, indexes: Sequence[SourceIndex]) -> list[Tool]:
    starts = np.cumsum([0, *(len(index.tools) for index in indexes)])
    locations = zip(rows, starts.searchsorted(rows, side="right") - 1, strict=True)
    return [indexes[position].tools[row - starts[position]] for row, position in locations]
