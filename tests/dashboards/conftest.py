import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.server import bearer, running

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
PATIENCE = 60_000


@pytest.fixture(scope="package")
def demo(tmp_path_factory):
    """`flowcube demo`, running. It is shared, and tests may apply changes to it."""
    with running(tmp_path_factory.mktemp("demo") / "log", "demo", "--no-browser") as server:
        server.workspace = Path(re.search(r"flowcube -C (\S+)", server.log.read_text())[1])
        server.admin = bearer(server.workspace)
        yield server
        assert server.stop() == 0
        assert "Traceback" not in server.log.read_text(), server.log.read_text()[-4000:]
        assert not server.workspace.exists()


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "these tests need chromium on PATH"
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens pages. At the end, none may have logged an error that the test did not take, or asked another host."""
    pages = []

    def open_page(server, path="/", **options):
        page = browser.new_page(base_url=server.url, **{"viewport": {"width": 1400, "height": 900}} | options)
        page.set_default_timeout(PATIENCE)
        page.faults = []
        page.on("console", lambda note: note.type == "error" and page.faults.append(f"{note.text} {note.location}"))
        page.on("pageerror", lambda error: page.faults.append(error.stack))
        page.on("request", lambda request: server.url in request.url or page.faults.append(request.url))
        pages.append(page)
        page.goto(path)
        return page

    yield open_page
    for page in pages:
        page.close()
        assert not page.faults, page.faults
