import json

from tests.support.data import get_public_data
from tests.support.sources import build_tool_file, read_single_tool, read_source
from workers.tools.transports.http.request import build_request

FORECAST = {
    "name": "3 Day Forecast",
    "url": "https://sky.p.rapidapi.com/{cityName}/{day}?units=metric&q={q}",
    "description": None,
    "required_parameters": [
        {"name": "cityname", "type": "string", "default": "Oslo"},
        {"name": "from", "type": "NUMBER", "description": "Latitude", "default": 59.9},
    ],
    "optional_parameters": [
        {"name": "units", "type": "ENUM", "default": ""},
        {"name": "Units", "type": "BOOLEAN", "default": False},
        {"name": "q"},
    ],
    "test_endpoint": {"days": [{"rain": 0.5}]},
}


def test_irregular_parameters_become_a_schema_in_declaration_order():
    tool = read_single_tool(build_tool_file("sky", FORECAST))
    assert tool.name == "get_3_day_forecast_for_sky"
    assert [
        (name, schema["type"], schema.get("examples"))
        for name, schema in tool.parameters["properties"].items()
    ] == [
        ("cityname", "string", ["Oslo"]),
        ("is_from", "number", [59.9]),
        ("units", "string", None),
        ("units_2", "boolean", [False]),
        ("q", "string", None),
        ("day", "string", None),
    ]
    assert tool.parameters["required"] == ["cityname", "is_from", "day"]
    assert tool.response == {"days": [{"rain": "number"}]}


def test_arguments_are_sent_under_their_wire_names():
    endpoint = read_single_tool(
        build_tool_file("sky", FORECAST), base_url="http://proxy/p/"
    ).endpoint

    def build_url(**arguments):
        return str(build_request(endpoint, {"cityname": "Oslo", "day": "1", **arguments}).url)

    assert build_url(is_from=59.9) == "http://proxy/p/Oslo/1?units=metric&from=59.9"
    assert build_url(units="si", q="a&b") == "http://proxy/p/Oslo/1?q=a%26b&units=si"


def test_a_directory_loads_included_apis_and_reports_invalid_ones(tmp_path):
    wrong_host = {"name": "wrong_host", "url": "https://sky.p.rapidapi.com.evil.test/x"}
    (tmp_path / "Weather").mkdir()
    (tmp_path / "Weather/sky.json").write_text(
        json.dumps(build_tool_file("sky", "now", wrong_host))
    )
    (tmp_path / "Weather/sea.json").write_text(json.dumps(build_tool_file("sea", "tide")))
    (tmp_path / "Weather/truncated.json").write_text("{")
    (tmp_path / "README.md").write_text("Our tools")

    source = read_source(tmp_path, include=["sky"])

    assert [tool.endpoint.toolbench for tool in source.tools] == [("Weather", "sky", "now")]
    wrong_host, malformed = source.skipped
    assert "differs from the file's host" in wrong_host.reason
    assert malformed.operation.endswith("Weather/truncated.json")


def test_the_real_catalog_loads_and_gets_with_side_effects_are_writes():
    source = read_source(get_public_data("toolbench/tools"))
    writes = {tool.name for tool in source.tools if tool.writes}
    assert (len(source.tools), len(source.skipped)) == (16_308, 152)
    assert {"send_sms_for_sms_v2", "message_read_for_zipwhip", "group_save_for_zipwhip"} <= writes
    assert "conversation_list_for_zipwhip" not in writes
    assert len(writes) < 200
