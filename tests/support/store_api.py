"""A mock API with paged lists to join, for tests of programs. It records its requests."""

import asyncio

from aiohttp import web

from tests.support.sources import build_json_body, build_openapi_document, build_parameter

INTEGER, STRING = {"type": "integer"}, {"type": "string"}
STATUS = {"type": "string", "enum": ["open", "paid", "refunded"]}
PAGE_SIZE_CAP = 20
CUSTOMERS = [
    {"id": 700 + index, "name": name, "country": country}
    for index, (name, country) in enumerate(
        [("Ada Okafor", "Nigeria"), ("Bo Lind", "Sweden"), ("Cy Berg", "Sweden")]
    )
]
ORDERS = [
    {
        "id": 1000 + index,
        "customer_id": 700 + index % 3,
        "status": "open" if index % 4 else "paid",
        "total": 10 + index,
    }
    for index in range(65)
]
MANUAL = "Returns are accepted for 30 days. " + "Keep the receipt and the packaging. " * 10


def build_object_schema(**properties):
    return {"type": "object", "properties": properties}


def build_operation(name, response=None, /, **schemas):
    """Describe an operation. `id` is a required parameter, and the others are optional."""
    parameters = [
        build_parameter(key, schema=schema, required=key == "id") for key, schema in schemas.items()
    ]
    operation = {"operationId": name, "summary": name.replace("_", " "), "parameters": parameters}
    return operation | ({"responses": {"200": build_json_body(response)}} if response else {})


CUSTOMER = build_object_schema(id=INTEGER, name=STRING, country=STRING)
ORDER = build_object_schema(id=INTEGER, customer_id=INTEGER, status=STATUS, total=INTEGER)
READS = [
    build_operation("list_customers", {"type": "array", "items": CUSTOMER}, name=STRING),
    build_operation(
        "list_orders",
        build_object_schema(items={"type": "array", "items": ORDER}, total=INTEGER),
        status=STATUS,
        customer_id=INTEGER,
        page=INTEGER,
        per_page=INTEGER,
    ),
    build_operation("get_customer", CUSTOMER, id=INTEGER),
    build_operation("get_rates", {"type": "object", "additionalProperties": {"type": "number"}}),
    build_operation("get_parcel", id=INTEGER),
    build_operation("get_export"),
    build_operation("get_manual"),
]
DOCUMENT = build_openapi_document(
    {f"/{operation['operationId']}": {"get": operation} for operation in READS}
    | {"/cancel_order": {"post": build_operation("cancel_order", id=INTEGER)}}
)


def filter_rows(rows, query):
    return [row for row in rows if all(str(row.get(k, v)) == v for k, v in query.items())]


class StoreApi:
    def __init__(self):
        self.url = ""
        self.received = []
        """The operation and query of each request."""
        self.overrides = {}
        """An async function of the query, by operation. Unless None, its result is the response."""
        self.export_states = ["running", "running", "done"]

    async def start(self, servers):
        self.url = await servers.start([web.route("*", "/{operation}", self.handle_request)])
        return self

    async def register_source(self, service, **options):
        source = {"document": DOCUMENT, "base_url": self.url}
        response = await service.put("/sources/store", json=source, **options)
        assert response.is_success, response.text

    def list_queries(self, operation):
        return [query for name, query in self.received if name == operation]

    def fail_operation(self, operation, status, message="the ledger is locked", **matching_query):
        async def build_failure(query):
            if matching_query.items() <= query.items():
                return web.json_response({"message": message}, status=status)
            return None

        self.overrides[operation] = build_failure

    def require_concurrency(self, operation, request_count):
        """Delay each response until `request_count` requests are in progress."""
        barrier = asyncio.Barrier(request_count)

        async def wait_for_others(_):
            await barrier.wait()

        self.overrides[operation] = wait_for_others

    async def handle_request(self, request):
        operation, query = request.match_info["operation"], dict(request.query)
        self.received.append((operation, query))
        if (override := self.overrides.get(operation)) and (
            response := await override(query)
        ) is not None:
            return response
        if (body := self.build_body(operation, query)) is None:
            return web.json_response({"message": "no such record"}, status=404)
        return web.json_response(body)

    def build_body(self, operation, query):
        match operation:
            case "list_customers":
                return filter_rows(CUSTOMERS, query)
            case "list_orders":
                rows = filter_rows(ORDERS, query)
                size = min(int(query.get("per_page", 10)), PAGE_SIZE_CAP)
                offset = (int(query.get("page", 1)) - 1) * size
                return {"items": rows[offset : offset + size], "total": len(rows)}
            case "get_customer":
                return next(iter(filter_rows(CUSTOMERS, query)), None)
            case "get_rates":
                return {"SEK": 11.5, "NGN": 1600.25}
            case "get_parcel":
                scans = {"2026-03-01": "Gothenburg", "2026-03-02": "Lagos"}
                return {"weight_grams": 2 * int(query["id"]), "courier": "Zephyr", "scans": scans}
            case "get_export":
                return {"state": self.export_states.pop(0)}
            case "get_manual":
                return {"text": MANUAL}
        return {"cancelled": int(query["id"])}
