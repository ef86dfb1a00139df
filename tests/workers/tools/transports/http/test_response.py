import asyncio
import gzip
from contextlib import suppress

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from app.core import http_client
from app.core.events import STEP_ADAPTER, ResultEvent
from app.core.truncation import is_truncated
from tests.support.executor import MockApi, make_json_handler
from tests.support.servers import wait_until
from workers.tools.journal_values import MAX_JOURNAL_VALUE_CHARS, normalize_for_journal
from workers.tools.transports.http.decoding import decode_body
from workers.tools.transports.parse_queue import MAX_RESPONSE_BYTES

AUTH = {"headers": {"X-Key": "header-secret"}, "query": {"key": "query/secret+1"}}


def make_raw_handler(body, media_type, **headers):
    return lambda _: web.Response(body=body, headers={"Content-Type": media_type, **headers})


def make_redirect_handler(location):
    return make_json_handler(302, None, {"Location": location})


@pytest.mark.parametrize(
    ("body", "media_type", "value"),
    [
        (b"<style>p {}</style><p>Fish &amp;\n chips</p>", "text/html", "Fish & chips"),
        (b"\x89PNG\r\n", "image/png", "[6 bytes of image/png]"),
        (b"", "application/json", None),
        ('{"a": "é"}'.encode("latin-1"), "application/json; charset=latin-1", {"a": "é"}),
        (b'\xef\xbb\xbf{"a": NaN}', "text/plain; charset=nonsense", {"a": None}),
        (b'{"a": ', "application/json", '{"a": '),
        (b"[" * 150 + b"]" * 150, "application/json", "[" * 150 + "]" * 150),
    ],
)
async def test_unusual_bodies_are_successful_results(harness, api, body, media_type, value):
    api.replies["price"] = [make_raw_handler(body, media_type)]
    result = await harness.create_task().call_operation("price")
    assert (result.outcome, result.value) == ("ok", value)


@given(
    st.binary() | st.text('[]{}",:1e9\\ud<>').map(str.encode),
    st.sampled_from(["text/html", "application/json"]),
    st.sampled_from([None, "utf-16", "utf-7", "hex", "idna"]),
)
def test_any_body_is_the_same_when_read_back_from_the_journal(body, media_type, charset):
    value = normalize_for_journal(decode_body(body, f"{media_type}; charset={charset}"))
    result = ResultEvent(path="a", tool="t", arguments={}, outcome="ok", value=value)
    assert STEP_ADAPTER.validate_json(result.model_dump_json()).value == value


async def test_a_large_response_is_truncated_for_the_journal(harness, api):
    api.replies["price"] = [
        make_json_handler(200, {"rows": [{"id": n} for n in range(50_000)], "total": 1})
    ]
    result = await harness.create_task().call_operation("price")
    assert (result.value["total"], is_truncated(result.value["rows"])) == (1, True)
    assert len(result.model_dump_json()) < MAX_JOURNAL_VALUE_CHARS + 500


async def test_the_full_value_of_a_truncated_response_is_stored_redacted(harness, api):
    await harness.add_source(auth=AUTH)
    rows = [{"id": index} for index in range(20_000)]
    api.replies["price"] = [make_json_handler(200, [*rows, "header-secret"])]
    task = harness.create_task()
    assert await task.journal.load_value(await task.call_operation("price")) == [
        *rows,
        "[redacted]",
    ]
    assert (await task.call_operation("stock")).value_id is None


async def test_the_size_limit_counts_decompressed_bytes(harness, api):
    compressed = gzip.compress(b" " * (MAX_RESPONSE_BYTES + 1), 1)
    api.replies["price"] = [
        make_raw_handler(compressed, "text/plain", **{"Content-Encoding": "gzip"})
    ]
    result = await harness.create_task().call_operation("price")
    assert (result.outcome, result.error) == ("rejected", "the response exceeds the limit of 8 MiB")


