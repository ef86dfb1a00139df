import asyncio
from contextlib import suppress

import pytest
from aiohttp import web
from playwright.async_api import expect
from pydantic import SecretStr

from app.core.solvers import SOLVERS
from tests.support.keys import ROOT_KEY, WENDY_KEY
from tests.support.model import ScriptedResponse, make_call_response
from tests.support.shop import DOCUMENT

HTML = '<img src="/x" onerror="document.title=1"><script>document.title=1</script><b>bold</b>'


async def submit_question(page, question="What does tea cost?", solver="dfsdt", writes="deny"):
    await page.get_by_label("Solver").select_option(solver)
    await page.get_by_label("Writes").select_option(writes)
    await page.get_by_label("Question").fill(question)
    await page.keyboard.press("Enter")


async def click_button(page, name):
    await page.get_by_role("button", name=name, exact=True).click()


async def click_link(page, name):
    await page.get_by_role("link", name=name, exact=True).click()


async def has_horizontal_overflow(page):
    return await page.evaluate("document.documentElement.scrollWidth > innerWidth")


class TcpProxy:
    """Forwards TCP connections to `port`, and can simulate a network failure."""

    def __init__(self, port):
        self.port = port
        self.is_disconnected = False
        self.writers = []

    async def handle_connection(self, client_reader, client_writer):
        if self.is_disconnected:
            return client_writer.transport.abort()
        upstream_reader, upstream_writer = await asyncio.open_connection("127.0.0.1", self.port)
        self.writers += [client_writer, upstream_writer]
        await asyncio.gather(
            self.forward_data(client_reader, upstream_writer),
            self.forward_data(upstream_reader, client_writer),
        )
        return None

    async def forward_data(self, reader, writer):
        with suppress(ConnectionError):
            while data := await reader.read(2**16):
                writer.write(data)
        writer.close()

    def drop_connections(self):
        self.is_disconnected = True
        for writer in self.writers:
            writer.transport.abort()


