import re
import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

PATIENCE_S = 120
expect.set_options(timeout=PATIENCE_S * 1000)


def checked_page(browser, **device):
    """Fails the test if the page's script fails, or if it asks for anything beyond its own server."""
    context = browser.new_context(**device)
    context.set_default_timeout(PATIENCE_S * 1000)
    page, faults, asked = context.new_page(), [], []
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    page.on("request", lambda request: asked.append(request.url))
    yield page
    home = page.url
    context.close()
    assert not faults
    assert all(url.startswith(home) for url in asked)


@pytest.fixture
def page(browser):
    """As on a projector."""
    yield from checked_page(browser, viewport={"width": 1024, "height": 768})


@pytest.fixture
def phone(browser):
    yield from checked_page(browser, viewport={"width": 375, "height": 667}, has_touch=True, is_mobile=True)


class Served:
    """A `hubbub` command that serves a page."""

    def __init__(self, *arguments):
        start = "from hubbub_host.cli.main import main; main()"
        self.process = subprocess.Popen(
            [sys.executable, "-c", start, *map(str, arguments)],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background job ignores it.
        )
        printed = ""
        while not (found := re.search(r"http://\S+", printed)):
            line = self.process.stdout.readline()
            assert line, printed
            printed += line
        self.address = found[0]

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)

    def finish(self):
        output = self.process.communicate(timeout=PATIENCE_S)[0]
        assert "Traceback" not in output, output
        return self.process.returncode, output

    def close(self):
        if self.process.poll() is None:
            self.interrupt()
            try:
                self.process.communicate(timeout=PATIENCE_S)
            finally:
                self.process.kill()


@pytest.fixture
def serve():
    with ExitStack() as stack:

        def start(*arguments):
            served = Served(*arguments)
            stack.callback(served.close)
            return served

        yield start
