"""The deployment files, validated by the programs that consume them."""

import json
import os
import re
import shutil
import subprocess

import pytest
import yaml

from app.core.settings import Settings
from app.core.tool import Policy
from tests.support.commands import find_program
from tests.support.data import ROOT

COMMON_SERVICES = {"gateway", "keys", "redis", "demo", "prometheus", "grafana"}
OWN_MODEL_URL = "http://host.docker.internal:11434/v1"


def get_output(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **{"cwd": ROOT} | options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize(
    ("uncommented", "services", "model_url"),
    [
        ("GATEWAY_PORT", {"worker", "templates", "model"}, "http://model:8000/v1"),
        ("COMPOSE_FILE=.*cpu", set(), None),
        ("COMPOSE_FILE=.*own|TOOLSOLVE_MODEL", {"worker", "templates"}, OWN_MODEL_URL),
    ],
)
def test_each_compose_variant_is_valid_pinned_and_private(
    uncommented, services, model_url, tmp_path
):
    for file in ROOT.glob("docker-compose*.yml"):
        shutil.copy(file, tmp_path)
    example = (ROOT / ".env.example").read_text()
    (tmp_path / ".env").write_text(re.sub(f"#(?={uncommented})", "", example))
    command = (find_program("docker-compose"), "config", "--format", "json")
    rendered_services = json.loads(get_output(*command, cwd=tmp_path, env={}))["services"]

    assert rendered_services.keys() == COMMON_SERVICES | services
    worker_service = rendered_services.get("worker", rendered_services["gateway"])
    assert worker_service["environment"].get("TOOLSOLVE_MODEL_URL") == model_url
    for service in rendered_services.values():
        assert "build" in service or re.search(r":v?\d+\.\d+\.\d+", service["image"])
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ()))
        assert ("healthcheck" in service) == ("restart" in service)
        for volume in service.get("volumes", ()):
            if volume["type"] == "bind":
                assert (ROOT / os.path.relpath(volume["source"], tmp_path)).exists()


def test_the_kubernetes_base_renders_and_runs_the_commands_that_compose_does():
    rendered = yaml.safe_load_all(
        get_output(find_program("kubectl"), "kustomize", "deploy/kubernetes")
    )
    objects = {(manifest["kind"], manifest["metadata"]["name"]): manifest for manifest in rendered}
    compose = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    for role in ("gateway", "worker"):
        [container] = objects["Deployment", role]["spec"]["template"]["spec"]["containers"]
        assert container["command"] == compose[role]["command"]
        assert ("ConfigMap", container["envFrom"][0]["configMapRef"]["name"]) in objects
    pod = objects["Deployment", "worker"]["spec"]["template"]["spec"]
    assert pod["terminationGracePeriodSeconds"] > Settings().drain_s + Policy().timeout_s
    assert objects["ScaledObject", "worker"]["spec"]["scaleTargetRef"] == {"name": "worker"}


@pytest.mark.parametrize("check", ["check config prometheus.yml", "test rules alerts.test.yml"])
def test_promtool_passes(check):
    assert "SUCCESS" in get_output(
        find_program("promtool"), *check.split(), cwd=ROOT / "deploy/prometheus"
    )


def test_grafana_password_is_generated_once_and_private(tmp_path):
    file = tmp_path / "password"
    env = os.environ | {"GF_SECURITY_ADMIN_PASSWORD__FILE": str(file)}
    first, second = (
        get_output("sh", "deploy/compose/grafana.sh", "cat", file, env=env) for _ in "12"
    )
    assert first == second
    assert len(first.splitlines()[-1]) == 24
    assert file.stat().st_mode & 0o077 == 0
