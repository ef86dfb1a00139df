from tests.support.model import make_call_response

POLL = make_call_response("price_for_shop", item="tea")


async def test_a_model_can_poll_until_it_answers(shop_service, shop, model):
    model.script = [POLL] * 4 + ["Ready."]

    task = await shop_service.solve(solver="dfsdt")

    assert (task["answer"], shop.received) == ("Ready.", [("price", "tea")] * 4)


async def test_polled_tool_is_excluded_at_the_depth_limit(shop_service, shop, model):
    def poll_while_offered(body):
        offered = [tool["function"]["name"] for tool in body["tools"]]
        return POLL if "price_for_shop" in offered else "Still pending."

    model.script = poll_while_offered

    task = await shop_service.solve(solver="dfsdt", limits={"max_depth": 4})

    assert (task["answer"], len(shop.received)) == ("Still pending.", 3)
