"""Each startup error says how to fix it, and contains no secret."""

import socket

import pytest

from app.core.settings import Settings
from tests.support.servers import find_free_port
from toolsolve.errors import CommandError
from toolsolve.server import all_in_one, gateway, network, worker
from toolsolve.server.redis_check import wait_for_redis


async def test_port_in_use_is_detected_before_anything_starts(tmp_path):
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        pytest.raises(CommandError, match="is already in use; stop that process, or change --port"),
    ):
        await all_in_one.run_all_in_one(
            Settings(data_dir=tmp_path), None, *listener.getsockname(), demo=False
        )
    assert not list(tmp_path.iterdir())


def test_only_loopback_is_served_without_api_keys():
    with pytest.raises(CommandError, match="set TOOLSOLVE_API_KEYS"):
        gateway.create_gateway_listener(Settings(), "0.0.0.0", 0)
    with gateway.create_gateway_listener(Settings(api_keys="k" * 16), "0.0.0.0", 0) as listener:
        assert network.get_local_url(listener).startswith("http://127.0.0.1:")


@pytest.mark.parametrize(
    ("name", "value", "code"),
    [
        ("model_url", "http://127.0.0.1:{}/v1", 3),
        ("redis_url", "redis://:hunter2@127.0.0.1:{}", 3),
        ("redis_url", "hunter2@127.0.0.1:{}", 2),
    ],
)
async def test_serve_names_the_setting_of_an_unusable_url(name, value, code, tmp_path):
    settings = Settings(data_dir=tmp_path, **{name: value.format(find_free_port())})
    with pytest.raises(CommandError, match=f"TOOLSOLVE_{name.upper()}") as error:
        await all_in_one.run_all_in_one(settings, None, "127.0.0.1", 0, demo=False)
    assert error.value.exit_code == code
    assert "hunter2" not in str(error.value)


async def test_roles_do_not_retry_configuration_errors(redis_server):
    with pytest.raises(CommandError, match="set TOOLSOLVE_REDIS_URL"):
        await gateway.run_standalone_gateway(Settings(), None, "127.0.0.1", 0)
    with pytest.raises(CommandError, match="set TOOLSOLVE_MODEL_URL"):
        await worker.run_standalone_worker(Settings(), None, "127.0.0.1", None)
    with pytest.raises(CommandError, match="refused the password"):
        await wait_for_redis(f"{redis_server.url}?password=wrong")
