"""One headless Chromium for all tests. Each test gets a new browser context."""

import os
import shutil
import subprocess
import time

import pytest
from playwright.async_api import async_playwright, expect

CHROMIUM_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage --remote-debugging-port=0"
)

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def chromium(tmp_path_factory):
    executable = shutil.which("chromium") or pytest.skip("chromium is not on PATH")
    profile_directory = tmp_path_factory.mktemp("chromium")
    sandbox_flags = ["--no-sandbox"] if os.geteuid() == 0 else []
    command = [
        executable,
        *CHROMIUM_FLAGS.split(),
        *sandbox_flags,
        f"--user-data-dir={profile_directory}",
    ]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        port_file = profile_directory / "DevToolsActivePort"
        while not (port_file.exists() and port_file.read_text()):
            assert process.poll() is None, "chromium did not start"
            time.sleep(0.05)
        yield f"http://127.0.0.1:{port_file.read_text().split()[0]}"
        process.terminate()


@pytest.fixture
async def page(chromium, service):
    """Yield a page. The test fails on a script error, a CSP violation or an external request."""
    errors = []
    async with async_playwright() as playwright:
        browser = await playwright.chromium.connect_over_cdp(chromium)
        context = await browser.new_context(base_url=str(service.base_url))
        page = await context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on(
            "console",
            lambda message: "Security Policy" in message.text and errors.append(message.text),
        )
        page.on(
            "request",
            lambda request: "//127.0.0.1:" not in request.url and errors.append(request.url),
        )
        yield page
        await context.close()
    assert errors == []
