"""The README's install commands give a working service outside the checkout."""

import os
import subprocess

import pytest

from tests.support.commands import BIN, build_environment, start_process
from tests.support.data import ROOT
from tests.support.model import make_call_response

PYTHON_VERSION = (ROOT / ".python-version").read_text().strip()

pytestmark = pytest.mark.skipif(
    not os.environ.get("CI"), reason="installs from the package index; set CI=true"
)


def run_uv(*arguments, directory):
    env = os.environ | {"UV_TOOL_DIR": directory / "tools", "UV_TOOL_BIN_DIR": directory / "bin"}
    subprocess.run([BIN / "uv", "--quiet", *arguments], cwd=directory, env=env, check=True)


@pytest.fixture(params=["wheel", "git"])
def executable(request, tmp_path):
    requirement = f"git+{ROOT.as_uri()}"
    if request.param == "wheel":
        run_uv("build", "--python", PYTHON_VERSION, "--out-dir", ".", ROOT, directory=tmp_path)
        [requirement] = tmp_path.glob("*.whl")
    run_uv("tool", "install", "--python", PYTHON_VERSION, requirement, directory=tmp_path)
    return tmp_path / "bin" / "toolsolve"


async def test_an_installed_service_answers_from_the_demo(executable, model, tmp_path):
    model.script = [make_call_response("country_facts_for_demo", country="Kenya"), "The shilling."]
    env = build_environment(model_url=model.url, dialect="tools", data_dir=tmp_path / "data")
    # With no Redis on PATH, the bundled one must start.
    env |= {"PATH": str(executable.parent), "PYTHONPATH": ""}

    async with (
        start_process(executable, "serve", "--demo", "--port", "0", env=env, cwd=tmp_path) as serve,
        await serve.create_client() as service,
    ):
        task = await service.solve("Which currency does Kenya use?", solver="dfsdt")
        console = await service.get("/")

    assert task["answer"] == "The shilling."
    assert "Kenyan shilling" in str(model.requests[-1])
    assert "<title>" in console.text
