import pytest
from playwright.sync_api import sync_playwright

from tests.support import require_program

# Without these, Chromium calls its maker at each start.
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    program = require_program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)


@pytest.fixture
def page(browser):
    """A tab that fails the test on a script's error or anything that the page's policy blocks."""
    tab = browser.new_page()
    faults = []
    tab.on("pageerror", faults.append)
    tab.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
    yield tab
    tab.close()
    assert not faults


@pytest.fixture
def show(page, tmp_path):
    def open_file(html):
        path = tmp_path / f"report-{len(list(tmp_path.iterdir()))}.html"
        path.write_text(html, encoding="utf-8")
        page.goto(path.as_uri())

    return open_file
