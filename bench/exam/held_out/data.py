"""Seed data of the held-out API. Do not read this directory while tuning a solver."""

from random import Random

from bench.exam.apis.common import generate_names
from bench.exam.question import Row

random = Random(41)
DEPOTS: list[Row] = [
    {
        "DepotCode": f"D{10 + index}",
        "Name": name,
        "City": city,
        "ParkingSpaces": random.randint(20, 90),
    }
    for index, (name, city) in enumerate(
        {
            "Northgate": "Leeds",
            "Riverside": "Bristol",
            "Kingsway": "Cardiff",
            "Oakfield": "Glasgow",
            "Westport": "Belfast",
        }.items()
    )
]
DRIVERS: list[Row] = [
    {
        "DriverId": 700 + 2 * index,
        "FullName": name,
        "LicenseNumber": f"DL{random.randrange(10**6, 10**7)}",
        "DepotCode": random.choice(DEPOTS)["DepotCode"],
        "HireYear": random.randint(2012, 2026),
    }
    for index, name in enumerate(generate_names(random, 52))
]
VEHICLES: list[Row] = [
    {
        "Plate": f"{''.join(random.choices('BCDFGHKLMNPR', k=3))}{random.randint(100, 999)}",
        "Make": random.choice(["Ford", "Volvo", "Renault", "Iveco", "Nissan"]),
        "FuelType": random.choices(["Diesel", "Electric", "Hybrid"], [5, 3, 2])[0],
        "OdometerKm": random.randint(4000, 260000),
        "DepotCode": random.choice(DEPOTS)["DepotCode"],
    }
    for _ in range(73)
]
TRIPS: list[Row] = [
    {
        "TripId": 9001 + index,
        "Plate": random.choice(VEHICLES)["Plate"],
        "DriverId": random.choice(DRIVERS)["DriverId"],
        "Date": f"2026-{1 + index // 52:02}-{1 + index % 52 // 2:02}",
        "DistanceKm": random.randint(12, 640),
        "TollCost": round(random.uniform(1, 45), 2),
    }
    for index in range(260)
]
