import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st
from structlog.testing import capture_logs

from app.catalog.retrieval import Retriever
from app.catalog.retrieval.ranking import rank_tools
from app.catalog.retrieval.source_index import SourceIndex
from app.catalog.retrieval.texts import MAX_CLAUSES, split_clauses
from app.core.settings import Settings
from app.core.tool import CALCULATOR
from tests.support.encoders import (
    create_encoder_settings,
    create_offline_settings,
    get_default_setting,
)

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def build_tool(api, operation, description="", **fields):
    identity = {"name": f"{operation}_for_{api}", "operation": operation, "api": api, "source": api}
    return CALCULATOR.model_copy(
        update=identity | {"description": description, "parameters": {}} | fields
    )


TOOLS = [
    build_tool("sky", "forecast", "The weather for a city, day by day."),
    build_tool("sky", "stations", "Lists measuring stations."),
    build_tool("bank", "getExchangeRate"),
    build_tool("bank", "send_money", "Pays someone.", writes=True),
    build_tool("kitchen", "recipes", "Finds dishes by ingredient."),
    build_tool("rail", "jikoku", "電車の時刻表を検索します"),
    build_tool("post", "posylka", "Отследить посылку"),
]
TOOLS_BY_REVISION = {"all": TOOLS}


async def search_operations(
    retriever, query, tools_by_revision=TOOLS_BY_REVISION, *, writes=False, limit=10, **options
):
    matches = await retriever.search_tools(
        query, tools_by_revision, writes=writes, limit=limit, **options
    )
    return [tool.operation for tool in matches]


@pytest.fixture
async def lexical_retriever(tmp_path):
    async with Retriever(create_offline_settings(tmp_path)) as retriever:
        yield retriever


@pytest.fixture
def large_catalog(monkeypatch):
    """Lower the threshold, so that `TOOLS` counts as a large catalog."""
    monkeypatch.setattr("app.catalog.retrieval.retriever.MAX_LEXICAL_ONLY_TOOLS", 3)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("exchange rates", ["getExchangeRate"]),
        ("ＷＥＡＴＨＥＲ", ["forecast"]),
        ("東京駅の時刻表を教えて", ["jikoku"]),
        ("ОТСЛЕДИТЬ заказ", ["posylka"]),
        ("zebra", []),
        (" ?! ", []),
    ],
)
async def test_terms_match_across_scripts_and_letter_case(lexical_retriever, query, expected):
    assert await search_operations(lexical_retriever, query) == expected


async def test_writes_are_found_only_when_allowed(lexical_retriever):
    assert await search_operations(lexical_retriever, "send money") == []
    assert await search_operations(lexical_retriever, "send money", writes=True) == ["send_money"]


async def test_a_short_clause_is_represented_in_the_top_results(lexical_retriever):
    cities = [
        build_tool(f"sky{index}", "weather", "City weather forecast by day.") for index in range(9)
    ]
    query = "I want the weather forecast for my city by day. Then find recipes."
    assert "recipes" in await search_operations(
        lexical_retriever, query, {"a": cities + TOOLS[2:]}, limit=2
    )


async def test_a_match_boosts_other_tools_of_the_same_api(lexical_retriever):
    tools = [
        build_tool("books", "search"),
        build_tool("films", "search"),
        build_tool("films", "cast", "Actors."),
    ]
    matches = await lexical_retriever.search_tools(
        "search for actors", {"a": tools}, writes=False, limit=2
    )
    assert {tool.api for tool in matches} == {"films"}


async def test_scores_are_comparable_across_source_sizes(lexical_retriever):
    shop_tools = [
        build_tool(f"shop{index}", "list", "Lists items for a city.") for index in range(100)
    ]
    matches = await search_operations(
        lexical_retriever, "list the weather for a city", {"a": shop_tools, "b": TOOLS[:1]}
    )
    assert matches[0] == "forecast"


