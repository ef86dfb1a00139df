import pytest

from app.catalog.spec import SourceSpec
from app.core.events import DecisionEvent
from tests.support.executor import OK_HANDLER, build_document, make_json_handler
from workers.exceptions import ApprovalRequired

OLD_AUTH = {"bearer": "the-old-secret-token"}


@pytest.fixture
async def approved_task(harness):
    await harness.add_source(auth=OLD_AUTH)
    with pytest.raises(ApprovalRequired) as pause:
        await harness.create_task(writes="ask").call_operation("pay", path="a", n=5)
    return harness.create_task(
        [pause.value.request, DecisionEvent(path="a", approved=True)], writes="ask"
    )


async def replace_source(harness, **options):
    """Replace the source, and leave the tools that tasks hold as they are."""
    defaults = {"document": build_document(), "base_url": harness.api.url, "auth": OLD_AUTH}
    await harness.catalog.put_source("shop", SourceSpec(**defaults | options))


async def test_an_approved_write_is_not_sent_to_a_removed_source(harness, api, approved_task):
    await harness.catalog.remove_source("shop")
    result = await approved_task.call_operation("pay", path="a", n=5)
    assert (result.outcome, result.served, api.count_requests("pay")) == ("dead", "unsent", 0)
    assert "'shop' was removed" in result.error


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"auth": {}}, "credential removed"),
        ({"exclude": ["pay"]}, "replaced"),
        ({"base_url": "{url}/v2"}, "replaced"),
    ],
)
async def test_an_approved_write_is_not_sent_if_its_request_changed(
    harness, api, approved_task, options, cause
):
    if "base_url" in options:
        options = {"base_url": options["base_url"].format(url=api.url)}
    await replace_source(harness, **options)
    result = await approved_task.call_operation("pay", path="a", n=5)
    assert (result.outcome, dict(api.requests)) == ("dead", {})
    assert cause in result.error


async def test_an_unchanged_write_is_sent_with_the_current_credential(harness, api, approved_task):
    await replace_source(harness, auth={"bearer": "the-new-secret-token"}, exclude=["stock"])
    assert (await approved_task.call_operation("pay", path="a", n=5)).ok
    (request,) = api.requests["pay"]
    assert request.headers["Authorization"] == "Bearer the-new-secret-token"


async def test_a_write_is_not_retried_after_its_source_is_removed(harness, api):
    async def remove_source(request):
        await harness.catalog.remove_source("shop")
        return make_json_handler(429)(request)

    api.replies["pay"] = [remove_source, OK_HANDLER]
    result = await harness.create_task(writes="allow").call_operation("pay")
    assert (result.outcome, api.count_requests("pay")) == ("dead", 1)
