import pytest

from app.catalog.documents import Document, build_document_tools, build_index
from tests.support.encoders import (
    create_encoder_settings,
    create_offline_settings,
    get_default_setting,
)
from workers.tools.transports.documents import MAX_TEXT_CHARS, DocumentTransport
from workers.tools.transports.errors import CallRejectedError

PAGES = [
    Document("Jaws quiz", "Who directed Jaws? Who wrote Jaws? Play our quiz."),
    Document("Jaws", "Jaws is a 1975 American thriller film directed by Steven Spielberg."),
    Document("Oslo", "A city on a fjord."),
]
TEXT = (
    "Fridtjof Nansen (10 October 1861 – May 13, 1930), a Norwegian born near Oslo, won 12 races "
    "and raised $1.5 million for the Red Cross in the 1920s, helping twenty-two states."
)


async def search_titles(settings, query):
    search, _ = build_document_tools("wiki", build_index(PAGES, settings.data_dir))
    return [
        passage["title"]
        for passage in await DocumentTransport(settings).run_operation(search, {"query": query})
    ]


async def test_search_works_without_a_reranker(tmp_path):
    assert await search_titles(create_offline_settings(tmp_path), "who directed Jaws") == [
        "Jaws quiz",
        "Jaws",
    ]


async def test_the_reranker_ranks_the_relevant_passage_first(request, tmp_path):
    settings = create_encoder_settings(request, tmp_path, **get_default_setting("rerank_model"))
    assert await search_titles(settings, "who directed Jaws") == ["Jaws", "Jaws quiz"]


async def test_entities_are_extracted_by_kind_from_any_position(request, tmp_path):
    transport = DocumentTransport(
        create_encoder_settings(request, tmp_path, **get_default_setting("ner_model"))
    )
    _, entities = build_document_tools("wiki", "unused")
    assert await transport.run_operation(entities, {"text": TEXT, "kind": "person"}) == [
        "Fridtjof Nansen"
    ]
    assert await transport.extract_entities(TEXT, "group") == ["Red Cross"]
    assert await transport.extract_entities(TEXT, "culture") == ["Norwegian"]
    assert await transport.extract_entities("It rained all day. " * 60 + TEXT, "location") == [
        "Oslo"
    ]


async def test_dates_and_numerals_need_no_model(tmp_path):
    transport = DocumentTransport(create_offline_settings(tmp_path))
    assert await transport.extract_entities(TEXT, "date") == [
        "10 October 1861",
        "May 13, 1930",
        "1920s",
    ]
    assert await transport.extract_entities(TEXT, "numeral") == ["12", "$1.5 million", "twenty-two"]


async def test_errors_name_their_cause(tmp_path):
    transport = DocumentTransport(create_offline_settings(tmp_path))
    with pytest.raises(CallRejectedError, match="TOOLSOLVE_NER_MODEL"):
        await transport.extract_entities(TEXT, "person")
    with pytest.raises(CallRejectedError, match="DATA_DIR"):
        await transport.search_passages("missing", "Jaws")
    with pytest.raises(CallRejectedError, match="the limit is 10,000"):
        await transport.extract_entities("1" * (MAX_TEXT_CHARS + 1), "date")
