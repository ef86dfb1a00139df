"""The demo API, as a source of a test's service."""

import socket
from contextlib import asynccontextmanager

from toolsolve.server.demo.api import api
from toolsolve.server.gateway import serve_app
from toolsolve.server.network import get_local_url

JOIN_QUESTION = "How many cities are in countries that use the euro or the US dollar?"
JOIN_PROGRAM = """```python
currencies = {c["name"]: c["currency"] for c in list_countries()}
answer = sum(currencies[c["country"]] in ("euro", "US dollar") for c in list_cities())
```"""


@asynccontextmanager
async def serve_demo_source(service):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        async with serve_app(api, listener, 0):
            source = {"document": api.openapi(), "base_url": get_local_url(listener)}
            (await service.put("/sources/demo", json=source)).raise_for_status()
            yield
