import sys

import pytest
from structlog.testing import capture_logs

from app.catalog.errors import SourceUnreachableError
from app.catalog.readers.mcp import list_tools
from app.core.stdio_server import StdioServer

SCRIPT = """
import os, sys
key = os.environ["API_KEY"]
print("invalid key", key, file=sys.stderr)
print("x" * 200_000 + key, file=sys.stderr)
sys.stderr.write("exiting")
"""


async def test_a_stdio_server_stderr_is_logged_without_its_secrets(capfd, tmp_path):
    environment = {"API_KEY": "first-s3cr3t-line\nsecond-s3cr3t-line"}
    server = StdioServer(
        command=[sys.executable, "-c", SCRIPT], env=environment, working_directory=tmp_path
    )

    with capture_logs() as logs, pytest.raises(SourceUnreachableError):
        await list_tools(server, None)

    assert [entry["line"] for entry in logs] == [
        "invalid key [redacted]",
        "[redacted]",
        "[a line of over 65536 bytes]",
        "[redacted]",
        "exiting",
    ]
    assert "s3cr3t" not in capfd.readouterr().err
