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
FIREFOX_OFFLINE = {
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "toolkit.telemetry.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
}


@pytest.fixture(scope="module")
def playwright():
    with sync_playwright() as running:
        yield running


@pytest.fixture(scope="module")
def browser(playwright):
    return playwright.chromium.launch(executable_path=require_program("chromium"), args=OFFLINE)


@pytest.fixture(scope="module")
def firefox(playwright):
    """The distribution's own, driven through WebDriver BiDi."""
    program = require_program("firefox-esr")
    return playwright.firefox.launch(
        channel="moz-firefox", executable_path=program, firefox_user_prefs=FIREFOX_OFFLINE
    )


@pytest.fixture
def page(request):
    """A tab that fails the test on a script's error or anything that the page's policy blocks.

    It is Chromium's, unless the test gives the name of another browser's fixture as its parameter.
    """
    name = getattr(request, "param", "browser")
    # Firefox ESR cannot emulate these.
    media = [] if name == "browser" else ["color_scheme", "reduced_motion", "forced_colors", "contrast"]
    tab = request.getfixturevalue(name).new_page(**dict.fromkeys(media, "null"))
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
