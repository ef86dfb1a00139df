"""Decoding preserves a response's type, characters, numbers and declared headers."""

import json
from decimal import Decimal

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from app.core.events import STEP_ADAPTER
from tests.support.executor import build_document
from workers.tools.transports.http.decoding import parse_json

JSON, TEXT, HTML = "application/json", "text/plain", "text/html"


async def call_api(harness, body, headers, *, declared=None, status=200):
    """Return the result of one call, as it is read back from the journal."""
    api_document = build_document()
    api_document["paths"]["/price"]["get"]["responses"] = {str(status): declared or {}}
    await harness.add_source(document=api_document, auth={"bearer": "bearer-secret"})
    harness.api.replies["price"] = [
        lambda _: web.Response(status=status, body=body, headers=headers)
    ]
    return STEP_ADAPTER.validate_json(
        (await harness.create_task().call_operation("price")).model_dump_json()
    )


@pytest.mark.parametrize(
    ("body", "media_type", "declared_type", "expected"),
    [
        ("3.10", TEXT, TEXT, "3.10"),
        ("3.10", TEXT, None, "3.10"),
        ("3.10", TEXT, JSON, "3.10"),
        ("3.10", JSON, TEXT, "3.10"),
        ("1e5", TEXT, None, "1e5"),
        ("null", TEXT, None, "null"),
        ('"quoted"', "text/csv", None, '"quoted"'),
        ('{ "a": 1 }\n', TEXT, TEXT, '{ "a": 1 }\n'),
        ('{"a": 1.50}', TEXT, JSON, {"a": 1.5}),
        ('{"a": "<b>x</b>"}', HTML, None, {"a": "<b>x</b>"}),
        ("[3.10, 2.5, 7]", TEXT, None, ["3.10", 2.5, 7]),
        ("42", "application/vnd.api+json", None, 42),
        ("[19.90, 1e5, 0.30000000000000004]", JSON, None, [19.9, 1e5, 0.30000000000000004]),
        (f"[{2**64 + 1}, {-(10**40)}]", JSON, None, [2**64 + 1, -(10**40)]),
        ("[12345678901234567.89, 1e400]", JSON, None, ["12345678901234567.89", "1e400"]),
    ],
)
async def test_the_media_type_decides_the_value(harness, body, media_type, declared_type, expected):
    declared = {"content": {declared_type: {}}} if declared_type else None
    result = await call_api(harness, body.encode(), {"Content-Type": media_type}, declared=declared)
    assert json.dumps(result.value) == json.dumps(expected)


@pytest.mark.parametrize(
    ("text", "encoding", "content_type"),
    [
        ("<?xml version='1.0' encoding='Shift_JIS'?><a>東京</a>", "shift_jis", "text/xml"),
        (
            '<?xml version="1.0" encoding="windows-1251"?><a>東京</a>',
            "gbk",
            "text/xml; charset=gbk",
        ),
        ('<?xml version="1.0" encoding="UTF-16"?><a>東京</a>', "utf-16", "application/rss+xml"),
        ('<meta charset="euc-jp"><p>東京</p>', "euc_jp", HTML),
        ("東京", "utf-16", TEXT),
        ("東京", "utf-32", "text/plain; charset=utf-32"),
        ("""{"page": "<meta charset='latin1'>東京"}""", "utf-8", HTML),
    ],
)
async def test_the_declared_charset_is_used(harness, text, encoding, content_type):
    result = await call_api(harness, text.encode(encoding), {"Content-Type": content_type})
    assert "東京" in str(result.value)


async def test_declared_headers_are_the_value_of_a_response_without_a_body(harness):
    headers = {"x-job-id": "7", "Location": "/a?t=bearer-secret", "Set-Cookie": "a=b", "X-Pod": "p"}
    declared = {"headers": {"X-Job-Id": {}, "Set-Cookie": {}, "ETag": {}}}
    result = await call_api(harness, None, headers, declared=declared, status=202)
    assert result.value == {"X-Job-Id": "7", "Location": "/a?t=[redacted]"}


async def test_declared_headers_do_not_change_the_body(harness):
    headers = [("Content-Type", JSON), ("Link", "</2>; rel=next"), ("Link", "</9>; rel=last")]
    result = await call_api(harness, b"[1]", headers, declared={"headers": {"Link": {}}})
    assert result.value == [1]
    assert result.response_headers == {"Link": "</2>; rel=next, </9>; rel=last"}


@given(st.decimals(allow_nan=False, allow_infinity=False))
def test_every_number_keeps_its_exact_value(number):
    assert Decimal(str(parse_json(str(number)))) == number
