import pytest

from app.catalog.names import build_tool_name
from app.catalog.readers.effects import has_side_effects
from tests.support.sources import build_openapi_document, build_tool_file, read_source


@pytest.mark.parametrize(
    ("operation", "name"),
    [
        ("getPetById", "getpetbyid_for_t"),
        ("/v1/__Search (all)", "v1_search_all_for_t"),
        ("3 day forecast", "get_3_day_forecast_for_t"),
        ("ID", "is_id_for_t"),
        ("天气 x^2", "天气_x^2_for_t"),
        ("a" + "b" * 70, "b" * 58 + "_for_t"),
    ],
)
def test_names_follow_toolbench(operation, name):
    assert build_tool_name(operation, "t") == name


def test_a_collision_suffix_is_independent_of_other_operations():
    def list_names(*paths, **options):
        document = build_openapi_document(
            {path: {"get": {"operationId": "same"}} for path in paths}
        )
        return [tool.name for tool in read_source(document, **options).tools]

    first, _, third = list_names("/a", "/b", "/c")
    assert first == "same_for_s"
    assert list_names("/a", "/c") == [first, third]
    assert list_names("/a", "/c", exclude=["GET /a"]) == [third]


def test_identical_operations_get_unique_names_within_the_length_limit():
    names = {tool.name for tool in read_source(build_tool_file("t", *["x" * 70] * 30)).tools}
    assert len(names) == 30
    assert {len(name) for name in names} == {64}


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("Send SMS", "/sms.do"),
        ("message/delete", "/"),
        ("group/addmember", "/"),
        ("Kirim", "/sendsms"),
        ("message_send", "/"),
        ("", "/orders/{id}/cancel"),
        ("setAddress", "/"),
    ],
)
def test_a_get_with_an_action_name_has_side_effects(name, path):
    assert has_side_effects(name, path)


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("Deleted items", "/deleted"),
        ("Sender details", "/senders"),
        ("Post comments", "/post"),
        ("Get market update", "/update"),
        ("Create QR code", "/create"),
        ("add", "/add"),
        ("Address", "/address"),
        ("Cancellation policy", "/cancellations"),
    ],
)
def test_an_ordinary_read_has_no_side_effects(name, path):
    assert not has_side_effects(name, path)
