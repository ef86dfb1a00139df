"""An online store: snake_case, page numbers with an undocumented cap, offsets and Link headers."""

from typing import Annotated, Literal

from fastapi import HTTPException, Query, Request, Response
from pydantic import BaseModel, Field

from bench.exam.apis.common import (
    create_app,
    get_linked_page,
    get_page,
    get_row_or_404,
    search_rows,
)
from bench.exam.apis.store_data import CUSTOMERS, ORDERS, PRODUCTS, SHIPMENTS
from bench.exam.question import filter_rows

UNDOCUMENTED_MAX_PAGE_SIZE = 20
Category = Literal["kitchen", "garden", "office"]
OrderStatus = Literal["pending", "shipped", "delivered", "refunded"]
Page = Annotated[int, Query(ge=1, description="Page number.")]
PerPage = Annotated[int, Query(ge=1, description="Results per page.")]
Offset = Annotated[int, Query(ge=0, description="Number of results to skip.")]
Limit = Annotated[int, Query(ge=1, le=50, description="Maximum number of results.")]

app = create_app("Harbor Supply", "Customers, orders, products and shipments of your store.")


class Customer(BaseModel):
    id: int
    name: str
    email: str
    city: str
    tier: Literal["basic", "silver", "gold"]


class Product(BaseModel):
    sku: str
    name: str
    category: Category
    price: float = Field(description="Unit price in USD.")
    stock: int = Field(description="Units in stock.")


class Order(BaseModel):
    id: int
    customer_id: int
    sku: str
    quantity: int
    total: float = Field(description="Order total in USD.")
    status: OrderStatus
    ordered_on: str = Field(description="YYYY-MM-DD")


class OrderList(BaseModel):
    orders: list[Order]
    total_count: int


class Shipment(BaseModel):
    order_id: int
    carrier: str
    tracking_number: str


class ShipmentList(BaseModel):
    shipments: list[Shipment]
    total_count: int


class Tracking(Shipment):
    current_location: str
    signed_by: str | None


@app.get("/customers", summary="List customers")
def list_customers(
    search: Annotated[str | None, Query(description="Part of the customer's name.")] = None,
    city: str | None = None,
    page: Page = 1,
    per_page: PerPage = 10,
) -> list[Customer]:
    rows = search_rows(search_rows(CUSTOMERS, "name", search), "city", city)
    return get_page(rows, page, min(per_page, UNDOCUMENTED_MAX_PAGE_SIZE))


@app.get("/customers/{customer_id}", summary="Retrieve a customer")
def get_customer(customer_id: int) -> Customer:
    return get_row_or_404(CUSTOMERS, id=customer_id)


@app.get("/orders", summary="List orders, oldest first")
def list_orders(
    customer_id: int | None = None,
    status: OrderStatus | None = None,
    offset: Offset = 0,
    limit: Limit = 20,
) -> OrderList:
    rows = filter_rows(ORDERS, customer_id=customer_id, status=status)
    return OrderList(orders=rows[offset : offset + limit], total_count=len(rows))


@app.get("/orders/{order_id}", summary="Retrieve an order")
def get_order(order_id: int) -> Order:
    return get_row_or_404(ORDERS, id=order_id)


@app.get("/products", summary="List products")
def list_products(
    request: Request,
    response: Response,
    search: Annotated[str | None, Query(description="Part of the product's name.")] = None,
    category: Category | None = None,
    page: Page = 1,
) -> list[Product]:
    """The Link header points to the next page."""
    rows = filter_rows(search_rows(PRODUCTS, "name", search), category=category)
    return get_linked_page(rows, page, 15, request, response)


@app.get("/products/{sku}", summary="Retrieve a product by SKU")
def get_product(sku: str) -> Product:
    return get_row_or_404(PRODUCTS, sku=sku)


@app.get("/shipments", summary="List shipments")
def list_shipments(offset: Offset = 0, limit: Limit = 20) -> ShipmentList:
    return ShipmentList(shipments=SHIPMENTS[offset : offset + limit], total_count=len(SHIPMENTS))


@app.get("/orders/{order_id}/tracking", summary="Get live tracking details for an order")
def get_tracking(order_id: int) -> Tracking:
    raise HTTPException(503, "The carrier gateway is unavailable")
