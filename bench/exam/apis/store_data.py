"""Seed data of the online store."""

from itertools import product
from random import Random

from bench.exam.apis.common import generate_names
from bench.exam.question import Row

random = Random(11)
CITIES = ["Denver", "Austin", "Portland", "Chicago", "Boston", "Seattle"]
ITEMS = {
    "kitchen": ["Kettle", "Skillet", "Teapot", "Colander"],
    "garden": ["Planter", "Trowel", "Lantern", "Birdbath"],
    "office": ["Desk Lamp", "Bookend", "Stapler", "Pen Holder"],
}
CUSTOMERS: list[Row] = [
    {
        "id": 301 + index,
        "name": name,
        "email": f"{name.split()[1].lower()}{random.randint(10, 99)}@{name[:3].lower()}.example",
        "city": random.choice(CITIES),
        "tier": random.choices(["basic", "silver", "gold"], [6, 3, 1])[0],
    }
    for index, name in enumerate(generate_names(random, 64))
]
PRODUCTS: list[Row] = [
    {
        "sku": f"{category[:2].upper()}-{100 + 7 * index}",
        "name": f"{material} {item}",
        "category": category,
        "price": round(random.randint(8, 120) + random.choice([0.25, 0.49, 0.95]), 2),
        "stock": 0 if random.random() < 0.1 else random.randint(3, 400),
    }
    for category, items in ITEMS.items()
    for index, (material, item) in enumerate(product(["Steel", "Copper", "Brass", "Enamel"], items))
]


def generate_order(order_id: int) -> Row:
    item, quantity = random.choice(PRODUCTS), random.randint(1, 6)
    return {
        "id": order_id,
        "customer_id": random.choice(CUSTOMERS)["id"],
        "sku": item["sku"],
        "quantity": quantity,
        "total": round(item["price"] * quantity, 2),
        "status": random.choices(["pending", "shipped", "delivered", "refunded"], [2, 3, 6, 1])[0],
        "ordered_on": f"2026-{1 + (order_id - 5001) // 40:02}-{1 + (order_id - 5001) % 40 // 2:02}",
    }


ORDERS = [generate_order(order_id) for order_id in range(5001, 5241)]
SHIPMENTS: list[Row] = [
    {
        "order_id": order["id"],
        "carrier": random.choice(["UPS", "FedEx", "DHL", "USPS"]),
        "tracking_number": f"TRK{random.randrange(10**7, 10**8)}",
    }
    for order in ORDERS
    if order["status"] in ("shipped", "delivered")
]
