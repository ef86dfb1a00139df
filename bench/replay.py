"""Replay every recorded ToolLLaMA search through the service, and count its API calls.

python -m bench.replay
"""

import asyncio
import json
import sys
from tempfile import TemporaryDirectory

from tests.support.replay import replay_searches
from tests.support.searches import load_recorded_searches
from tests.support.servers import RedisServer

if __name__ == "__main__":
    with RedisServer() as redis, TemporaryDirectory() as data_dir:
        report = asyncio.run(replay_searches(load_recorded_searches(), redis.url, data_dir))
    print(json.dumps(report, indent=2))
    sys.exit(bool(report["diverged"]))
