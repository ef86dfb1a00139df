import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from pydantic import SecretStr

from app.core.tool import CALCULATOR
from tests.support.executor import make_json_handler
from workers.exceptions import TaskFailedError
from workers.tools.transports.toolbench import classify_envelope

PARAMETERS = [{"name": name, "type": "STRING", "description": ""} for name in ("b", "a")]
TOOL_FILE = {
    "tool_name": "Maps",
    "api_list": [
        {
            "name": "Find City",
            "url": "https://maps.invalid/find",
            "method": "GET",
            "required_parameters": PARAMETERS,
            "optional_parameters": [],
        }
    ],
}


@pytest.fixture
def settings_overrides(api):
    return {"toolbench_url": f"{api.url}/virtual", "toolbench_key": SecretStr("service-key")}


@pytest.fixture
async def call_with_envelope(harness, api):
    await harness.add_source(
        "bench", document=None, files={"Travel/maps.json": json.dumps(TOOL_FILE)}
    )

    async def call_with_envelope(error, response, status=200):
        api.replies["virtual"] = [make_json_handler(status, {"error": error, "response": response})]
        return await harness.create_task().call_operation("find_city_for_maps", b="1", a="2")

    return call_with_envelope


async def test_a_call_uses_the_server_format_and_keeps_argument_order(call_with_envelope, api):
    result = await call_with_envelope("", "{'city': 'Oslo', 'capital': True, 'key': 'service-key'}")
    assert result.value == {"city": "Oslo", "capital": True, "key": "[redacted]"}
    (request,) = api.requests["virtual"]
    assert request.headers["toolbench_key"] == "service-key"
    assert await request.json() == {
        "category": "Travel",
        "tool_name": "maps",
        "api_name": "find_city",
        "tool_input": '{"b": "1", "a": "2"}',
        "strip": "truncate",
        "toolbench_key": "service-key",
    }


@pytest.mark.parametrize(
    ("error", "response", "outcome"),
    [
        ("Unsubscribed error...", "{'message': 'You are not subscribed to this API.'}", "dead"),
        ("Unsubscribed error...", "", "dead"),
        ("Unsubscribed error...", "{'message': 'Ann is not subscribed to news'}", "rejected"),
        ("", "{'message': \"API doesn't exists\"}", "dead"),
        ("Too many requests error...", "{'message': 'Too many requests'}", "unavailable"),
        ("Timeout error...", "", "unavailable"),
        ("Message error...", "{'status': 'OK', 'error': '', 'data': [1]}", "ok"),
        ("Message error...", "{'status': 'OK', 'error': '', 'data': []}", "ok"),
        ("Message error...", "{'error': '', 'data': [{'cut': 'sho", "ok"),
        ("Message error...", "{'error': 'invalid_token', 'code': 1537}", "rejected"),
        ("Message error...", "{'code': 1, 'type': 'error', 'message': 'No user'}", "rejected"),
        ("Message error...", "<html>An error: not found</html>", "rejected"),
        ("Unauthorized error...", "{'message': 'Unauthorized'}", "rejected"),
        ("Tool input parse error...\n", "", "rejected"),
    ],
)
async def test_the_envelope_is_classified_by_its_content(
    call_with_envelope, error, response, outcome
):
    assert (await call_with_envelope(error, response)).outcome == outcome


@pytest.mark.parametrize("status", [200, 401])
async def test_a_rejected_service_key_fails_the_task_as_a_configuration_error(
    call_with_envelope, harness, status
):
    with pytest.raises(TaskFailedError, match="TOOLSOLVE_TOOLBENCH_KEY"):
        await call_with_envelope(
            "Unauthorized error...", "You are not authorized for our service.", status
        )
    assert await harness.list_dead_tools() == {}


@given(st.text("[]{}(),:' 1.jb-").map("[{}]".format))
@example("[..., 1j, b'\\xff']")
@example("['\\ud800']")
@example("[{[]: 1}]")
@example("[" + "-" * 5000 + "1]")
def test_any_text_that_looks_like_a_repr_is_a_success(text):
    assert classify_envelope(CALCULATOR, {}, 200, {}, {"error": "", "response": text}).kind == "ok"
