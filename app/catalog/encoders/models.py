"""The encoder models: an embedder, a reranker and a named-entity tagger. All methods block.

Each text runs separately on one thread. Padded batches would be no faster on a CPU, and with
8-bit arithmetic a text's result would depend on the other texts in its batch.
"""

import json
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate, chain
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

type Floats = NDArray[np.float32]

MAX_TOKENS = 256
DISABLED_OPTIMIZERS = ["SkipLayerNormFusion"]


class Encoder:
    def __init__(self, directory: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(
            directory / "model.onnx", options, disabled_optimizers=DISABLED_OPTIMIZERS
        )
        self._tokenizer = Tokenizer.from_file(str(directory / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MAX_TOKENS)
        self._start, self._end = self._tokenizer.encode("").ids

    def supports_text(self, text: str) -> bool:
        """Return False if `text` tokenizes to single letters, for which the scores are noise."""
        tokens = self._tokenizer.encode(text, add_special_tokens=False).tokens
        letter_counts = [
            0 if token == "[UNK]" else sum(map(str.isalpha, token)) for token in tokens
        ]
        return sum(letter_counts) > 1.25 * (sum(map(bool, letter_counts)) + tokens.count("[UNK]"))

    def _run_tokens(self, ids: Sequence[int], types: Sequence[int] | None = None) -> Floats:
        inputs = {"ids": ids, "types": types or [0] * len(ids), "positions": range(len(ids))}
        batch = {name: np.array([values], np.int64) for name, values in inputs.items()}
        outputs: Floats = self._session.run(None, batch)[0][0]
        return outputs

    def _run_text(self, text: str, pair: str | None = None) -> Floats:
        encoding = self._tokenizer.encode(text, pair)
        return self._run_tokens(encoding.ids, encoding.type_ids)

    def _run_parts(self, parts: Sequence[str], max_part_tokens: int) -> list[Floats]:
        """Encode `parts` as one sequence, and return the token outputs of each part."""
        encode = self._tokenizer.encode
        ids = [encode(part, add_special_tokens=False).ids[:max_part_tokens] for part in parts]
        outputs = self._run_tokens([self._start, *chain(*ids), self._end])
        return np.split(outputs[1:], list(accumulate(map(len, ids))))[:-1]


class Embedder(Encoder):
    def embed_text(self, text: str) -> Floats:
        return _normalize_vectors(self._run_text(text).sum(axis=0))

    def embed_parts(self, parts: Sequence[str]) -> Floats:
        """Return a vector for each of `parts`, encoded together so that pronouns have context."""
        states = self._run_parts(parts, max_part_tokens=2 * (MAX_TOKENS - 1) // len(parts))
        return _normalize_vectors(np.stack([part.sum(axis=0) for part in states]))


class Reranker(Encoder):
    _executor = ThreadPoolExecutor(2, "rerank")

    def score_relevance(self, pairs: Sequence[tuple[str, str]]) -> Floats:
        """Return, for each (query, text) in `pairs`, the log-odds that the text is relevant."""
        logits = self._executor.map(lambda pair: self._run_text(*pair), pairs)
        return np.array([pair_logits[0, -1] for pair_logits in logits])


class Tagger(Encoder):
    _WORD = re.compile(r"\w+|\S")
    _WORDS_PER_BATCH = 127
    _MAX_TOKENS_PER_WORD = 4

    def __init__(self, directory: Path) -> None:
        super().__init__(directory)
        self._labels = json.loads((directory / "config.json").read_bytes())["id2label"]

    def extract_entities(self, text: str) -> list[tuple[str, str]]:
        """Return each named entity in `text` with its label, such as PER."""
        words = list(self._WORD.finditer(text))
        spans: list[tuple[int, int, str]] = []
        previous = ""
        for word, tag in zip(words, self._predict_tags([word[0] for word in words]), strict=True):
            position, _, label = tag.partition("-")
            if position == "I" and label == previous:
                spans[-1] = spans[-1][0], word.end(), label
            elif label:
                spans.append((*word.span(), label))
            previous = label
        return [(text[start:end], label) for start, end, label in spans]

    def _predict_tags(self, words: list[str]) -> list[str]:
        batches = (
            words[start : start + self._WORDS_PER_BATCH]
            for start in range(0, len(words), self._WORDS_PER_BATCH)
        )
        logits = (
            word for batch in batches for word in self._run_parts(batch, self._MAX_TOKENS_PER_WORD)
        )
        return [self._labels[str(word[0].argmax())] if len(word) else "O" for word in logits]


def _normalize_vectors(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-9))
