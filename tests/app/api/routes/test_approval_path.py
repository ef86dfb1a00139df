import pytest

from tests.support.model import make_call_response
from tests.support.servers import wait_until
from tests.support.service import filter_steps


@pytest.fixture
async def paused_task(shop_service, model):
    model.script = [
        *(make_call_response("order_for_shop", item=item) for item in ("tea", "gin")),
        "Done.",
    ]
    return await shop_service.solve(solver="dfsdt", writes="ask")


@pytest.mark.parametrize("fields", [{}, {"path": None}, {"path": ""}])
async def test_a_decision_without_a_path_is_rejected(shop_service, paused_task, fields):
    url = f"/tasks/{paused_task['id']}/approval"

    response = await shop_service.post(url, json={"approved": True, **fields})

    assert (response.status_code, response.json()["detail"][:5]) == (422, "path:")
    assert (await shop_service.get_task(paused_task["id"]))["status"] == "awaiting_approval"


async def test_a_repeated_approval_does_not_approve_the_next_write(shop_service, shop, paused_task):
    url = f"/tasks/{paused_task['id']}/approval"
    decision = {"approved": True, "path": filter_steps(paused_task, "approval")[0]["path"]}

    async def has_second_approval():
        return len(filter_steps(await shop_service.get_task(paused_task["id"]), "approval")) == 2

    first = await shop_service.post(url, json=decision)
    await wait_until(has_second_approval)
    second = await shop_service.post(url, json=decision)

    assert (first.status_code, second.status_code) == (200, 409)
    assert shop.received == [("order", "tea")]
