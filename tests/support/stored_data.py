"""Record what a release stores in Redis and DATA_DIR, and restore it for a test.

`python -m tests.support.stored_data TOOLSOLVE OUTPUT` runs the `toolsolve` executable of a release
through the scenarios below, and writes a fixture.
"""

import asyncio
import base64
import json
import signal
import sys
import time
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory

from redis import Redis

from tests.support.commands import build_environment, start_process
from tests.support.model import ScriptedModel, make_call_response
from tests.support.servers import RedisServer, Servers
from tests.support.shop import DOCUMENT, Shop

ADMIN_KEY = "stored-admin-key-0123456789abcdef"
WRITER_KEY = "stored-writer-key-0123456789abcdef"
API_KEYS = f"admin:{ADMIN_KEY},writer:{WRITER_KEY}"
AUTH_BY_SOURCE = {
    "shop": {
        "bearer": "bearer-secret-1",
        "headers": {"X-Api-Key": "header-secret-2"},
        "query": {"api_key": "query-secret-3"},
    },
    "outlet": {"basic": "ann:basic-secret-4"},
}
ARTICLES = [{"title": "Tea", "text": "Tea was first grown in Yunnan."}]

PRICE, MISSING, ORDER = (
    make_call_response(f"{name}_for_shop", item="tea") for name in ("price", "missing", "order")
)
READ_PLAN = '[price_for_shop(item="tea") = y1]'
WRITE_PLAN = f'{READ_PLAN} [order_for_shop(item="tea") = y2]'
ASK = {"query": "Order tea.", "tools": ["shop"], "writes": "ask"}
# Each scenario is a request and the model's replies. `cot` makes no write, so it cannot pause.
SCENARIOS = {
    "paused-auto": (ASK, [WRITE_PLAN]),
    "paused-auto-fallback": (ASK, [READ_PLAN, "NOT FOUND", ORDER]),
    "paused-coa": (ASK | {"solver": "coa"}, [WRITE_PLAN]),
    "paused-dfsdt": (ASK | {"solver": "dfsdt"}, [MISSING, PRICE, ORDER]),
    "paused-react": (ASK | {"solver": "react"}, [PRICE, ORDER]),
    "paused-toolbench": (ASK | {"solver": "toolbench"}, [PRICE, ORDER]),
    "answered-write": (ASK | {"solver": "dfsdt", "writes": "allow"}, [ORDER, "Ordered."]),
    "answered-cot": ({"query": "2 + 2?", "solver": "cot", "tools": []}, ["The answer is 4."]),
    "answered-documents": (
        {"query": "Where was tea first grown?", "solver": "coa", "tools": ["notes"]},
        ["[tea origin -Wiki-> y1]", "Yunnan [1]"],
    ),
    "gave-up": (ASK | {"solver": "react"}, [make_call_response("give_up", reason="No tea.")]),
    "exhausted": (ASK | {"solver": "dfsdt", "limits": {"max_model_calls": 1}}, [PRICE]),
}


def build_headers(api_key, idempotency_key=""):
    return {"Authorization": f"Bearer {api_key}", "Idempotency-Key": idempotency_key}


async def record_fixture(executable, redis_url, data_dir):
    model, shop = ScriptedModel(), Shop()
    async with Servers() as servers:
        api_url = await servers.start(shop.get_routes())
        env = build_environment(
            redis_url=redis_url,
            model_url=await servers.start(model.get_routes()) + "/v1",
            dialect="tools",
            data_dir=data_dir,
            api_keys=API_KEYS,
        )
        env.pop("PYTHONPATH", None)
        async with start_process(executable, "serve", "--port", "0", env=env) as serve:
            service = await serve.create_client(headers=build_headers(ADMIN_KEY))
            for name, auth in AUTH_BY_SOURCE.items():
                source = {"document": DOCUMENT, "base_url": api_url, "auth": auth}
                await service.put(f"/sources/{name}", json=source)
            await service.put("/sources/notes", json={"articles": ARTICLES})
            tasks = {}
            for name, (request, replies) in SCENARIOS.items():
                model.script = list(replies)
                headers = build_headers(WRITER_KEY, name)
                tasks[name] = (await service.post("/solve", json=request, headers=headers)).json()
            responses = {path: (await service.get(path)).json() for path in ("/sources", "/tools")}
            await serve.stop(signal.SIGTERM)
    return {"api_url": api_url, "tasks": tasks, "responses": responses}


def dump_files(data_dir):
    return {
        str(file.relative_to(data_dir)): base64.b64encode(file.read_bytes()).decode()
        for file in sorted(data_dir.rglob("*"))
        if file.is_file()
    }


def dump_keys(redis_url):
    """Return each key's type and content as text, so that a test can replace the API's address."""
    client = Redis.from_url(redis_url, decode_responses=True, protocol=2)
    readers = {
        "string": client.get,
        "zlib": lambda key: zlib.decompress(Redis.from_url(redis_url).get(key)).decode(),
        "hash": client.hgetall,
        "list": lambda key: client.lrange(key, 0, -1),
        "set": lambda key: sorted(client.smembers(key)),
        "zset": lambda key: dict(client.zrange(key, 0, -1, withscores=True)),
        "stream": lambda key: dict(client.xrange(key)),
    }
    keys = [key for key in sorted(client.keys()) if not key.startswith("toolsolve:queue")]
    types = {key: "zlib" if key.endswith(":tools") else client.type(key) for key in keys}
    return {key: {type: readers[type](key)} for key, type in types.items()}


def restore_fixture(path, redis_url, data_dir, api_url):
    """Load the fixture at `path`, with its sources at `api_url`, and return its content."""
    text = path.read_text()
    fixture = json.loads(text.replace(json.loads(text)["api_url"], api_url))
    for name, content in fixture["files"].items():
        (data_dir / name).parent.mkdir(parents=True, exist_ok=True)
        (data_dir / name).write_bytes(base64.b64decode(content))
    with Redis.from_url(redis_url) as client:
        for key, content in fixture["keys"].items():
            restore_key(client, key, content)
        # Postpone the approval deadlines, which passed long ago.
        open_tasks = client.zrange("toolsolve:open", 0, -1)
        client.zadd("toolsolve:open", dict.fromkeys(open_tasks, time.time() + 3600))
    return fixture


def restore_key(client, key, content):
    match content:
        case {"string": value}:
            client.set(key, value)
        case {"zlib": text}:
            client.set(key, zlib.compress(text.encode()))
        case {"hash": fields}:
            client.hset(key, mapping=fields)
        case {"list": items}:
            client.rpush(key, *items)
        case {"set": members}:
            client.sadd(key, *members)
        case {"zset": scores}:
            client.zadd(key, scores)
        case {"stream": entries}:
            for entry_id, fields in entries.items():
                client.xadd(key, fields, entry_id)


def main(executable, output):
    with RedisServer() as server, TemporaryDirectory() as directory:
        fixture = asyncio.run(record_fixture(executable, server.url, directory))
        fixture |= {"keys": dump_keys(server.url), "files": dump_files(Path(directory))}
    Path(output).write_text(json.dumps(fixture, indent=1) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
