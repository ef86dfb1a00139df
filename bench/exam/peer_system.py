"""Runs a peer agent in a child process for each question."""

import json
import subprocess
import sys
import tempfile
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict
from pathlib import Path

import httpx

from bench.exam.hosting import HostedApi
from bench.exam.peers.job import ModelOptions
from bench.exam.system import Attempt, ExamError

PACKAGE_DIRECTORY = Path(__file__).resolve().parent


def install_peers() -> Path:
    """Create or update the peers' virtual environment, and return its interpreter."""
    directory = Path(tempfile.gettempdir()) / "toolsolve-exam-peers"
    uv, python = Path(sys.executable).with_name("uv"), directory / "bin" / "python"
    requirements = PACKAGE_DIRECTORY / "requirements.txt"
    subprocess.run(
        [uv, "venv", "-q", "--allow-existing", "-p", sys.executable, directory], check=True
    )
    subprocess.run([uv, "pip", "install", "-q", "-p", python, "-r", requirements], check=True)
    return python


def fetch_model_name(url: str, key: str) -> str:
    try:
        response = httpx.get(
            f"{url.rstrip('/')}/models", headers={"Authorization": f"Bearer {key}"}, timeout=60
        )
        return response.raise_for_status().json()["data"][0]["id"]
    except httpx.HTTPError as error:
        raise ExamError(f"cannot list the models at {url}: {error}") from error


class PeerSystem:
    def __init__(self, name: str, model: ModelOptions, timeout_s: float) -> None:
        self.label = name
        self.model = model
        self.timeout_s = timeout_s
        self.python = install_peers()

    def register_api(self, api: HostedApi) -> AbstractContextManager[None]:
        return nullcontext()

    def ask_question(self, api: HostedApi, text: str) -> Attempt:
        job = {"system": self.label, "text": text, "api": asdict(api), "model": asdict(self.model)}
        try:
            output = subprocess.run(
                [self.python, "-m", "bench.exam.peers"],
                input=json.dumps(job).encode(),
                cwd=PACKAGE_DIRECTORY.parents[1],
                capture_output=True,
                timeout=self.timeout_s,
                check=True,
            ).stdout
        except subprocess.TimeoutExpired as error:
            output = error.stdout or b""
        except subprocess.CalledProcessError as error:
            raise ExamError(f"{self.label} crashed: {error.stderr.decode()[-2000:]}") from error
        events = [json.loads(line) for line in output.split(b"\n")[:-1]]
        calls = [event for event in events if event["type"] == "model_call"]
        end = next((event for event in events if event["type"] == "end"), {"status": "timeout"})
        return Attempt(
            end["status"],
            end.get("answer"),
            len(calls),
            sum(call["prompt_tokens"] for call in calls),
            sum(call["completion_tokens"] for call in calls),
            {"steps": calls, "error": end.get("error")},
        )