async def test_only_retained_revisions_keep_their_index(lexical_retriever):
    await search_operations(lexical_retriever, "weather", {"old": TOOLS, "kept": TOOLS})
    lexical_retriever.retain_revisions({"kept"})
    assert await search_operations(
        lexical_retriever, "weather", {"old": TOOLS[2:], "kept": TOOLS[2:]}
    ) == ["forecast"]


async def test_a_small_catalog_loads_no_model(tmp_path):
    async with Retriever(Settings(data_dir=tmp_path)) as retriever:
        retriever.start_indexing("all", TOOLS)
        assert await search_operations(retriever, "weather") == ["forecast"]
        await retriever.wait_until_idle()
    assert list(tmp_path.iterdir()) == []


async def test_search_is_lexical_if_the_model_is_unavailable(tmp_path):
    settings = create_offline_settings(tmp_path).model_copy(
        update={"embedding_model": str(tmp_path)}
    )
    with capture_logs() as logs:
        async with Retriever(settings) as retriever:
            retriever.start_indexing("all", TOOLS)
            await retriever.wait_until_idle()
            assert await search_operations(retriever, "weather") == ["forecast"]
    assert "config.json" in logs[0]["reason"]


async def test_replicas_share_embeddings_for_semantic_search(request, tmp_path, large_catalog):
    settings = create_encoder_settings(request, tmp_path, **get_default_setting("embedding_model"))
    async with Retriever(settings) as first, Retriever(settings) as second:
        assert await search_operations(first, "will it rain") == []
        second.start_indexing("another name", TOOLS)
        await asyncio.gather(first.wait_until_idle(), second.wait_until_idle())
        assert await search_operations(first, "will it rain", limit=1) == ["forecast"]
        assert await search_operations(second, "cook supper", {"another name": TOOLS}, limit=1) == [
            "recipes"
        ]
        assert await search_operations(first, "時刻表を教えて") == ["jikoku"]
    assert len(list(tmp_path.glob("vectors/*/vectors.npy"))) == 1


async def test_a_multilingual_model_matches_across_languages(request, tmp_path):
    async with Retriever(
        create_encoder_settings(request, tmp_path, embedding_model=MULTILINGUAL)
    ) as retriever:
        retriever.start_indexing("all", TOOLS)
        await retriever.wait_until_idle()
        assert await search_operations(retriever, "明日の大阪の天気は？", limit=1) == ["forecast"]
        assert await search_operations(retriever, "train timetable", limit=1) == ["jikoku"]


async def test_the_reranker_breaks_a_lexical_tie(request, tmp_path, large_catalog):
    towns = [
        build_tool("a", "town", "Its postal code."),
        build_tool("b", "town", "Its total population."),
    ]
    tools_by_revision, query = {"all": towns + TOOLS}, "how many people live in this town"
    settings = create_encoder_settings(request, tmp_path, **get_default_setting("rerank_model"))
    for settings.rerank_tools, api in [(False, "a"), (True, "b")]:
        async with Retriever(settings) as retriever:
            retriever.start_indexing("all", tools_by_revision["all"])
            await retriever.wait_until_idle()
            [best] = await retriever.search_tools(query, tools_by_revision, writes=False, limit=1)
            assert best.api == api


def test_a_query_splits_at_sentences_and_long_clauses():
    query = "Find flights to Oslo, Norway and book a cheap hotel there. 天気は？為替も。"
    assert split_clauses(query) == [
        "Find flights to Oslo, Norway",
        "and book a cheap hotel there.",
        "天気は？",
        "為替も。",
    ]
    assert len(split_clauses("Stop. " * 100)) == MAX_CLAUSES


@given(st.text(st.characters(codec=None)), st.text())
def test_search_accepts_any_text(query, description):
    indexes = [SourceIndex([]), SourceIndex([build_tool("a", "b", description), TOOLS[0]])]
    assert TOOLS[0] in rank_tools(f"{query} weather", indexes, None, None, writes=True, limit=2)
