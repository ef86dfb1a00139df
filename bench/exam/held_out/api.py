"""The held-out API. Do not read this directory while tuning a solver."""

from typing import Annotated, Literal

from fastapi import HTTPException, Query, Request, Response
from pydantic import BaseModel, Field

from bench.exam.apis.common import (
    create_app,
    get_cursor_page,
    get_linked_page,
    get_row_or_404,
    search_rows,
)
from bench.exam.held_out.data import DEPOTS, DRIVERS, TRIPS, VEHICLES
from bench.exam.question import filter_rows

Fuel = Literal["Diesel", "Electric", "Hybrid"]
PageSize = Annotated[int, Query(ge=1, le=30, description="Maximum records in the response.")]

app = create_app("Roadbook Fleet", "Fleet records: depots, vehicles, drivers and trips.")


class Depot(BaseModel):
    DepotCode: str
    Name: str
    City: str
    ParkingSpaces: int


class Vehicle(BaseModel):
    Plate: str
    Make: str
    FuelType: Fuel
    OdometerKm: int
    DepotCode: str = Field(description="Home depot.")


class VehicleCollection(BaseModel):
    Vehicles: list[Vehicle]
    NextToken: str | None


class Telemetry(BaseModel):
    OdometerKm: int
    FuelLevelPercent: int
    SpeedKph: int


class Driver(BaseModel):
    DriverId: int
    FullName: str
    LicenseNumber: str
    DepotCode: str = Field(description="Home depot.")
    HireYear: int


class Trip(BaseModel):
    TripId: int
    Plate: str
    DriverId: int
    Date: str = Field(description="ISO 8601 date.")
    DistanceKm: int
    TollCost: float


class TripCollection(BaseModel):
    Items: list[Trip]
    TotalCount: int


@app.get("/Depots", summary="Gets all depots.")
def Depots_List() -> list[Depot]:
    return DEPOTS


@app.get("/Vehicles", summary="Gets the vehicles in the fleet.")
def Vehicles_List(
    DepotCode: str | None = None,
    FuelType: Fuel | None = None,
    MaxResults: PageSize = 15,
    NextToken: Annotated[str | None, Query(description="Token from the previous response.")] = None,
) -> VehicleCollection:
    rows = filter_rows(VEHICLES, DepotCode=DepotCode, FuelType=FuelType)
    vehicles, next_token = get_cursor_page(rows, NextToken, MaxResults)
    return VehicleCollection(Vehicles=vehicles, NextToken=next_token)


@app.get("/Vehicles/{Plate}", summary="Gets a vehicle by its license plate.")
def Vehicles_Get(Plate: str) -> Vehicle:
    return get_row_or_404(VEHICLES, Plate=Plate)


@app.get(
    "/Vehicles/{Plate}/Telemetry",
    summary="Gets a vehicle's current odometer, fuel level and speed.",
)
def Vehicles_GetTelemetry(Plate: str) -> Telemetry:
    raise HTTPException(502, "The telematics provider did not respond")


@app.get("/Drivers", summary="Gets the drivers. Results are paginated.")
def Drivers_List(
    request: Request,
    response: Response,
    NameContains: str | None = None,
    DepotCode: str | None = None,
    page: Annotated[int, Query(ge=1)] = 1,
    pageSize: PageSize = 15,
) -> list[Driver]:
    rows = filter_rows(search_rows(DRIVERS, "FullName", NameContains), DepotCode=DepotCode)
    return get_linked_page(rows, page, pageSize, request, response)


@app.get("/Drivers/{DriverId}", summary="Gets a driver.")
def Drivers_Get(DriverId: int) -> Driver:
    return get_row_or_404(DRIVERS, DriverId=DriverId)


@app.get("/Trips", summary="Gets completed trips in date order.")
def Trips_List(
    Plate: str | None = None,
    DriverId: int | None = None,
    Skip: Annotated[int, Query(ge=0, description="Records to skip.")] = 0,
    Take: PageSize = 15,
) -> TripCollection:
    rows = filter_rows(TRIPS, Plate=Plate, DriverId=DriverId)
    return TripCollection(Items=rows[Skip : Skip + Take], TotalCount=len(rows))


@app.get("/Trips/{TripId}", summary="Gets a trip.")
def Trips_Get(TripId: int) -> Trip:
    return get_row_or_404(TRIPS, TripId=TripId)
