import json
import subprocess
import sys

from tests.support.data import ROOT


def test_no_task_is_lost_and_no_write_repeated_while_every_process_is_killed():
    command = [sys.executable, "-m", "bench.chaos", "60", "--fault-interval", "0.4"]

    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)

    assert result.returncode == 0, result.stdout + result.stderr
    report = json.loads(result.stdout)
    assert len(report["faults"]) == 4
    assert sum(report["statuses"].values()) == 60
    assert all(status.startswith("answered") for status in report["statuses"])
    assert not any(report["violations"].values())
