"""The transport for a documents source: passage search and named entity extraction."""

import asyncio
import re
from typing import TYPE_CHECKING, Any

from app.catalog.documents import Document, PassageIndex
from app.catalog.encoders.background import BackgroundLoader, create_encoder_loader
from app.core.settings import Settings
from app.core.text import CARDINAL_WORDS, LARGE_CARDINAL_WORDS, ORDINAL_WORDS, normalize_unicode
from app.core.tool import DocumentsEndpoint, JsonObject, Tool
from workers.tools.attempt import AttemptResult
from workers.tools.transports.base import Transport
from workers.tools.transports.errors import CallRejectedError
from workers.tools.transports.prepared_call import PreparedCall
from workers.tools.transports.results import build_success_result

if TYPE_CHECKING:
    from app.catalog.encoders.models import Reranker, Tagger

MAX_CANDIDATES = 10
MAX_PASSAGES = 3
MAX_QUERY_CHARS = 2_000
MAX_TEXT_CHARS = 10_000
RERANKER_LOAD_TIMEOUT_S = 10

NER_LABELS = {"person": "PER", "group": "ORG", "location": "LOC", "culture": "MISC"}

# The NER model tags neither dates nor numbers, so regular expressions find them.
_MONTH = (
    r"(?:January|February|March|April|May|June|July|August|September|October|November|December"
    r"|(?:Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sept?|Oct|Nov|Dec)\.?)"
)
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATE = (
    rf"(?:{_DAY} (?:of )?{_MONTH}|{_MONTH} {_DAY}\b)(?:,? \d{{4}})?|{_MONTH},? \d{{4}}"
    rf"|\d{{4}}-\d\d-\d\d|\d\d?/\d\d?/\d{{4}}|{_DAY}[ -]century|\d{{1,4}} (?:BCE?|AD|CE)"
    r"|(?:1\d|20)\d\ds?(?![.,]\d|%)"
)
_NUMBER_WORD = rf"(?i:{CARDINAL_WORDS}|{LARGE_CARDINAL_WORDS}|{ORDINAL_WORDS})"
_NUMERAL = rf"(?:[$€£¥]?\d+(?:[.,]\d+)*(?:%|st|nd|rd|th)?|{_NUMBER_WORD})(?:[ -]{_NUMBER_WORD}\b)*"
_QUANTITY = re.compile(rf"(?<!\w)(?:(?P<date>{_DATE})|(?P<numeral>{_NUMERAL}))(?!\w)")


class DocumentTransport(Transport):
    is_remote = False

    def __init__(self, settings: Settings) -> None:
        data_dir = settings.data_dir
        self._data_dir = data_dir
        self._reranker: BackgroundLoader[Reranker] = create_encoder_loader(
            "Reranker", settings.rerank_model, data_dir
        )
        self._tagger: BackgroundLoader[Tagger] = create_encoder_loader(
            "Tagger", settings.ner_model, data_dir
        )

    async def send_call(self, call: PreparedCall) -> AttemptResult:
        async with asyncio.timeout(call.tool.policy.timeout_s):
            value = await self.run_operation(call.tool, call.arguments)
            return await asyncio.to_thread(build_success_result, call, value)

    async def run_operation(self, tool: Tool, arguments: JsonObject) -> Any:
        assert isinstance(tool.endpoint, DocumentsEndpoint)
        if tool.endpoint.operation == "entities":
            return await self.extract_entities(arguments["text"], arguments["kind"])
        return await self.search_passages(tool.endpoint.index, arguments["query"])

    async def search_passages(self, index: str, query: str) -> list[dict[str, str]]:
        _check_length("query", query, MAX_QUERY_CHARS)
        query = normalize_unicode(query)
        passages = await asyncio.to_thread(self._find_candidates, index, query)
        if len(passages) > 1 and (
            reranker := await self._reranker.wait_for_value(RERANKER_LOAD_TIMEOUT_S)
        ):
            passages = await asyncio.to_thread(_rerank_passages, reranker, query, passages)
        return [passage._asdict() for passage in passages[:MAX_PASSAGES]]

    async def extract_entities(self, text: str, kind: str) -> list[str]:
        """Return the distinct entities of `kind` in `text`, in order of appearance."""
        _check_length("text", text, MAX_TEXT_CHARS)
        if kind not in NER_LABELS:
            entities = [match[0] for match in _QUANTITY.finditer(text) if match.lastgroup == kind]
        elif tagger := await self._tagger.wait_for_value():
            tagged_names = await asyncio.to_thread(tagger.extract_entities, text)
            entities = [name for name, label in tagged_names if label == NER_LABELS[kind]]
        else:
            raise CallRejectedError("the model in TOOLSOLVE_NER_MODEL is not available")
        return list(dict.fromkeys(entities))

    def _find_candidates(self, index: str, query: str) -> list[Document]:
        try:
            # It is opened for each search: an open index keeps its disk space after deletion.
            passage_index = PassageIndex(self._data_dir, index)
        except ValueError:
            raise CallRejectedError(
                f"the document index {index!r} is missing from this worker's TOOLSOLVE_DATA_DIR"
            ) from None
        return passage_index.search_passages(query, MAX_CANDIDATES)


def _rerank_passages(reranker: Reranker, query: str, passages: list[Document]) -> list[Document]:
    if not reranker.supports_text(query):
        return passages
    scores = reranker.score_relevance([(query, f"{title}. {text}") for title, text in passages])
    return [passages[index] for index in (-scores).argsort(kind="stable")]


def _check_length(name: str, text: str, limit: int) -> None:
    if len(text) > limit:
        raise CallRejectedError(f"{name} has {len(text):,} characters; the limit is {limit:,}")
