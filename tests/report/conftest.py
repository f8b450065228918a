"""Chromium, with the pages of a test file's `recorded` app."""

import pytest

from tests.report.pages import view
from tests.services.fixtures import require

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--disable-quic",
]


@pytest.fixture(scope="module")
def browser():
    sync_api, path = pytest.importorskip("playwright.sync_api"), require("chromium")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture
def show(recorded, browser):
    """Opens an entry's page. No page may log an error or ask for anything but itself."""
    page = browser.new_page(viewport={"width": 1280, "height": 800}, offline=True)
    page.set_default_timeout(20_000)
    trouble = []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda sent: sent.url.endswith(".html") or trouble.append(sent.url))

    def open_page(name):
        out = recorded.folder / f"{name}.html"
        if not out.exists():
            assert view(out.with_suffix(".json"), "--out", out).stdout == f"{out}\n"
        page.goto(out.as_uri())
        return page

    yield open_page
    page.close()
    assert not trouble