async def test_an_endless_response_times_out_and_is_not_retried(harness, api):
    async def stream_forever(request):
        response = web.StreamResponse()
        await response.prepare(request)
        with suppress(ConnectionError):
            while True:
                await response.write(b"x")
                await asyncio.sleep(0.02)

    await harness.add_source(policy={"timeout_s": 0.5})
    api.replies["price"] = [stream_forever]
    result = await harness.create_task().call_operation("price")
    assert (result.error, api.count_requests("price")) == (
        "the response did not complete within timeout_s=0.5",
        1,
    )


async def test_stalled_large_responses_do_not_block_another_large_response(harness, api):
    body, resumed = b"x" * 2**19, asyncio.Event()

    async def send_partial_body(request):
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write(body)
        await resumed.wait()
        return response

    api.replies["item"] = [send_partial_body]
    api.replies["price"] = [make_raw_handler(body, "text/plain")]
    stalled_calls = asyncio.gather(
        *(harness.create_task().call_operation("item", n=index) for index in range(10))
    )
    await wait_until(lambda: api.count_requests("item") == 10)
    assert (await harness.create_task().call_operation("price")).ok
    resumed.set()
    assert all(result.ok for result in await stalled_calls)


async def test_cookies_are_not_kept(harness, api):
    await harness.add_source(base_url=api.url.replace("127.0.0.1", "localhost"))
    api.replies["price"] = [make_json_handler(200, 1, {"Set-Cookie": "session=ann"})]
    await harness.create_task().call_operation("price")
    await harness.create_task().call_operation("stock")
    assert "Cookie" not in api.requests["stock"][0].headers


@pytest.mark.parametrize("status", [200, 400])
async def test_echoed_secrets_are_redacted(harness, api, status):
    await harness.add_source(auth=AUTH)
    api.replies["price"] = [
        lambda request: make_json_handler(
            status, {request.headers["X-Key"]: [request.raw_path, request.query["key"]]}
        )(request)
    ]
    recorded = (await harness.create_task().call_operation("price")).model_dump_json()
    assert (recorded.count("[redacted]"), "secret" in recorded) == (3, False)


async def test_a_redirect_keeps_credentials_only_for_the_same_origin(harness, api, servers):
    other_api = await MockApi().start(servers)
    await harness.add_source(auth=AUTH)
    api.replies["price"] = [make_redirect_handler("/stock")]
    api.replies["stock"] = [
        lambda request: make_redirect_handler(f"{other_api.url}/there?a=1&{request.raw_path[7:]}")(
            request
        )
    ]
    api.replies["item"] = [make_redirect_handler(f"{other_api.url}/leak/header-secret")]
    assert (await harness.create_task().call_operation("price")).ok
    (same_origin,), (cross_origin,) = api.requests["stock"], other_api.requests["there"]
    assert (same_origin.headers["X-Key"], dict(same_origin.query)) == (
        "header-secret",
        AUTH["query"],
    )
    assert ("X-Key" in cross_origin.headers, dict(cross_origin.query)) == (False, {"a": "1"})
    assert (await harness.create_task().call_operation("item", n=1)).outcome == "rejected"
    assert other_api.count_requests("leak") == 0


async def test_a_public_api_cannot_redirect_to_a_private_address(harness, api, monkeypatch):
    monkeypatch.setattr(http_client, "is_local_url", lambda _: False)
    api.replies["price"] = [
        make_redirect_handler(api.url.replace("127.0.0.1", "localhost") + "/stock")
    ]
    result = await harness.create_task().call_operation("price")
    assert (result.error, api.count_requests("stock")) == ("a redirect to a private address", 0)


@pytest.mark.parametrize("location", ["/price", "mailto:ann", "http://[broken"])
async def test_a_looping_or_invalid_redirect_is_rejected(harness, api, location):
    api.replies["price"] = [make_redirect_handler(location)]
    result = await harness.create_task().call_operation("price")
    assert (result.outcome, "redirect" in result.error) == ("rejected", True)
