"""The demo's operations. Names and responses are short and flat, to suit a small model."""

from datetime import datetime
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from fastapi import FastAPI, HTTPException, Query
from pydantic import BaseModel

from toolsolve.server.demo.cities import CAPITALS_BY_COUNTRY, CITIES, CITIES_BY_NAME, City

PAGE_SIZE = 20
PageNumber = Annotated[int, Query(ge=1)]

type Unit = Literal["kilometres", "miles", "metres", "feet", "kilograms", "pounds"]
METERS_PER_UNIT = {"kilometres": 1000, "miles": 1609.344, "metres": 1, "feet": 0.3048}
KILOGRAMS_PER_UNIT = {"kilograms": 1, "pounds": 0.45359237}

api = FastAPI(
    title="demo",
    description="Facts about countries and cities, and a unit converter.",
    generate_unique_id_function=lambda route: route.name,
)


class Country(BaseModel):
    capital: str
    currency: str


class CityRow(BaseModel):
    name: str
    country: str
    latitude: float
    longitude: float


class CountryRow(BaseModel):
    name: str
    capital: str
    currency: str


class Page[Row](BaseModel):
    items: list[Row]
    total: int


class Clock(BaseModel):
    time: str
    weekday: str
    date: str


class Distance(BaseModel):
    kilometres: int


class Quantity(BaseModel):
    value: float
    unit: str


def find_city(name: str, cities: dict[str, City]) -> City:
    # Models often write a city as "Oslo, Norway".
    if city := cities.get(name.partition(",")[0].strip().casefold()):
        return city
    raise HTTPException(404, f"The demo does not know {name}.")


def build_page[Row](rows: list[Row], page: int) -> Page[Row]:
    return Page(items=rows[(page - 1) * PAGE_SIZE : page * PAGE_SIZE], total=len(rows))


@api.get("/cities", summary="Lists cities.")
async def list_cities(page: PageNumber = 1) -> Page[CityRow]:
    return build_page([CityRow.model_validate(vars(city)) for city in CITIES], page)


@api.get("/countries", summary="Lists countries.")
async def list_countries(page: PageNumber = 1) -> Page[CountryRow]:
    rows = [
        CountryRow(name=city.country, capital=city.name, currency=city.currency)
        for _, city in sorted(CAPITALS_BY_COUNTRY.items())
    ]
    return build_page(rows, page)


@api.get("/country", summary="Gives a country's capital and currency.")
async def country_facts(country: str) -> Country:
    capital = find_city(country, CAPITALS_BY_COUNTRY)
    return Country(capital=capital.name, currency=capital.currency)


@api.get("/time", summary="Gives the time and date in a city now.")
async def local_time(city: str) -> Clock:
    now = datetime.now(ZoneInfo(find_city(city, CITIES_BY_NAME).timezone))
    return Clock(time=f"{now:%H:%M}", weekday=f"{now:%A}", date=f"{now:%Y-%m-%d}")


@api.get("/flight", summary="Gives the flight distance between two cities. Fails on purpose.")
async def flight_distance(from_city: str, to_city: str) -> Distance:
    raise HTTPException(503, "This operation always fails, to show how a search backtracks.")


@api.get("/distance", summary="Gives the distance between two cities on the map.")
async def map_distance(from_city: str, to_city: str) -> Distance:
    start, end = find_city(from_city, CITIES_BY_NAME), find_city(to_city, CITIES_BY_NAME)
    return Distance(kilometres=round(start.compute_distance_km(end)))


@api.get("/convert", summary="Converts a length or a weight to another unit.")
async def convert_units(
    value: Annotated[float, Query(allow_inf_nan=False)], from_unit: Unit, to_unit: Unit
) -> Quantity:
    for factors in (METERS_PER_UNIT, KILOGRAMS_PER_UNIT):
        if from_unit in factors and to_unit in factors:
            converted = value * factors[from_unit] / factors[to_unit]
            return Quantity(value=float(f"{converted:.6g}"), unit=to_unit)
    raise HTTPException(422, f"{from_unit} cannot be converted to {to_unit}.")
