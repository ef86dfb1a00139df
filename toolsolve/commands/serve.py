"""Commands that run the service, in one process or as separate gateway and worker roles."""

from typing import Annotated

import typer

app = typer.Typer()

Host = Annotated[
    str, typer.Option(help="The address to listen on. A non-loopback address requires API keys.")
]
Port = Annotated[int, typer.Option(min=0, max=65535, help="0 selects a free port.")]


@app.command()
def serve(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    demo: Annotated[bool, typer.Option("--demo", help="Add a small sample API.")] = False,
) -> None:
    """Run a gateway and a worker, with an embedded Redis and model unless their URLs are set."""
    from toolsolve.server.all_in_one import run_all_in_one
    from toolsolve.server.process import run_service

    run_service(run_all_in_one, host, port, demo, json_logs=False)


@app.command()
def gateway(host: Host = "127.0.0.1", port: Port = 8000) -> None:
    """Run only the HTTP gateway. Requires TOOLSOLVE_REDIS_URL."""
    from toolsolve.server.gateway import run_standalone_gateway
    from toolsolve.server.process import run_service

    run_service(run_standalone_gateway, host, port)


@app.command()
def worker(
    metrics_port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Serve /metrics. 0 selects a free port.")
    ] = None,
    metrics_host: Annotated[str, typer.Option(help="The address for /metrics.")] = "127.0.0.1",
) -> None:
    """Run only a worker. Requires TOOLSOLVE_REDIS_URL and TOOLSOLVE_MODEL_URL."""
    from toolsolve.server.process import run_service
    from toolsolve.server.worker import run_standalone_worker

    run_service(run_standalone_worker, metrics_host, metrics_port)


@app.command()
def keys() -> None:
    """Print a value for TOOLSOLVE_API_KEYS: a new admin key and a new user key."""
    import secrets

    print(f"admin:{secrets.token_hex(24)},{secrets.token_hex(24)}")
