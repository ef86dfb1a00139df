"""The demo's city data, loaded from `cities.csv`."""

import csv
from dataclasses import dataclass
from math import asin, cos, radians, sin, sqrt
from pathlib import Path

from pydantic import TypeAdapter

EARTH_RADIUS_KM = 6371


@dataclass(frozen=True)
class City:
    name: str
    country: str
    capital: bool
    currency: str
    latitude: float
    longitude: float
    timezone: str

    def compute_distance_km(self, other: City) -> float:
        """Return the great-circle distance to `other` in kilometers, by the haversine formula."""
        start_latitude, end_latitude = radians(self.latitude), radians(other.latitude)
        longitude_delta = radians(other.longitude - self.longitude)
        haversine = sin((end_latitude - start_latitude) / 2) ** 2
        haversine += cos(start_latitude) * cos(end_latitude) * sin(longitude_delta / 2) ** 2
        return 2 * EARTH_RADIUS_KM * asin(sqrt(haversine))


_rows = csv.DictReader(Path(__file__).with_name("cities.csv").read_text("utf-8").splitlines())
CITIES = TypeAdapter(list[City]).validate_python(_rows)
CITIES_BY_NAME = {city.name.casefold(): city for city in CITIES}
CAPITALS_BY_COUNTRY = {city.country.casefold(): city for city in CITIES if city.capital}
