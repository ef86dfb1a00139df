"""`toolsolve templates`: build the prompt templates that ToolLLaMA was trained on."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from toolsolve.errors import CommandError, UnreachableError

app = typer.Typer()

TOOLBENCH_URL = "https://raw.githubusercontent.com/OpenBMB/ToolBench"
CONVERSATIONS_URL = (
    f"{TOOLBENCH_URL}/b2384c2a7f9c3e444a5e579596968ad88cd3201a"
    "/data/toolllama/processed_answer/G1_demo_DFS_woFilter_w2.json"
)
ANSWER_URL = (
    f"{TOOLBENCH_URL}/d56fdd89faf8c91fa135090b212bb9057ee5cfc2"
    "/data_example/answer/G3_answer/15_ChatGPT_DFS_woFilter_w2.json"
)
DOWNLOAD_TIMEOUT_S = 60


@app.command()
def templates(
    conversations: Annotated[
        str, typer.Option(help="Path or URL of ToolBench's training conversations.")
    ] = CONVERSATIONS_URL,
    answer: Annotated[
        str, typer.Option(help="Path or URL of a ToolBench answer file.")
    ] = ANSWER_URL,
) -> None:
    """Build templates with ToolLLaMA's trained wording from ToolBench's data."""
    from toolsolve.settings import load_settings
    from workers.model.dialects.toolllama.template_extraction import (
        extract_system_templates,
        extract_user_templates,
    )

    texts = _extract_templates(extract_system_templates, conversations, "training conversations")
    texts |= _extract_templates(extract_user_templates, answer, "answer file with a sibling turn")
    directory = load_settings().data_dir / "templates" / "toolllama"
    try:
        directory.mkdir(parents=True, exist_ok=True)
        for name, text in texts.items():
            (directory / f"{name}.jinja").write_text(f"{text}\n", encoding="utf-8")
    except OSError as error:
        raise CommandError(f"cannot write to {directory}: {error.strerror}") from error
    print(f"Wrote {len(texts)} templates to {directory}. Restart the workers to use them.")


def _extract_templates(
    extractor: Callable[[Any], dict[str, str]], path_or_url: str, expected_content: str
) -> dict[str, str]:
    is_url = path_or_url.startswith(("http://", "https://"))
    content = _download_file(path_or_url) if is_url else _read_file(path_or_url)
    try:
        return extractor(json.loads(content))
    except (ValueError, LookupError, TypeError, SyntaxError, RecursionError) as error:
        raise CommandError(
            f"{path_or_url} is not ToolBench's {expected_content}: {error}"
        ) from error


def _download_file(url: str) -> bytes:
    import httpx2

    try:
        response = httpx2.get(url, follow_redirects=True, timeout=DOWNLOAD_TIMEOUT_S)
        return response.raise_for_status().content
    except httpx2.HTTPStatusError as error:
        raise CommandError(f"{url} returned status {error.response.status_code}") from error
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise UnreachableError(
            f"cannot download {url} ({error}); pass the path of a local copy instead"
        ) from error


def _read_file(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise CommandError(f"cannot read {path}: {error.strerror}") from error
