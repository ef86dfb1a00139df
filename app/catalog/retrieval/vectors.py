"""The embeddings of a source's tools, computed by one replica and shared on disk."""

import hashlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json, to_json

from app.catalog.atomic_directories import create_staging_directory, lock_build, publish_directory
from app.catalog.claims import CLAIMS_DIRECTORY
from app.catalog.encoders.checkpoints import get_model_directory
from app.catalog.retrieval.texts import summarize_tool
from app.core.tool import Tool

LOW_PRIORITY_TEXT_COUNT = 500


def plan_embedding(tools: Sequence[Tool], model: str, data_dir: Path) -> tuple[bytes, Path]:
    """Return the texts to embed, as JSON, and the directory for their vectors."""
    texts = to_json([summarize_tool(tool) for tool in tools])
    content_hash = hashlib.sha256(get_model_directory(model, data_dir).name.encode() + texts)
    return texts, data_dir / "vectors" / content_hash.hexdigest()[:32]


def load_vectors(directory: Path) -> NDArray[np.float32]:
    """Memory-map the vectors in `directory`, so that the processes on a host share one copy."""
    return np.asarray(np.load(directory / "vectors.npy", mmap_mode="r"))


def build_vectors(texts: list[str], model: str, data_dir: Path, directory: Path) -> None:
    from app.catalog.encoders.models import Embedder

    with lock_build(directory):
        if directory.exists():
            return
        embedder = Embedder(get_model_directory(model, data_dir))
        if len(texts) > LOW_PRIORITY_TEXT_COUNT:
            os.nice(10)  # A lower priority would starve the job on a busy host.
        vectors = np.stack([embedder.embed_text(text) for text in texts])
        with create_staging_directory(directory.parent) as staging_directory:
            np.save(staging_directory / "vectors.npy", vectors)
            (staging_directory / CLAIMS_DIRECTORY).mkdir()
            publish_directory(staging_directory, directory)


if __name__ == "__main__":
    build_vectors(
        from_json(sys.stdin.buffer.read()), sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
    )
