"""The questions that the `json` dialect's prompts were tuned on. Scores here are optimistic."""

from typing import Annotated, Literal

from fastapi import HTTPException, Query
from pydantic import BaseModel

from bench.answers.questions import Question, create_api, filter_rows, get_row
from toolsolve.server.demo.api import api as demo

# Numeric ids, wrapped lists and no response schemas.
shop = create_api("shop")
CUSTOMERS = [
    {"id": 17, "name": "Maria Okafor", "email": "maria@okafor.example", "tier": "gold"},
    {"id": 23, "name": "Tom Berg", "email": "tb@north.example", "tier": "basic"},
]
ORDERS = {
    5001: {"id": 5001, "customer_id": 17, "status": "shipped", "total": 84.25},
    5002: {"id": 5002, "customer_id": 23, "status": "cancelled", "total": 19.9},
}
PRODUCTS = [{"sku": "KT-204", "name": "Steel kettle", "price": 39}]


@shop.get("/customers", summary="Search customers by name")
def searchCustomers(q: str, limit: int = 10):
    return {"items": filter_rows(CUSTOMERS, "name", q)[:limit]}


@shop.get("/customers/{customerId}", summary="Get a customer")
def getCustomer(customerId: int):
    return get_row({row["id"]: row for row in CUSTOMERS}, customerId)


@shop.get("/customers/{customerId}/orders", summary="List a customer's orders")
def listOrders(customerId: int, status: Literal["shipped", "cancelled"] | None = None):
    rows = [row for row in ORDERS.values() if row["customer_id"] == customerId]
    return {"items": [row for row in rows if status in (None, row["status"])]}


@shop.get("/orders/{orderId}", summary="Get an order")
def getOrder(orderId: int):
    return get_row(ORDERS, orderId)


@shop.get("/products", summary="Find products by name, with their prices")
def findProducts(name: str):
    return {"items": filter_rows(PRODUCTS, "name", name)}


@shop.get("/stock/{sku}", summary="Units in stock for a product")
def getStock(sku: str):
    return get_row({"KT-204": {"sku": "KT-204", "units": 126}}, sku)


# Names as keys, with response schemas.
staff = create_api("staff")


class Employee(BaseModel):
    name: str
    title: str
    department: str
    manager: str
    extension: int


class Department(BaseModel):
    name: str
    floor: int
    budget: int


EMPLOYEES = {
    "Priya Nair": ("Analyst", "Finance", "Owen Clark", 4410),
    "Owen Clark": ("Controller", "Finance", "Lena Fox", 4172),
    "Sam Ito": ("Designer", "Product", "Lena Fox", 4388),
}


@staff.get("/employee", summary="Look up an employee")
def get_employee(name: Annotated[str, Query(description="Full name")]) -> Employee:
    return dict(zip(Employee.model_fields, (name, *get_row(EMPLOYEES, name)), strict=True))


@staff.get("/department", summary="Look up a department")
def get_department(name: Annotated[str, Query(description="Department name")]) -> Department:
    floor, budget = get_row({"Finance": (6, 480000), "Product": (11, 925000)}, name)
    return Department(name=name, floor=floor, budget=budget)


@staff.get("/leave", summary="Days of leave that an employee has left")
def get_leave(name: str):
    raise HTTPException(403, "You are not subscribed to this endpoint")


@staff.get("/hr", summary="An employee's HR record, with leave and start date")
def get_record(name: str):
    return get_row({"Sam Ito": {"leave_days": 13, "started": "2019-04-01"}}, name)


# Coordinates, codes and nested replies.
sky = create_api("sky")


@sky.get("/forecast", summary="Current weather at a position")
def current_weather(lat: float, lon: float):
    now = get_row({"48.31,14.29": (17.5, 22)}, f"{lat},{lon}")
    return {"current": {"temperature_c": now[0], "wind_kmh": now[1]}, "source": "station"}


@sky.get("/geocode", summary="Coordinates of a town")
def geocode(town: str):
    return {"results": [get_row({"Linz": {"name": "Linz", "lat": 48.31, "lon": 14.29}}, town)]}


@sky.get("/airports/{code}", summary="Details of an airport")
def airport(code: str):
    return get_row({"TRD": {"name": "Trondheim", "runways": 1, "elevation_ft": 56}}, code)


@sky.get("/flights/{number}", summary="Status and route of a flight")
def flight(number: str):
    return get_row({"SK332": {"from": "OSL", "to": "TRD", "gate": "A14", "delay_min": 25}}, number)


APIS = {"demo": demo, "shop": shop, "staff": staff, "sky": sky}
QUESTIONS = [
    Question("demo", "What is the flight distance from Oslo to Rome?", 2006),
    Question("demo", "Which currency does Japan use?", "yen"),
    Question("demo", "How many miles is 42 kilometres?", 26.0976),
    Question("shop", "What is the status of order 5002?", "cancelled"),
    Question("shop", "What is the email of the customer who placed order 5001?", "okafor.example"),
    Question("shop", "How many steel kettles are in stock?", 126),
    Question("shop", "What was the total of Tom Berg's order?", 19.9),
    Question("shop", "Which tier is Maria Okafor in?", "gold"),
    Question("staff", "Who manages Sam Ito?", "Lena Fox"),
    Question("staff", "On which floor is Priya Nair's department?", 6),
    Question("staff", "What is the extension of Priya Nair's manager?", 4172),
    Question("staff", "How many days of leave does Sam Ito have left?", 13),
    Question("staff", "Tell me the budget of the department where Sam Ito works.", 925000),
    Question("sky", "How windy is it in Linz?", 22),
    Question("sky", "Which gate does flight SK332 leave from?", "A14"),
    Question("sky", "What is the elevation of the airport where flight SK332 lands?", 56),
]
