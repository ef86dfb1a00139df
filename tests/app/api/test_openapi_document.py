import asyncio
import re
from pathlib import Path

import jsonschema_rs
import pytest

from app.api.openapi import EXAMPLES
from tests.support.model import make_call_response, make_program_response
from tests.support.shop import DOCUMENT

PERCENTAGE_PROGRAM = make_program_response("answer = 2350 * 17 / 100")
CLIENTS_DOC_PATH = Path(__file__).parents[3] / "docs" / "clients.md"


async def test_every_event_of_a_stream_matches_its_documented_schema(shop_service, model):
    model.script = [make_call_response("missing_for_shop", item="tea"), "None."]
    document = (await shop_service.get("/openapi.json")).json()
    responses = document["paths"]["/tasks/{id}/events"]["get"]["responses"]
    schema = responses["200"]["content"]["text/event-stream"]["schema"]
    validator = jsonschema_rs.validator_for(schema | {"components": document["components"]})

    events = await shop_service.list_events(await shop_service.submit_task(solver="dfsdt"))

    assert {"task", "status", "result", "backtrack", "done"} <= {event.name for event in events}
    for event in events:
        validator.validate({"id": event.id, "event": event.name, "data": event.data})
    assert not validator.is_valid({"id": "1", "event": "result", "data": {"type": "result"}})


async def test_the_document_requires_a_key_where_the_middleware_does(service):
    document = (await service.get("/openapi.json")).json()

    assert document["components"]["securitySchemes"]["key"]["scheme"] == "bearer"
    assert document["security"] == [{"key": []}]
    assert "security" not in document["paths"]["/solve"]["post"]
    assert document["paths"]["/healthz"]["get"]["security"] == []


async def test_the_documents_examples_are_answered(service, shop, model):
    model.script = lambda _: PERCENTAGE_PROGRAM
    await service.put("/sources/demo", json={"document": DOCUMENT, "base_url": shop.url})
    schemas = (await service.get("/openapi.json")).json()["components"]["schemas"]

    for example in EXAMPLES.values():
        assert '"status":"answered"' in (await service.post("/solve", json=example)).text
    chat = await service.post("/v1/chat/completions", json=schemas["ChatRequest"]["examples"][0])
    assert chat.json()["toolsolve"]["status"] == "answered"


@pytest.mark.parametrize("library", ["openai", "mcp"])
async def test_the_documented_client_examples_run(service, model, capsys, library):
    model.script = [PERCENTAGE_PROGRAM]
    examples = re.findall(r"```python\n(.*?)```", CLIENTS_DOC_PATH.read_text(), re.DOTALL)
    (code,) = (example for example in examples if f"from {library} import" in example)

    await asyncio.to_thread(exec, code.replace("8000", str(service.base_url.port)), {})

    assert "399.5" in capsys.readouterr().out.splitlines()
