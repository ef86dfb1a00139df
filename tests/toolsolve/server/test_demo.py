import httpx2
import pytest

from tests.support.demo import JOIN_PROGRAM, JOIN_QUESTION, serve_demo_source
from toolsolve.server.demo.api import api
from toolsolve.server.demo.cities import CITIES


@pytest.fixture
async def demo():
    async with httpx2.AsyncClient(
        transport=httpx2.ASGITransport(api), base_url="http://demo"
    ) as demo:
        yield demo


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("/country?country=australia", {"capital": "Canberra", "currency": "Australian dollar"}),
        ("/distance?from_city=London&to_city=Paris, France", {"kilometres": 343}),
        ("/convert?value=1&from_unit=miles&to_unit=feet", {"value": 5280, "unit": "feet"}),
    ],
)
async def test_operations_return_correct_values(demo, url, expected):
    assert (await demo.get(url)).json() == expected


@pytest.mark.parametrize(
    ("url", "status"),
    [
        ("/flight?from_city=Oslo&to_city=Rome", 503),
        ("/time?city=Atlantis", 404),
        ("/convert?value=1&from_unit=miles&to_unit=pounds", 422),
    ],
)
async def test_errors_have_a_status_and_a_message(demo, url, status):
    response = await demo.get(url)
    assert response.status_code == status
    assert response.json()["detail"].endswith(".")


async def test_every_city_has_a_time_zone_and_every_country_a_capital(demo):
    for city in CITIES:
        assert (await demo.get("/time", params={"city": city.name})).is_success
        assert (await demo.get("/country", params={"country": city.country})).is_success


async def test_a_join_is_answered_from_every_page_of_both_lists(service, model):
    model.script = [JOIN_PROGRAM]
    async with serve_demo_source(service):
        task = await service.solve(JOIN_QUESTION)

    assert (task["answer"], task["usage"]["tool_calls"]) == ("16", 6)
    assert "def list_cities() -> list[City]:" in model.requests[0]["messages"][-1]["content"]
