import time
from email.utils import formatdate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.core.tool import CALCULATOR, HttpEndpoint
from workers.tools import rate_limit_headers
from workers.tools.classification import classify_response

TOOL = CALCULATOR.model_copy(update={"endpoint": HttpEndpoint(method="GET", url="http://a/b")})


@pytest.mark.parametrize(
    ("status", "message", "kind", "dead"),
    [
        (403, "You are not subscribed to this API.", "subscription", "api"),
        (200, "You are not subscribed to this API.", "subscription", "api"),
        (404, "Ann is not subscribed to this list", "rejected", None),
        (401, "Invalid API key. Go to the docs.", "credential", "api"),
        (401, "No API key found in request.", "credential", "tool"),
        (429, "You have exceeded the MONTHLY quota for Requests on your plan", "quota", "api"),
        (429, "You have exceeded the rate limit per second for your plan", "throttled", None),
        (429, "Quota exceeded for metric 'requests per minute'", "throttled", None),
        (200, "Too many requests", "throttled", None),
        (404, "Endpoint '/b' does not exist", "gone", "tool"),
        (403, "This endpoint is disabled for your subscription", "gone", "tool"),
        (200, "The API is unreachable, please contact the API provider", "fault", None),
        (502, "upstream said: invalid API key", "fault", None),
        (403, "Forbidden", "rejected", None),
        (404, "User does not exist", "rejected", None),
        (401, "Bad credentials", "credential", "api"),
        (400, "API key not valid. Please pass a valid API key.", "credential", "api"),
        (401, "Incorrect API key provided: sk-***", "credential", "api"),
        (401, "Unauthorized: the access token has expired", "credential", "api"),
        (402, "Your subscription has expired.", "subscription", "api"),
        (429, "You exceeded your current quota, please check your plan", "quota", "api"),
        (403, "It cannot be completed because you have exceeded your quota.", "quota", "api"),
        (429, "Daily limit exceeded", "quota", "api"),
        (429, "You have exceeded the rate limit per hour for your plan, BASIC", "quota", "api"),
        (410, "This endpoint has been removed.", "gone", "tool"),
    ],
)
def test_a_status_and_message_determine_the_failure_kind_and_scope(status, message, kind, dead):
    attempt = classify_response(TOOL, {}, status, {}, {"message": message})
    assert (attempt.kind, attempt.dead) == (kind, dead)
    assert message in attempt.error


@pytest.mark.parametrize(
    ("body", "is_success"),
    [
        ({"error": "no such city"}, False),
        ({"success": False, "message": "try again"}, False),
        ({"data": None, "errors": [{"message": "bad field"}]}, False),
        ({"data": [], "meta": {"status": 401, "msg": "No API key found in request."}}, False),
        ({"error": None, "message": "done"}, True),
        ({"error": 0.03}, True),
        ({"job": 7, "status": "error", "error": "disk full"}, True),
        ({"status": "failed"}, True),
        ({"errors": [{"message": "a line from a log"}]}, True),
        ({"title": "Too many requests", "answers": 3}, True),
        ({"message": "Ten things to do when you are not subscribed"}, True),
        ({"timestamp": 1, "message": "Invalid API key used by 10.0.0.4"}, True),
        ([{"error": "one row"}], True),
        ("Invalid API key is a common error", True),
    ],
)
def test_a_200_fails_only_if_it_contains_an_error_and_no_data(body, is_success):
    assert (classify_response(TOOL, {}, 200, {}, body).kind == "ok") == is_success


@pytest.mark.parametrize("arguments", [{}, {"id": 7}])
@pytest.mark.parametrize("status", [200, 400, 401, 402, 403, 404, 409, 410, 422, 429])
@pytest.mark.parametrize(
    "message",
    [
        "User is not subscribed",
        "The customer's subscription has expired",
        "Subscription expired",
        "Mailbox quota exceeded",
        "Quota exceeded for mailbox 7",
        "Recipient has exceeded the quota",
        "Card daily limit reached",
        "Invalid API key for customer 7",
        "Login from 10.0.0.4 failed: invalid API key",
        "The linked calendar's access token has expired",
        "The webhook's endpoint was removed",
        "Endpoint 'ep_7' does not exist",
    ],
)
def test_an_error_about_one_record_blocks_no_tool(message, status, arguments):
    assert (
        classify_response(TOOL, arguments, status, {}, {"error": {"message": message}}).dead is None
    )


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (200, "Invalid API key"),
        (200, "You are not subscribed to this API."),
        (404, "Account subscription expired"),
        (422, "Quota exceeded"),
        (403, "Daily limit exceeded"),
    ],
)
def test_an_account_error_with_a_mismatched_status_blocks_no_tool(status, message):
    attempt = classify_response(TOOL, {"id": 7}, status, {}, {"message": message})
    assert (attempt.kind, attempt.dead) == ("rejected", None)


def test_an_operation_on_keys_reports_on_the_key_that_it_was_given():
    tool = TOOL.model_copy(update={"operation": "getApiKey"})
    assert classify_response(tool, {"id": 7}, 403, {}, "API key has expired").dead is None


def test_an_error_caused_by_an_argument_blocks_no_tool():
    takes_key = TOOL.model_copy(update={"parameters": {"properties": {"api_key": {}}}})
    echoed = "You are not subscribed to this API"
    attempts = [
        classify_response(takes_key, {"api_key": "x"}, 401, {}, "Invalid API key"),
        classify_response(TOOL, {"q": echoed}, 404, {}, f"nothing found for {echoed}"),
        classify_response(TOOL, {"id": "a b"}, 404, {}, "Endpoint '/b/a b' does not exist"),
    ]
    assert [(attempt.kind, attempt.dead) for attempt in attempts] == [("rejected", None)] * 3


def test_a_retry_delay_is_parsed_in_every_format():
    now = time.time()
    exhausted = {"x-ratelimit-remaining": "0"}
    header_sets = [
        {"retry-after": "20"},
        {"retry-after": formatdate(1020, usegmt=True), "date": formatdate(1000, usegmt=True)},
        exhausted | {"x-ratelimit-reset": "20"},
        exhausted | {"x-ratelimit-reset": f"{now + 20:.0f}"},
        exhausted | {"x-ratelimit-reset": f"{(now + 20) * 1000:.0f}"},
    ]
    assert [
        rate_limit_headers.get_retry_after_s(headers) for headers in header_sets
    ] == pytest.approx([20] * 5, abs=5)


@given(st.text() | st.floats().map(str) | st.just("Mon, 01 Jan 99999 00:00:00 GMT"))
def test_any_header_value_gives_a_bounded_delay(text):
    headers = dict.fromkeys(["retry-after", "date", "x-ratelimit-requests-reset"], text)
    assert (
        0
        <= (rate_limit_headers.get_retry_after_s(headers) or 0)
        <= rate_limit_headers.MAX_RETRY_AFTER_S
    )
    assert (
        0
        <= (rate_limit_headers.get_quota_reset_s(headers) or 0)
        <= rate_limit_headers.MAX_QUOTA_RESET_S
    )
