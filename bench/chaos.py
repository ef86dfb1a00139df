"""Kill and suspend processes under load, then count lost tasks and repeated writes.

    python -m bench.chaos [TASKS] [--fault-interval SECONDS]

Prints a JSON report, and exits with status 1 if any guarantee was violated.
"""

import argparse
import asyncio
import json
import random
import signal
import sys
from collections import Counter
from contextlib import suppress
from itertools import cycle

import aiohttp

from bench.harness import load
from bench.harness.cluster import Cluster

CONCURRENCY = 200
FREEZE_S = 12
"""Longer than a task's lease, so that another worker takes the task over."""
TASK_TIMEOUT_S = 180
RECONNECT_DELAY_S = 0.2
TASK_KINDS = ({"solver": "react", "writes": 1}, {"solver": "program", "steps": 4})


def is_complete(events: list[load.ServerEvent]) -> bool:
    return bool(events) and events[-1][1] == "done"


class ChaosRun:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.rng = random.Random(0)
        self.faults: Counter[str] = Counter()
        self.statuses: Counter[str] = Counter()
        self.violations = Counter(lost=0, repeated_writes=0, broken_streams=0, repeated_steps=0)
        self.resumed_stream_count = 0
        self.task_kinds = cycle(TASK_KINDS)

    async def inject_faults(self, fault_interval_s: float) -> None:
        faults = (self.kill_worker, self.kill_gateway, self.freeze_worker, self.restart_redis)
        async with asyncio.TaskGroup() as self.task_group:
            for fault in cycle(faults):
                await asyncio.sleep(fault_interval_s * self.rng.uniform(0.5, 1.5))
                await fault()
                self.faults[fault.__name__] += 1

    async def kill_worker(self) -> None:
        worker = self.rng.choice(self.cluster.workers[1:])
        worker.kill()
        worker.start()

    async def kill_gateway(self) -> None:
        gateway = self.rng.choice(self.cluster.gateways)
        gateway.kill()
        gateway.start()

    async def freeze_worker(self) -> None:
        async def resume_worker() -> None:
            await asyncio.sleep(FREEZE_S)
            process.send_signal(signal.SIGCONT)

        process = self.cluster.workers[0].process
        process.send_signal(signal.SIGSTOP)
        self.task_group.create_task(resume_worker())

    async def restart_redis(self) -> None:
        self.cluster.redis.kill()
        await asyncio.sleep(0.5)
        await asyncio.to_thread(self.cluster.redis.start)

    async def solve_task(self) -> None:
        body = load.build_request(model_ms=100, api_ms=100, **next(self.task_kinds))
        body["writes"] = "allow"
        events: list[load.ServerEvent] = []
        try:
            async with asyncio.timeout(TASK_TIMEOUT_S):
                while not is_complete(events):
                    with suppress(aiohttp.ClientError):
                        await self.read_stream(body, events)
                    if not is_complete(events):
                        await asyncio.sleep(RECONNECT_DELAY_S)
        except TimeoutError:
            self.violations["lost"] += 1
            return
        task = json.loads(events[-1][2])
        streamed_steps = [json.loads(data) for _, name, data in events[1:-1] if name != "status"]
        in_order = [id for id, _, _ in events] == list(range(len(events)))
        self.violations["broken_streams"] += not in_order or streamed_steps != task["steps"]
        step_counts = Counter((step["type"], step["path"]) for step in streamed_steps)
        self.violations["repeated_steps"] += any(
            count > 1 for (step_type, _), count in step_counts.items() if step_type != "retry"
        )
        self.statuses[task["status"] + (", write unsettled" * bool(task["unsettled_writes"]))] += 1

    async def read_stream(self, body: dict, events: list[load.ServerEvent]) -> None:
        """Submit the task or resume its stream on a random gateway, and append to `events`."""
        http, url = self.cluster.http, self.rng.choice(self.cluster.gateways).url
        if events:
            id, headers = json.loads(events[0][2])["id"], {"Last-Event-ID": str(events[-1][0])}
            request = http.get(f"{url}/tasks/{id}/events", headers=headers, raise_for_status=True)
        else:
            headers = {"Idempotency-Key": body["query"], "Accept": "text/event-stream"}
            request = http.post(f"{url}/solve", json=body, headers=headers, raise_for_status=True)
        async with request as response:
            self.resumed_stream_count += bool(events)
            async for event in load.read_events(response):
                events.append(event)


async def run_chaos(task_count: int, fault_interval_s: float) -> ChaosRun:
    async with Cluster(gateway_count=2, worker_count=3) as cluster:
        chaos = ChaosRun(cluster)
        injector = asyncio.create_task(chaos.inject_faults(fault_interval_s))
        await load.run_jobs(chaos.solve_task, task_count, CONCURRENCY)
        injector.cancel()
        with suppress(asyncio.CancelledError):
            await injector
        async with cluster.http.get(f"{cluster.upstream.url}/writes") as response:
            write_counts = await response.json()
    chaos.violations["repeated_writes"] = sum(count - 1 for count in write_counts.values())
    return chaos


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=int, nargs="?", default=5000)
    parser.add_argument("--fault-interval", type=float, default=4, metavar="SECONDS")
    options = parser.parse_args()
    chaos = asyncio.run(run_chaos(options.tasks, options.fault_interval))
    report = {
        "faults": chaos.faults,
        "resumed_streams": chaos.resumed_stream_count,
        "statuses": chaos.statuses,
        "violations": chaos.violations,
    }
    print(json.dumps(report, indent=2))
    sys.exit(any(chaos.violations.values()))


if __name__ == "__main__":
    main()
