"""Asks the toolsolve service at TOOLSOLVE_URL, which must run on this machine."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx

from bench.exam.hosting import HostedApi
from bench.exam.system import Attempt, ExamError

INFRASTRUCTURE_ERROR_CODES = ("service_error", "cancelled")


class ToolsolveSystem:
    def __init__(self, solver: str, timeout_s: float, request_fields: dict[str, Any]) -> None:
        self.label = f"toolsolve {solver}"
        if request_fields:
            self.label += f" {json.dumps(request_fields, sort_keys=True)}"
        limits = {"timeout_s": timeout_s} | request_fields.get("limits", {})
        self.request_fields = request_fields | {"solver": solver, "limits": limits}
        key = os.environ.get("TOOLSOLVE_API_KEY")
        self.client = httpx.Client(
            base_url=os.environ.get("TOOLSOLVE_URL") or "http://127.0.0.1:8000",
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx.Timeout(None, connect=5),
        )

    def send_request(self, method: str, path: str, body: Any = None) -> Any:
        try:
            response = self.client.request(method, path, json=body)
        except httpx.TransportError as error:
            raise ExamError(f"cannot reach {self.client.base_url}: {error}") from error
        if not response.is_success:
            raise ExamError(f"{method} {path} returned {response.status_code}: {response.text}")
        return response.json() if response.content else None

    @contextmanager
    def register_api(self, api: HostedApi) -> Iterator[None]:
        if any(row["name"] == api.name for row in self.send_request("GET", "/sources")["items"]):
            raise ExamError(f"source {api.name} exists; remove it with DELETE /sources/{api.name}")
        source = {
            "document": api.document,
            "base_url": api.base_url,
            "auth": {"headers": api.headers},
            "include": api.include,
        }
        self.send_request("PUT", f"/sources/{api.name}", source)
        try:
            yield
        finally:
            self.send_request("DELETE", f"/sources/{api.name}")

    def ask_question(self, api: HostedApi, text: str) -> Attempt:
        body = self.request_fields | {"query": text, "tools": [api.name]}
        task = self.send_request("POST", "/solve", body)
        usage = task["usage"]
        is_model_down = task["error_code"] == "model_failed" and not usage["completion_tokens"]
        if (
            is_model_down
            or not task["finished_at"]
            or task["error_code"] in INFRASTRUCTURE_ERROR_CODES
        ):
            raise ExamError(f"task {task['id']} has status {task['status']}: {task['error']}")
        return Attempt(
            task["status"],
            task["answer"],
            usage["model_calls"],
            usage["prompt_tokens"],
            usage["completion_tokens"],
            task,
        )
