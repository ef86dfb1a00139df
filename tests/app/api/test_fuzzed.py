import os
import sys

from app.catalog import loading
from app.catalog.errors import SourceUnreachableError
from tests.support.commands import build_environment, run_process

EXAMPLES = os.environ.get("TOOLSOLVE_FUZZ_EXAMPLES", "10")


async def test_no_request_generated_from_the_openapi_document_gets_a_server_error(
    shop_service, model, monkeypatch, tmp_path
):
    async def refuse_connection(*_):
        raise SourceUnreachableError("generated URLs are not fetched")

    monkeypatch.setattr(loading, "fetch_document", refuse_connection)
    monkeypatch.setattr(loading, "read_mcp", refuse_connection)
    model.script = lambda _: "Yes."
    options = ("--checks=not_a_server_error", f"--max-examples={EXAMPLES}", "--seed=1")
    phases = "examples,fuzzing" if EXAMPLES == "10" else "examples,coverage,fuzzing,stateful"

    run = await run_process(
        *(sys.executable, "-m", "schemathesis.cli", "run", f"{shop_service.base_url}/openapi.json"),
        *(*options, f"--phases={phases}"),
        env=build_environment(),
        cwd=tmp_path,
    )

    assert run.code == 0, run.stdout + run.stderr
    assert model.requests
