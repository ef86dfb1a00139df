"""Per-revision search indexes. A search runs in a thread, with whichever models are loaded."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import structlog

from app.catalog.claims import prevent_deletion
from app.catalog.encoders.background import BackgroundLoader, create_encoder_loader, run_module
from app.core.settings import Settings
from app.core.tool import Tool

if TYPE_CHECKING:
    from app.catalog.encoders.models import Embedder, Reranker
    from app.catalog.retrieval.lexical import Scores
    from app.catalog.retrieval.source_index import SourceIndex

MAX_LEXICAL_ONLY_TOOLS = 500
"""Up to this many tools, lexical search is accurate enough and no model is loaded."""

type ClaimDirectory = Callable[[Path, str], Awaitable[None]]
"""Records that a revision uses a directory of embeddings."""

log = structlog.get_logger()


@dataclass
class _RevisionIndexes:
    lexical: asyncio.Task[SourceIndex]
    vectors: BackgroundLoader[Scores]


class Retriever:
    def __init__(self, settings: Settings, claim_directory: ClaimDirectory | None = None) -> None:
        self._claim_directory = claim_directory
        self._model, self._data_dir = settings.embedding_model, settings.data_dir
        self._embedder: BackgroundLoader[Embedder] = create_encoder_loader(
            "Embedder", self._model, self._data_dir
        )
        rerank_model = settings.rerank_model if settings.rerank_tools else "none"
        self._reranker: BackgroundLoader[Reranker] = create_encoder_loader(
            "Reranker", rerank_model, self._data_dir
        )
        # A custom model, such as a multilingual one, is used regardless of the tool count.
        is_custom_model = self._model != Settings.model_fields["embedding_model"].default
        self._embedding_threshold = 0 if is_custom_model else MAX_LEXICAL_ONLY_TOOLS
        self._indexes: dict[str, _RevisionIndexes] = {}
        self._embedding_lock = asyncio.Lock()
        self._executor = ThreadPoolExecutor(2, "search")

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for loader in self._list_loaders():
            loader.cancel_loading()
        await self.wait_until_idle()
        self._executor.shutdown(wait=False, cancel_futures=True)

    def start_indexing(self, revision: str, tools: Sequence[Tool]) -> None:
        """Start indexing `tools` in the background. A small source is indexed on first search."""
        if len(tools) > self._embedding_threshold:
            self._get_indexes(revision, tools).vectors.get_if_ready()
            self._embedder.get_if_ready()
        if len(tools) > MAX_LEXICAL_ONLY_TOOLS:
            self._reranker.get_if_ready()

    def retain_revisions(self, revisions: Collection[str]) -> None:
        """Evict the indexes of all revisions except `revisions`."""
        for revision in self._indexes.keys() - revisions:
            self._indexes.pop(revision).vectors.cancel_loading()

    async def wait_until_idle(self) -> None:
        """Wait until every background load that has started has finished or failed."""
        for loader in self._list_loaders():
            await loader.wait_until_idle()

    async def search_tools(
        self,
        query: str,
        tools_by_revision: Mapping[str, Sequence[Tool]],
        *,
        writes: bool,
        limit: int,
    ) -> list[Tool]:
        tool_count = sum(map(len, tools_by_revision.values()))
        if not tool_count:
            return []
        indexes = [self._get_indexes(*item) for item in tools_by_revision.items()]
        source_indexes = [await asyncio.shield(entry.lexical) for entry in indexes]
        from app.catalog.retrieval.ranking import DenseIndex, rank_tools

        dense = None
        if tool_count > self._embedding_threshold:
            loaded_vectors = [entry.vectors.get_if_ready() for entry in indexes]
            vectors = [array for array in loaded_vectors if array is not None]
            if (embedder := self._embedder.get_if_ready()) and len(vectors) == len(source_indexes):
                dense = DenseIndex(embedder, vectors)
        reranker = self._reranker.get_if_ready() if tool_count > MAX_LEXICAL_ONLY_TOOLS else None
        search = partial(
            rank_tools, query, source_indexes, dense, reranker, writes=writes, limit=limit
        )
        return await asyncio.get_running_loop().run_in_executor(self._executor, search)

    def _list_loaders(self) -> list[BackgroundLoader[Any]]:
        vectors = [indexes.vectors for indexes in self._indexes.values()]
        return [*vectors, self._embedder, self._reranker]

    def _get_indexes(self, revision: str, tools: Sequence[Tool]) -> _RevisionIndexes:
        if revision not in self._indexes:
            source_index = asyncio.create_task(asyncio.to_thread(_build_source_index, tools))
            vectors = BackgroundLoader(
                self._model, partial(self._load_vectors, revision, source_index)
            )
            self._indexes[revision] = _RevisionIndexes(source_index, vectors)
        return self._indexes[revision]

    async def _load_vectors(self, revision: str, source_index: asyncio.Task[SourceIndex]) -> Scores:
        tools = (await asyncio.shield(source_index)).tools
        from app.catalog.retrieval import vectors

        texts, directory = await asyncio.to_thread(
            vectors.plan_embedding, tools, self._model, self._data_dir
        )
        async with prevent_deletion(directory.parent):
            if not directory.exists():
                if not await self._embedder.wait_for_value():
                    raise RuntimeError(f"embedding model {self._model} is not available")
                arguments = self._model, self._data_dir, directory
                async with self._embedding_lock:
                    await run_module(vectors.__name__, *arguments, stdin=texts)
                log.info("tools embedded", source=tools[0].source, tools=len(tools))
            if self._claim_directory:
                await self._claim_directory(directory, revision)
            return await asyncio.to_thread(vectors.load_vectors, directory)


def _build_source_index(tools: Sequence[Tool]) -> SourceIndex:
    # The first import of numpy happens here, off the event loop.
    from app.catalog.retrieval.source_index import SourceIndex

    return SourceIndex(tools)
