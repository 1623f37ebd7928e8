from base64 import b64encode

import pytest
from playwright.sync_api import sync_playwright
from starlette.datastructures import Headers

from driftkeel.monitor.daemon.access import AccessPolicy
from driftkeel.monitor.daemon.errors import HttpError
from tests.monitor.daemon.harness import Daemon
from tests.monitor.daemon.receiver import Receiver
from tests.support import require_program

WRITE, READ = "write-0123456789abcdef", "read-0123456789abcdef"
ROWS = "/v1/streams/s/rows"
LINK = {"sec-fetch-site": "cross-site", "sec-fetch-mode": "navigate", "sec-fetch-dest": "document"}


def status(access, method, path, headers):
    try:
        access.check(method, path, Headers({"host": "127.0.0.1:9464"} | headers))
    except HttpError as http_error:
        return http_error.status
    return 200


@pytest.mark.parametrize(
    ("method", "path", "headers", "expected"),
    [
        ("POST", ROWS, {}, 200),
        ("POST", ROWS, {"host": "LOCALHOST:9464"}, 200),
        ("POST", ROWS, {"host": "[::1]:9464"}, 200),
        ("POST", ROWS, {"host": "proxy.example"}, 200),
        ("POST", ROWS, {"origin": "http://127.0.0.1:9464", "sec-fetch-site": "same-origin"}, 200),
        ("POST", ROWS, {"origin": "https://other.example"}, 403),
        ("POST", ROWS, {"origin": "http://127.0.0.1:8888"}, 403),
        ("POST", ROWS, {"origin": "null"}, 403),
        ("GET", "/metrics", {"sec-fetch-site": "cross-site"}, 403),
        ("GET", "/metrics", {"sec-fetch-site": "same-site"}, 403),
        ("GET", "/", {"host": "other.example:9464", "sec-fetch-site": "same-origin"}, 403),
        ("GET", "/", {"host": "127.0.0.1.other.example"}, 403),
        ("GET", "/", {"host": "[bad"}, 403),
        ("GET", "/streams/s", LINK, 200),
        ("GET", "/streams/s", LINK | {"sec-fetch-dest": "iframe"}, 403),
        ("GET", "/v1/streams/s", LINK, 403),
        ("POST", ROWS, LINK, 403),
    ],
)
def test_without_tokens_only_this_machine_is_served(method, path, headers, expected):
    assert status(AccessPolicy(None, None, ("proxy.example",)), method, path, headers) == expected


@pytest.mark.parametrize(
    ("authorization", "reading", "writing"),
    [
        (f"Bearer {WRITE}", 200, 200),
        (f"bearer {READ}", 200, 403),
        (f"Basic {b64encode(f'anyone:{WRITE}'.encode()).decode()}", 200, 200),
        (f"Bearer {WRITE[:-1]}", 401, 401),
        (f"Other {WRITE}", 401, 401),
        ("Basic \xe9a", 401, 401),
        ("", 401, 401),
    ],
)
def test_reading_and_writing_have_their_own_tokens(authorization, reading, writing):
    access, headers = (
        AccessPolicy(WRITE, READ, ()),
        {"authorization": authorization, "host": "monitor.example"},
    )
    assert status(access, "GET", "/metrics", headers) == reading
    assert status(access, "POST", ROWS, headers) == writing
    assert status(access, "GET", "/readyz", headers) == 200


def test_a_read_token_alone_lets_nobody_write():
    assert status(AccessPolicy(None, READ, ()), "POST", ROWS, {}) == 401


@pytest.mark.slow
def test_a_browser_serves_its_user_and_no_other_site(tmp_path):
    chromium, stream = require_program("chromium"), "[streams.orders]"
    with Daemon(tmp_path, stream) as daemon, Receiver() as site, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(http_credentials={"username": "me", "password": READ})
        page.goto(site.url.replace("127.0.0.1", "localhost"))
        page.evaluate("url => { document.body.innerHTML = `<a href='${url}'>alert</a>` }", daemon.url)
        with page.expect_navigation() as followed:
            page.click("a")
        assert followed.value.status == 200

        page.goto(site.url)
        form = "url => { document.body.innerHTML = `<form method=post action='${url}'><button>` }"
        page.evaluate(form, f"{daemon.url}/v1/streams/orders/accept")
        with page.expect_navigation() as submitted:
            page.click("button")
        assert submitted.value.status == 403

        (tmp_path / "read").write_text(READ)
        assert daemon.reload(f'read_token = {{ file = "read" }}\n{stream}')
        assert daemon.http.get("/").status_code == 401
        assert page.goto(f"{daemon.url}/streams/orders").status == 200
        assert page.evaluate("fetch('').then(answer => answer.status)") == 200
        assert READ not in page.content() + daemon.stderr
