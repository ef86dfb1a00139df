import asyncio
import shutil

import numpy as np
import pytest

from app.catalog import index_cleanup
from app.catalog.catalog import Catalog, SourceError
from app.catalog.claims import CLAIMS_DIRECTORY
from app.catalog.documents import PassageIndex
from app.catalog.retrieval import vectors
from app.catalog.spec import SourceSpec
from app.catalog.store import SourceStore
from app.core.events import ToolRef, ToolsEvent
from app.core.task import SolveRequest
from app.storage.client import RedisClient
from app.storage.tasks import TaskStore
from tests.support.servers import RedisServer, wait_until
from tests.support.sources import build_operations_document


@pytest.fixture
async def catalog(redis_client, settings, monkeypatch):
    monkeypatch.setattr(index_cleanup, "SWEEP_INTERVAL_S", 0.02)
    async with Catalog(redis_client, settings) as catalog:
        yield catalog


@pytest.fixture
async def tasks(redis_client, settings):
    async with TaskStore(redis_client, settings) as store:
        yield store


def build_notes(text, **options):
    return SourceSpec(articles=[{"title": "Note", "text": text}], **options)


def list_stored_texts(settings):
    texts = []
    # Hidden directories are being built or deleted.
    for path in (settings.data_dir / "documents").glob("[!.]*"):
        try:
            [passage] = PassageIndex(settings.data_dir, path.name).search_passages("note", 1)
        except ValueError:
            if path.exists():
                raise
        else:  # Otherwise a background sweep deleted it after it was listed.
            texts.append(passage.text)
    return sorted(texts)


async def wait_until_empty(directory):
    async def is_empty():
        return not any(directory.iterdir())

    await wait_until(is_empty)


async def start_task(tasks, task_id):
    await tasks.create_task(task_id, SolveRequest(query="?"), owner="local", limited=False)
    epoch, length, *_ = await tasks.run_operation("claim", task_id, "worker")
    return task_id, epoch, length


async def pause_task(tasks, lease, source):
    tool = ToolRef(name=f"search_for_{source.name}", source=source.name, revision=source.revision)
    events = f"tools {ToolsEvent(path='tools', tools=[tool]).model_dump_json()}\n"
    assert await tasks.run_operation("append", *lease, "{}", 1, 1, events, "awaiting_approval")


async def test_removing_or_replacing_a_source_deletes_its_index(catalog, settings):
    await catalog.put_source("a", build_notes("first"))
    await catalog.put_source("a", build_notes("second"))
    assert list_stored_texts(settings) == ["second"]
    await catalog.remove_source("a")
    assert list_stored_texts(settings) == []
    await catalog.put_source("a", build_notes("second"))
    assert list_stored_texts(settings) == ["second"]


async def test_an_index_stays_while_another_source_has_the_same_content(catalog, settings):
    await catalog.put_source("a", build_notes("shared"))
    await catalog.put_source("b", build_notes("shared"))
    await catalog.remove_source("a")
    assert list_stored_texts(settings) == ["shared"]


async def test_a_rejected_upload_and_a_stale_staging_directory_are_deleted(catalog, settings):
    (settings.data_dir / "documents/.draft-1").mkdir(parents=True)
    with pytest.raises(SourceError):
        await catalog.put_source("a", build_notes("refused", include=["nothing"]))
    assert list_stored_texts(settings) == []


async def test_a_paused_task_keeps_only_the_index_that_it_was_offered(catalog, tasks, settings):
    source = await catalog.put_source("a", build_notes("offered"))
    await catalog.put_source("b", build_notes("unrelated"))
    await pause_task(tasks, await start_task(tasks, "t1"), source)
    await catalog.remove_source("a")
    await catalog.remove_source("b")
    assert list_stored_texts(settings) == ["offered"]
    await tasks.cancel_task("t1")
    await wait_until_empty(settings.data_dir / "documents")


async def test_only_a_task_that_was_running_at_the_removal_delays_deletion(
    catalog, tasks, settings
):
    await catalog.put_source("a", build_notes("selected"))
    await start_task(tasks, "earlier")
    await catalog.remove_source("a")
    assert list_stored_texts(settings) == ["selected"]
    await start_task(tasks, "later")
    await tasks.cancel_task("earlier")
    await wait_until_empty(settings.data_dir / "documents")


async def test_another_process_does_not_delete_an_upload_in_progress(
    catalog, redis_client, settings, monkeypatch
):
    await catalog.put_source("old", build_notes("old"))
    is_indexed, may_store, put_revision = asyncio.Event(), asyncio.Event(), SourceStore.put_revision

    async def put_when_allowed(store, revision):
        is_indexed.set()
        await may_store.wait()
        await put_revision(store, revision)

    monkeypatch.setattr(SourceStore, "put_revision", put_when_allowed)
    async with Catalog(redis_client, settings) as other:
        upload = asyncio.create_task(catalog.put_source("new", build_notes("new")))
        await is_indexed.wait()
        await other.remove_source("old")
        assert "new" in list_stored_texts(settings)
        may_store.set()
        await upload
        await wait_until(lambda: list_stored_texts(settings) == ["new"])


async def test_a_service_with_another_redis_deletes_only_its_own(catalog, settings):
    await catalog.put_source("a", build_notes("shared"))
    with RedisServer() as server:
        async with (
            RedisClient(server.url) as redis_client,
            Catalog(redis_client, settings) as other,
        ):
            await other.put_source("a", build_notes("shared"))
            await other.put_source("a", build_notes("own"))
            await other.remove_source("a")
    assert list_stored_texts(settings) == ["shared"]


async def test_an_index_from_before_claims_is_kept_until_its_source_is_removed(
    redis_client, settings
):
    async with Catalog(redis_client, settings) as first:
        await first.put_source("a", build_notes("stored"))
    [claims] = settings.data_dir.glob(f"documents/*/{CLAIMS_DIRECTORY}")
    shutil.rmtree(claims)
    async with Catalog(redis_client, settings) as upgraded:
        await upgraded.put_source("b", build_notes("new"))
        assert list_stored_texts(settings) == ["new", "stored"]
        await upgraded.remove_source("a")
    assert list_stored_texts(settings) == ["new"]


async def test_embeddings_are_deleted_with_their_source(redis_client, settings, monkeypatch):
    monkeypatch.setattr(index_cleanup, "SWEEP_INTERVAL_S", 0.02)
    async with Catalog(redis_client, settings) as first:
        await first.put_source("a", SourceSpec(document=build_operations_document("x")))
        tools = (await first.get_snapshot()).tools_by_source["a"]
    # Embeddings that are on disk need no model, so an empty directory stands in for one.
    settings.embedding_model = str(settings.data_dir)
    _, directory = vectors.plan_embedding(tools, settings.embedding_model, settings.data_dir)
    directory.mkdir(parents=True)
    np.save(directory / "vectors.npy", np.zeros((1, 4), np.float32))

    async def list_claims():
        return list(directory.glob(f"{CLAIMS_DIRECTORY}/*"))

    async with Catalog(redis_client, settings) as catalog:
        await wait_until(list_claims)
        await catalog.put_source("b", build_notes("note"))
        assert directory.exists()
        await catalog.remove_source("a")
        await wait_until_empty(directory.parent)
