"""Text normalization, tokenization, stemming and English number words.

Document indexes store the output of `extract_terms`, so changing it invalidates existing indexes.
"""

import re
import unicodedata
from functools import lru_cache

from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

# Regular expression alternations, which callers group and combine.
CARDINAL_WORDS = (
    "one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|thirteen|fourteen|fifteen"
    "|sixteen|seventeen|eighteen|nineteen|twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety"
    "|hundred|thousand|million"
)
LARGE_CARDINAL_WORDS = "billion|trillion"
ORDINAL_WORDS = "first|second|third|fourth|fifth|sixth|seventh|eighth|ninth|tenth"
MULTIPLIER_WORDS = "dozen|half|twice|thrice|double|triple|third|quarter"
QUANTITY_WORDS = f"{CARDINAL_WORDS.removeprefix('one|')}|{MULTIPLIER_WORDS}"
"""Excludes "one", which is usually a pronoun."""

_QUANTITY = re.compile(rf"\d|\b(?:{QUANTITY_WORDS})\b", re.IGNORECASE)
# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul, whose words are not delimited by spaces.
_UNSEGMENTED_RUN = re.compile(
    r"([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7af]+)"
)
_HAN_CHARACTER = re.compile(r"[\u3400-\u9fff]")
_WORD_BOUNDARY = re.compile(r"[_\s]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_ASCII_WORD = re.compile(r"[A-Z]?[a-z]{2,}|[A-Z]{3,}(?![a-z])")
_SENTENCE_END = re.compile(r"(?<=[.?!;।؟])\s+|(?<=[。？！；])\s*")
_STEMMER = (
    TextAnalyzerBuilder(Tokenizer.regex(r"[\p{L}\p{M}]+|\p{N}+"))
    .filter(Filter.remove_long(100))
    .filter(Filter.lowercase())
    .filter(Filter.stopword("english"))
    .filter(Filter.ascii_fold())
    .filter(Filter.stemmer("english"))
    .build()
)


def normalize_unicode(text: str) -> str:
    """Apply NFKC normalization to `text` and replace its lone surrogates."""
    return unicodedata.normalize("NFKC", text).encode(errors="replace").decode()


def split_identifiers(text: str) -> str:
    """Return `text` on one line, with camelCase and snake_case identifiers split into words."""
    return _WORD_BOUNDARY.sub(" ", text).strip()


def split_sentences(text: str) -> list[str]:
    return [sentence for sentence in _SENTENCE_END.split(text) if sentence]


def contains_quantity(text: str) -> bool:
    """Return whether `text` contains a digit or one of `QUANTITY_WORDS`."""
    return bool(_QUANTITY.search(text))


def extract_terms(text: str) -> list[str]:
    """Return the stemmed search terms of `text`, which may be in any script."""
    return [term for word in normalize_unicode(text).split() for term in _extract_word_terms(word)]


def extract_stems(
    text: str, stop_words: re.Pattern[str], *, max_length: int | None = None
) -> frozenset[str]:
    """Return the stems of the English keywords in `text`, each truncated to `max_length`.

    A word is skipped if, in lowercase and without a final "s", it has fewer than three letters or
    matches `stop_words`.
    """
    stems: set[str] = set()
    for word in {word.lower() for word in _ASCII_WORD.findall(text)}:
        singular = word.removesuffix("s")
        if len(singular) > 2 and not stop_words.fullmatch(singular):
            stems.update(stem[:max_length] for stem in _extract_word_terms(word))
    return frozenset(stems)


@lru_cache(maxsize=1 << 15)
def _extract_word_terms(word: str) -> list[str]:
    parts = _UNSEGMENTED_RUN.split(word)
    terms: list[str] = _STEMMER.analyze(split_identifiers(" ".join(parts[::2])))
    for run in parts[1::2]:
        # Character bigrams match words without a dictionary. One Han character is often a word.
        terms += [run[index : index + 2] for index in range(len(run) - 1)]
        terms += _HAN_CHARACTER.findall(run)
    return terms
