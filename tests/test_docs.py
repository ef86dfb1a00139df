"""The documentation's examples run as written, and its links resolve."""

import json
import re

from app.core.settings import Settings
from tests.support.commands import TOOLSOLVE, build_environment, run_process, start_process
from tests.support.data import ROOT
from tests.support.model import make_program_response

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def extract_commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    lines = "".join(blocks).replace("\\\n", "").splitlines()
    return [line for line in lines if line.startswith(("curl", "toolsolve"))]


def build_reply(request):
    asks_for_program = "```python" in request["messages"][0]["content"]
    return make_program_response("answer = 'Nairobi'") if asks_for_program else "It is Nairobi."


async def test_the_readmes_commands_and_the_request_examples_run(model, tmp_path):
    model.script = build_reply
    env = build_environment(model_url=model.url, dialect="tools", data_dir=tmp_path)
    examples = extract_commands("README.md") + extract_commands("docs/http.md")
    assert len(examples) >= 6

    async with start_process(*TOOLSOLVE, "serve", "--demo", "--port", "0", env=env) as serve:
        url = (await serve.wait_for_output(r"ready at (\S+)"))[1]
        for example in examples:
            line = example.replace("8000", url.rpartition(":")[2])
            run = await run_process("sh", "-c", line, env=env | {"TOOLSOLVE_URL": url})

            assert run.code == 0, run.stderr
            if example.startswith("curl"):
                assert json.loads(run.stdout.split("data: ")[-1])["status"] == "answered"


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_between_pages_resolves():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            assert not anchor or anchor in list_anchors(target), (page.name, anchor)


def test_every_setting_is_documented():
    page = (ROOT / "docs" / "settings.md").read_text()

    assert [name for name in Settings.model_fields if f"`{name.upper()}`" not in page] == []
