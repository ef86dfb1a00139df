"""BM25 over several sources at once.

Search libraries compute the inverse document frequency (IDF) per index, which would make scores
incomparable across sources. Here each source has its own index and IDF is computed at query time.
"""

import math
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

type Scores = NDArray[np.float32]

K1 = 0.9
B = 0.6


class InvertedIndex:
    """Maps each term to the rows of the texts that contain it, and to its weight in each."""

    def __init__(self, texts: Iterable[list[str]], average_length: int) -> None:
        self._term_ids: dict[str, int] = {}
        term_ids, rows, weights = array("i"), array("i"), array("f")
        self.size = 0
        for text in texts:
            length_norm = K1 * (1 - B + B * len(text) / average_length)
            for term, count in Counter(text).items():
                term_ids.append(self._term_ids.setdefault(term, len(self._term_ids)))
                rows.append(self.size)
                weights.append(count / (count + length_norm))
            self.size += 1
        term_order = np.argsort(term_ids, kind="stable")
        self._rows, self._weights = np.array(rows)[term_order], np.array(weights)[term_order]
        self._starts = np.searchsorted(
            np.array(term_ids)[term_order], np.arange(len(self._term_ids) + 1)
        )
        document_frequencies = np.diff(self._starts).tolist()
        idfs = np.repeat(
            [_compute_idf(count, self.size) for count in document_frequencies], document_frequencies
        )
        self._total_idf = np.bincount(self._rows, idfs, self.size).astype(np.float32)

    def sum_unmatched_idf(self, query: Iterable[str]) -> Scores:
        """Return, for each text, the total IDF of its terms that are not in `query`."""
        unmatched_idf = self._total_idf.copy()
        for term in filter(self.__contains__, dict.fromkeys(query)):
            rows, _ = self[term]
            unmatched_idf[rows] -= _compute_idf(len(rows), self.size)
        return unmatched_idf

    def __contains__(self, term: str) -> bool:
        return term in self._term_ids

    def __getitem__(self, term: str) -> tuple[NDArray[np.int32], Scores]:
        term_id = self._term_ids[term]
        span = slice(self._starts[term_id], self._starts[term_id + 1])
        return self._rows[span], self._weights[span]


def score_bm25(query: Iterable[str], indexes: Sequence[InvertedIndex]) -> Scores:
    """Return the BM25 score of every text in `indexes`, in order."""
    *starts, text_count = accumulate((index.size for index in indexes), initial=0)
    scores = np.zeros(text_count, np.float32)
    for term in dict.fromkeys(query):
        hits = [
            (start, *index[term])
            for start, index in zip(starts, indexes, strict=True)
            if term in index
        ]
        document_frequency = sum(len(rows) for _, rows, _ in hits)
        for start, rows, weights in hits:
            scores[start + rows] += _compute_idf(document_frequency, text_count) * weights
    return scores


def _compute_idf(document_frequency: int, text_count: int) -> float:
    """Return the IDF, normalized to 1 for a term that occurs in exactly one text."""
    return math.log1p(text_count / document_frequency) / math.log1p(text_count)