async def test_a_tree_grows_and_backtracks_across_a_dropped_connection(
    page, shop_service, shop, model
):
    model.script = [
        make_call_response("missing_for_shop", item="tea"),
        ScriptedResponse("Ask the slow one.", (("slow_for_shop", {"item": "tea"}),)),
        ScriptedResponse("", (("missing_for_shop", {"item": "milk"}), ("nothing", {}))),
        "3 coins.",
    ]
    proxy = TcpProxy(shop_service.base_url.port)
    async with await asyncio.start_server(proxy.handle_connection, "127.0.0.1", 0) as server:
        await page.goto(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/")
        await submit_question(page)
        await expect(page.locator(".node.abandoned")).to_contain_text("every call failed")
        await expect(page.locator(".call.pending")).to_contain_text("slow_for_shop")

        proxy.drop_connections()
        await expect(page.get_by_text("Reconnecting")).to_be_visible()
        shop.response_gate.set()
        proxy.is_disconnected = False

        await expect(page.locator(".outcome.answered")).to_contain_text("3 coins.")
        await expect(page.get_by_text("Reconnecting")).to_have_count(0)
        await expect(page.locator("button.node")).to_have_count(4)
        await expect(page.locator("g.solution")).to_have_count(2)
        await expect(page.locator("g.abandoned")).to_have_count(2)
        await page.locator(".node.abandoned").first.click()
        await expect(page.locator("#inspector section")).to_have_count(4)
        await expect(page.locator("#inspector")).to_contain_text('"item": "tea"')
        await expect(page.locator("#inspector")).to_contain_text("no tea here")
        await click_button(page, "Close")

        await page.set_viewport_size({"width": 360, "height": 1100})
        await page.emulate_media(color_scheme="dark")
        await expect(page.locator("body")).to_have_css("background-color", "rgb(18, 21, 23)")
        assert not await has_horizontal_overflow(page)
        await click_link(page, "History")
        await expect(page.locator("#history a")).to_contain_text("answered")
        proxy.drop_connections()


async def test_a_chain_is_shown_on_a_timeline_and_a_task_can_be_cancelled(
    page, shop_service, shop, model
):
    model.token_delay_s = 0.01
    model.script = [
        'Look up [price_for_shop(item="tea") = y1] and [slow_for_shop(item="milk") = y2]. '
        "Together [y1.price + y2.slow = y3]. The answer is y3.",
        make_call_response("slow_for_shop", item="cake"),
    ]
    await page.goto("/")
    await submit_question(page, solver="coa")
    await expect(page.locator(".row.ok")).to_contain_text("price: 3")
    await expect(page.locator(".row.pending")).to_contain_text("slow_for_shop")
    await expect(page.locator(".prose")).to_contain_text("Together")

    shop.response_gate.set()
    await expect(page.locator(".outcome.answered p")).to_have_text("7")
    await expect(page.locator(".row.ok mark")).to_have_text(["y1", "y2", "y3"])
    x_offsets = [(await bar.bounding_box())["x"] for bar in await page.locator(".track span").all()]
    assert x_offsets[0] < x_offsets[1] < x_offsets[3]

    shop.response_gate.clear()
    await submit_question(page, "And cake?")
    await expect(page.locator(".call.pending")).to_be_visible()
    await click_button(page, "Cancel")
    await expect(page.locator(".outcome.cancelled")).to_be_visible()
    page.once("dialog", lambda dialog: dialog.accept())
    await click_button(page, "Delete")
    await expect(page.locator("#history a")).to_have_count(1)
    await page.locator("#history a").click()
    await expect(page.locator(".row.ok")).to_have_count(3)


async def test_html_from_users_models_and_apis_is_rendered_as_text(page, service, servers, model):
    async def handle_request(request):
        if request.path == "/price":
            return web.json_response({HTML: HTML, "id": 2**63 + 1})
        return web.json_response({"message": "You are not subscribed to this API."}, status=403)

    url = await servers.start([web.get("/{operation}", handle_request)])
    price = {"get": DOCUMENT["paths"]["/price"]["get"] | {"summary": HTML}}
    document = DOCUMENT | {"paths": DOCUMENT["paths"] | {"/price": price}}
    await service.put("/sources/shop", json={"document": document, "base_url": url})
    model.script = [
        ScriptedResponse(HTML, (("price_for_shop", {"item": HTML}), (HTML, {}))),
        make_call_response("stock_for_shop", item="tea"),
        HTML,
    ]

    async def assert_rendered_as_text(selector, text=HTML):
        await expect(page.locator(selector).first).to_contain_text(text)
        await expect(page.locator("body :is(script, b, img:not(.brand img))")).to_have_count(0)
        assert not await has_horizontal_overflow(page)

    await page.goto("/")
    await submit_question(page, HTML)
    for selector in (
        ".outcome",
        "main h1",
        "#history a",
        ".message",
        ".call.ok",
        ".call.error code",
    ):
        await assert_rendered_as_text(selector)
    await page.locator("button.node").first.click()
    await assert_rendered_as_text("#inspector")
    await assert_rendered_as_text("#inspector", str(2**63 + 1))
    await click_button(page, "Close")

    await click_link(page, "Tools")
    await expect(page.locator("details")).to_have_count(5)
    await page.get_by_label("Search tools").fill("stock")
    await assert_rendered_as_text("details", "stock_for_shop")
    await click_link(page, "Failures")
    await assert_rendered_as_text("article", "all of shop")
    await click_button(page, "Forget all")
    await expect(page.get_by_text("Nothing is held back.")).to_be_visible()

    assert await page.title() == "toolsolve"
    with pytest.raises(Exception, match="TrustedHTML"):
        await page.evaluate("document.body.innerHTML = '<b>'")


class TestWithKeys:
    @pytest.fixture
    def settings(self, settings):
        settings.api_keys = SecretStr(f"admin:{ROOT_KEY}, writer:{WENDY_KEY}")
        return settings

    async def test_the_console_prompts_for_a_key_and_its_writes_await_approval(
        self, page, service, shop, model
    ):
        await shop.register_source(service, headers={"Authorization": f"Bearer {ROOT_KEY}"})
        model.script = [
            *(make_call_response("order_for_shop", item=item) for item in ("gin", "tea")),
            "Done.",
        ]
        urls = []
        page.on("request", lambda request: urls.append(request.url))

        await page.goto("/")
        await page.get_by_label("Key", exact=True).fill("wrong")
        await click_button(page, "Use this key")
        await expect(page.get_by_text("does not know that key")).to_be_visible()
        await page.get_by_label("Key", exact=True).fill(WENDY_KEY)
        await click_button(page, "Use this key")
        await submit_question(page, "Order a drink.", writes="ask")

        request_preview = page.locator(".outcome pre")
        await expect(request_preview).to_contain_text(f"POST {shop.url}/order?item=gin")
        await page.get_by_label("Reason").fill("too early")
        await click_button(page, "Refuse")
        await expect(request_preview).to_contain_text("item=tea")
        await page.reload()
        await expect(request_preview).to_contain_text("item=tea")
        assert shop.received == []
        await click_button(page, "Approve")

        await expect(page.locator(".outcome.gave_up h2")).to_have_text("No answer refused")
        assert shop.received == [("order", "tea")]
        assert "too early" in str(model.requests[1])
        assert not any(WENDY_KEY in url for url in urls)


async def test_programs_are_shown_with_grouped_calls_and_earlier_attempts(
    page, shop_service, shop, model
):
    programs = [
        f"print('{HTML}')",
        'answer = missing_for_shop(item="tea")["price"]',
        'prices = [price_for_shop(item="a" * n)["price"] for n in range(1, 31)]\n'
        'answer = sum(prices) + slow_for_shop(item="tea")["slow"]  # In coins.',
    ]
    model.script = [f"```python\n{program}\n```" for program in programs]
    await page.goto("/")
    await expect(page.get_by_label("Solver").locator("option")).to_have_text(list(SOLVERS))
    await submit_question(page, solver="program")
    await expect(page.locator(".call.pending")).to_contain_text("slow_for_shop")
    await expect(page.locator(".code")).to_have_text(programs)

    shop.response_gate.set()
    await expect(page.locator(".outcome.answered p")).to_have_text("468")
    await expect(page.locator(".output")).to_have_text(HTML)
    await expect(page.locator("main :is(script, b, img)")).to_have_count(0)
    await expect(page.locator(".attempt.failed .backtrack-reason")).to_contain_text("no tea here")
    await expect(page.locator(".call small")).to_have_text(
        ["1 call · 1 failed", "30 calls", "1 call"]
    )
    await expect(page.locator(".token-keyword")).to_have_text(["for", "in"])
    await click_button(page, "Attempt 2")
    await expect(page.locator("#inspector section")).to_have_count(3)
