"""Listening sockets, with bind failures reported as one-line errors."""

import errno
import ipaddress
import socket

from toolsolve.errors import CommandError

BACKLOG = 4096


def create_listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=BACKLOG)
    except (OSError, TypeError) as error:
        raise build_listen_error(host, port, error) from None


def build_listen_error(
    host: str, port: int, error: Exception, option_prefix: str = "--"
) -> CommandError:
    """Describe a bind failure, naming the options `{option_prefix}host` and `…port`."""
    if getattr(error, "errno", None) == errno.EADDRINUSE:
        return CommandError(
            f"port {port} is already in use; stop that process, or change {option_prefix}port"
        )
    return CommandError(
        f"cannot listen ({error}); check {option_prefix}host {host} and {option_prefix}port {port}"
    )


def is_loopback(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def get_local_url(listener: socket.socket) -> str:
    """Return the URL at which this machine can connect to `listener`."""
    host, port, *_ = listener.getsockname()
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
