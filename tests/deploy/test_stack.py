"""The compose file's own commands and environment, run as processes on loopback."""

import json
import re
import shutil
import subprocess
from contextlib import AsyncExitStack
from functools import partial

import httpx
import pytest
import yaml

from tests.support.commands import build_environment, find_program, run_process, start_process
from tests.support.data import ROOT
from tests.support.model import make_call_response
from tests.support.servers import find_free_port, wait_until

DASHBOARD = ROOT / "deploy/grafana/dashboards/toolsolve.json"


class ComposeStack(AsyncExitStack):
    """Replaces each container's addresses and directories with local ones, and nothing else."""

    def __init__(self, directory, model_url):
        super().__init__()
        self.directory = directory
        self.ports = {
            container_port: str(find_free_port())
            for container_port in ("8000", "8001", "9101", "6379")
        }
        self._substitutions = self.ports | {
            "http://model:8000/v1": model_url,
            "//demo": "//127.0.0.1",
            "//redis": "//127.0.0.1",
            "0.0.0.0": "127.0.0.1",
            "/etc/toolsolve": f"{directory}/etc",
            "/secrets": str(directory),
            "/data": f"{directory}/data",
        }
        self.services = yaml.safe_load(self._read_localized(ROOT / "docker-compose.yml"))[
            "services"
        ]
        self.services["redis"]["command"] += ["--bind", "127.0.0.1", "--port", self.ports["6379"]]
        shutil.copytree(ROOT / "deploy/compose", directory / "etc")
        (directory / "etc/sources.yaml").write_text(
            self._read_localized(directory / "etc/sources.yaml")
        )

    def _read_localized(self, file):
        text = re.sub(r"\$\{\w+:-(.*?)\}", r"\1", file.read_text())
        return re.sub(
            "|".join(map(re.escape, self._substitutions)),
            lambda match: self._substitutions[match[0]],
            text,
        )

    def _build_process_options(self, name):
        service_env = {
            key: str(value or "")
            for key, value in self.services[name].get("environment", {}).items()
        }
        return {
            "env": build_environment(data_dir=self.directory / "data") | service_env,
            "cwd": self.directory,
        }

    async def run_service(self, name, *arguments):
        return await run_process(
            *self.services[name]["command"], *arguments, **self._build_process_options(name)
        )

    async def start_service(self, name, ready_pattern):
        service = self.services[name]
        process = await self.enter_async_context(
            start_process(*service["command"], **self._build_process_options(name))
        )
        await process.wait_for_output(ready_pattern)
        if name != "redis":  # Its health check assumes the default port.
            _, *check = service["healthcheck"]["test"]
            assert (await run_process(*check, env=build_environment())).code == 0
        return process


@pytest.fixture
async def stack(tmp_path, model):
    find_program("redis-server")
    async with ComposeStack(tmp_path, model.url) as stack:
        yield stack


async def test_first_start_persists_keys_and_reports_a_failed_template_build(stack):
    file = stack.directory / "TOOLSOLVE_API_KEYS"
    output = (await stack.run_service("keys")).stdout
    keys = file.read_text()
    await stack.run_service("keys")
    assert re.fullmatch(r"admin:\w{48},\w{48}\n", keys)
    assert (file.read_text(), file.stat().st_mode & 0o077) == (keys, 0)
    assert f"cat {file}" in output

    templates = await stack.run_service("templates", "--conversations", "missing.json")
    assert templates.code == 0
    assert "Continuing with toolsolve's default prompts" in templates.stdout


async def test_the_stack_solves_a_task_and_prometheus_feeds_every_panel(stack, model):
    await stack.run_service("keys")
    await stack.start_service("redis", "Ready to accept")
    await stack.start_service("demo", "running on")
    await stack.start_service("worker", "worker started")
    gateway = await stack.start_service("gateway", "gateway started")
    service = await stack.enter_async_context(await gateway.create_client())
    assert (await service.get("/tasks")).status_code == 401
    user_key = (stack.directory / "TOOLSOLVE_API_KEYS").read_text().strip().split(",")[1]
    service.headers["Authorization"] = f"Bearer {user_key}"

    async def solve_task():
        model.script = [make_call_response("country_facts_for_demo", country="Kenya"), "Nairobi."]
        task = await service.wait_for_task(
            await service.submit_task("Kenya's capital?", solver="dfsdt")
        )
        assert task["answer"] == "Nairobi."
        assert "Kenyan shilling" in json.dumps(model.requests[-1])

    await solve_task()
    for port in ("8000", "9101"):
        response = await service.get(f"http://127.0.0.1:{stack.ports[port]}/metrics")
        metrics = response.raise_for_status().text
        lint = [find_program("promtool"), "check", "metrics"]
        assert subprocess.run(lint, input=metrics, text=True).returncode == 0  # noqa: ASYNC221

    run_query = await start_prometheus(stack)
    await wait_until(partial(run_query, "sum(up) == 2"))
    await solve_task()
    # The worker and the gateway are scraped at different moments.
    for counter in ("toolsolve_tasks_total", "toolsolve_first_event_seconds_count"):
        await wait_until(partial(run_query, f"sum(increase({counter}[1m])) > 0"))
    panels = json.loads(DASHBOARD.read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel.get("targets", ())]
    for expression in queries:
        values = await run_query(re.sub(r"\$__\w+", "1m", expression))
        assert values or "vllm:" in expression, expression

    files_with_metrics = [
        ROOT / "deploy/prometheus/alerts.yml",
        ROOT / "deploy/kubernetes/worker.yaml",
    ]
    text = "".join(file.read_text() for file in files_with_metrics)
    for name in set(re.findall(r"toolsolve_\w+", text)):
        assert await run_query(name), name


async def start_prometheus(stack):
    """Start Prometheus with static targets in place of Docker's DNS; return a query function."""
    config = yaml.safe_load((ROOT / "deploy/prometheus/prometheus.yml").read_text())
    config["global"]["scrape_interval"] = "250ms"
    config["scrape_configs"] = [
        job for job in config["scrape_configs"] if job["job_name"] != "vllm"
    ]
    for job in config["scrape_configs"]:
        [lookup] = job.pop("dns_sd_configs")
        assert lookup["names"] == [job["job_name"]]
        job["static_configs"] = [{"targets": [f"127.0.0.1:{stack.ports[str(lookup['port'])]}"]}]
    (stack.directory / "prometheus.yml").write_text(yaml.safe_dump(config))
    shutil.copy(ROOT / "deploy/prometheus/alerts.yml", stack.directory)

    address = f"127.0.0.1:{find_free_port()}"
    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=tsdb"]
    command = (find_program("prometheus"), *flags, f"--web.listen-address={address}")
    server = await stack.enter_async_context(start_process(*command, env={}, cwd=stack.directory))
    await server.wait_for_output("ready to receive")
    client = await stack.enter_async_context(httpx.AsyncClient(base_url=f"http://{address}"))

    async def run_query(expression):
        reply = await client.get("/api/v1/query", params={"query": expression})
        series = reply.raise_for_status().json()["data"]["result"]
        return [sample["value"][1] for sample in series if sample["value"][1] != "NaN"]

    return run_query
