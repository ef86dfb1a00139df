"""Tools that the first release stored as reads are classified by the current rule."""

import json
import zlib

import pytest

from app.catalog.revision import FORMAT_HEADER, unpack_tools


@pytest.mark.parametrize(
    ("operation", "path", "extra_fields", "expected"),
    [
        ("refund_order", "/orders", {}, True),
        ("GET /servers/{id}/stop", "/servers/{id}/stop", {}, True),
        ("get_refund", "/refunds/{id}", {}, False),
        pytest.param("send_sms", "/sms", {}, False, id="overridden in the first release"),
        pytest.param(
            "refund_order", "/orders", {"constraints": None}, False, id="overridden later"
        ),
    ],
)
def test_a_stored_read_becomes_a_write_unless_overridden(operation, path, extra_fields, expected):
    endpoint = {"kind": "http", "method": "GET", "url": f"http://shop.test/v1{path}"}
    fields = {"name": "tool", "description": "", "parameters": {}, "source": "shop", "api": "shop"}
    line = json.dumps(fields | {"operation": operation, "endpoint": endpoint} | extra_fields)

    tools = unpack_tools(zlib.compress(FORMAT_HEADER + b"\n" + line.encode()), "revision")

    assert tools["tool"].writes == expected
