from signal import SIGTERM

import pytest
from aiohttp import web

from tests.support.commands import TOOLSOLVE, build_environment, start_process
from tests.support.service import run_gateway


async def test_a_worker_exports_a_task_span_that_holds_its_calls(settings, model, servers):
    otlp = pytest.importorskip("opentelemetry.proto.collector.trace.v1.trace_service_pb2")
    bodies = []

    async def collect_spans(request):
        bodies.append(await request.read())
        return web.Response()

    env = build_environment(
        redis_url=settings.redis_url, model_url=model.url, data_dir=settings.data_dir
    )
    env["OTEL_EXPORTER_OTLP_ENDPOINT"] = await servers.start(
        [web.post("/v1/traces", collect_spans)]
    )
    model.script = [
        "```python\nanswer = secret\n```",
        "```python\nanswer = calculator(expression='6 * 7')\n```",
    ]
    async with (
        run_gateway(settings) as service,
        start_process(*TOOLSOLVE, "worker", env=env) as worker,
    ):
        task = await service.solve("What is the secret?")
        assert await worker.stop(SIGTERM) == 0

    exported = otlp.ExportTraceServiceRequest.FromString(b"".join(bodies))
    *children, root = [
        span for batch in exported.resource_spans for span in batch.scope_spans[0].spans
    ]
    names = [span.name for span in children]
    assert names == ["chat", "run_program", "chat", "execute_tool calculator", "run_program"]
    _, failed_program, reply, _, program = children
    assert (failed_program.status.code, program.status.code) == (2, 0)
    assert program.start_time_unix_nano == pytest.approx(reply.end_time_unix_nano, abs=1000, rel=0)
    assert {span.parent_span_id for span in children} == {root.span_id}
    attributes = {item.key: item.value.string_value for item in root.attributes}
    assert attributes["toolsolve.task.id"] == task["id"]
    assert attributes["toolsolve.task.status"] == "answered"
    assert b"secret" not in b"".join(bodies)
