"""Someone on call follows a webhook's link into a real daemon's page, investigates, and acts."""

import base64
import csv
import re
from types import SimpleNamespace

import pyarrow as pa
import pytest
from playwright.sync_api import expect

from tests.dashboards import stack
from tests.dashboards.firefox import ENTER, firefox
from tests.monitor.analysis.loans import WINDOW, edit, loans
from tests.monitor.daemon.harness import Daemon, wait_until

pytestmark = pytest.mark.slow

TOKEN, READ_TOKEN = "the-token-that-writes", "the-token-that-reads"
STREAMS = ("chromium", "firefox", "other")
CONFIG = 'webhooks.team.url = "{}"\n[streams.misspelt]\ntarget = "defualt"\nwindow = 400\n' + "".join(
    f'[streams.{name}]\ntarget = "default"\ntime = "at"\nwindow = {WINDOW}\n' for name in STREAMS
)


def coded(values):
    values[::5] = -999
    return values


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """In each stream `debt` gets a default code, and later `age` goes missing."""
    frame = edit(loans(50).drop(columns="score"), "debt", coded, 30 * WINDOW)
    rows = pa.Table.from_pandas(edit(frame, "age", lambda values: values * float("nan"), 44 * WINDOW))
    tokens = {"DRIFTKEEL_TOKEN": TOKEN, "DRIFTKEEL_READ_TOKEN": READ_TOKEN}
    with (
        stack.webhook() as (hook, events),
        Daemon(tmp_path_factory.mktemp("on_call"), CONFIG.format(hook), env=tokens, token=TOKEN) as daemon,
    ):
        for name in STREAMS:
            daemon.push(name, rows)
            daemon.settled(name)
        daemon.push("misspelt", rows[: 20 * WINDOW])
        yield SimpleNamespace(daemon=daemon, events=events)


def sign_in(page, token):
    basic = base64.b64encode(f"anyone:{token}".encode()).decode()

    def add_token(route):
        """As a browser does with a password that it was given: a script's own header wins."""
        route.continue_(headers={"authorization": f"Basic {basic}"} | route.request.headers)

    page.route("**/*", add_token)


def press(page, control):
    """Reach a control with Tab alone, and press Enter on it."""
    for _ in range(60):
        if control.evaluate("control => control === document.activeElement"):
            expect(control).to_be_in_viewport()
            return page.keyboard.press("Enter")
        page.keyboard.press("Tab")
    return pytest.fail(f"Tab does not reach {control}")


def alert_link(site, stream):
    events = wait_until(lambda: [e for e in site.events if e["stream"] == stream and "debt" in e["text"]])
    return events[0]["url"]


def test_from_the_alert_to_an_accept_by_keyboard_on_a_phone(site, page):
    page.set_viewport_size({"width": 390, "height": 844})
    sign_in(page, READ_TOKEN)
    page.goto(alert_link(site, "chromium"))
    incident = page.locator(".incident[open]")
    expect(incident.locator(".sentence")).to_have_text("debt is -999 in 20% of rows")
    expect(incident.locator(".sentence")).to_be_in_viewport()
    expect(incident.locator(".bars")).to_contain_text("0% → 20%")
    expect(incident.locator('.time [aria-description="outside"] circle').first).to_be_visible()

    press(page, incident.get_by_role("link", name="debt"))
    expect(page.locator("#column-name")).to_have_text("debt")
    expect(page.locator("#column .chart > svg")).to_have_count(5)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    press(page, page.locator("#column .brief"))

    press(page, incident.get_by_role("button", name="Show example rows"))
    expect(page.locator("#token")).to_contain_text("but no rows")
    page.keyboard.type(TOKEN)
    page.keyboard.press("Enter")
    expect(incident.locator(".examples td:first-child")).to_have_text(["-999"] * 10)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

    note = incident.get_by_role("form", name="Accept").get_by_label("Note")
    while not note.evaluate("note => note === document.activeElement"):
        page.keyboard.press("Tab")
    page.keyboard.type("<b>-999</b> means unknown")
    page.keyboard.press("Enter")
    expect(page.locator("#news")).to_contain_text("is accepted")
    expect(incident.locator(".badge")).to_have_text("Accepted")
    expect(incident.locator(".notes")).to_contain_text("<b>-999</b> means unknown")
    document = site.daemon.document("chromium")
    assert [each["state"] for each in document["incidents"]] == ["accepted", "open"]
    assert [(each["action"], each["incidents"]) for each in document["notes"]] == [("accept", [1])]


def test_the_same_way_in_firefox(site, tmp_path):
    with firefox(tmp_path, width=500) as tab:  # its narrowest window
        tab.open(alert_link(site, "firefox").replace("//", f"//anyone:{READ_TOKEN}@"))
        tab.await_text(".incident[open] .sentence", "debt is -999 in 20% of rows")
        tab.await_text(".incident[open] .bars", "0% → 20%")
        assert tab.run("return document.documentElement.scrollWidth") <= 500
        tab.tab_to(".incident[open] a.name", then=ENTER)
        tab.await_text("#column .time", "2 Mar|3 Mar")
        tab.tab_to("#column .brief", then=ENTER)
        tab.await_text("#stream:not([hidden]) .incident[open]", "debt is -999")
        tab.tab_to(".incident[open] [data-examples]", then=ENTER)
        tab.await_text("#token[open]", "but no rows")
        tab.type(TOKEN + ENTER)
        tab.await_text(".examples td", "-999")
        tab.tab_to(".incident[open] [name=note]", then="it means unknown" + ENTER)
        tab.await_text(".incident[open] .notes", "it means unknown")
    assert site.daemon.document("firefox")["incidents"][0]["state"] == "accepted"


def test_the_read_token_gets_no_rows_and_changes_nothing(site, page):
    headers = {"Authorization": f"Bearer {READ_TOKEN}"}
    for path in ("incidents/1/examples", "incidents/1/examples/", "export"):
        assert site.daemon.http.get(f"/v1/streams/other/{path}", headers=headers).status_code == 403
    sign_in(page, READ_TOKEN)
    page.goto(f"{site.daemon.url}/streams/other#incident-1")
    page.locator("#incident-1").get_by_role("button", name="Accept as normal").click()
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#news")).to_contain_text("Not done. This token may only read.")
    assert site.daemon.document("other")["incidents"][0]["state"] == "open"


@pytest.mark.parametrize("note", ["x" * 1001, 7])
def test_a_bad_note_is_refused_before_anything_is_done(site, note):
    answer = site.daemon.http.post("/v1/streams/other/accept", json={"note": note})
    assert (answer.status_code, answer.json()["error"][:5]) == (400, "note:")
    assert {each["state"] for each in site.daemon.document("other")["incidents"]} == {"open"}


def test_a_misspelt_target_needs_attention_for_the_reason_that_status_gives(site, page):
    streams = site.daemon.http.get("/v1/streams").json()["streams"]
    (reason,) = next(each["problems"] for each in streams if each["name"] == "misspelt").values()
    sign_in(page, READ_TOKEN)
    page.goto(f"{site.daemon.url}/streams/misspelt")
    expect(page.locator("h1 .badge")).to_have_text("Needs attention")
    expect(page.locator(".problems")).to_contain_text(reason)


@pytest.mark.parametrize(
    ("token", "path", "status", "words"),
    [("wrong", "/", 401, "as the password"), (TOKEN, "/streams/<i>othr", 404, "&lt;i&gt;othr")],
)
def test_a_browser_is_refused_with_a_page(site, token, path, status, words):
    answer = site.daemon.http.get(path, headers={"Authorization": f"Bearer {token}", "Accept": "text/html"})
    assert (answer.status_code, answer.headers["content-type"][:9]) == (status, "text/html")
    assert words in answer.text
    assert ("www-authenticate" in answer.headers) == (status == 401)


def test_download_mute_and_rebaseline_with_notes_that_outlast_a_restart(site, page):
    sign_in(page, TOKEN)
    page.goto(f"{site.daemon.url}/streams/other#incident-2")
    incident = page.locator("#incident-2")
    incident.get_by_role("button", name="Show example rows").click()
    expect(incident.locator(".examples td:first-child")).to_have_text(["missing"] * 10)
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 700, "height": 1000})
    assert incident.locator(".examples .scroll").evaluate("box => box.scrollWidth <= box.clientWidth")
    page.emulate_media(media="screen")
    with page.expect_download() as download:
        incident.get_by_role("button", name="Download CSV").click()
    with download.value.path().open() as file:
        assert [row["age"] for row in csv.DictReader(file)] == [""] * 6 * WINDOW

    page.get_by_role("button", name="Mute the stream").click()
    expect(page.locator("#judged")).to_contain_text("the stream is muted until")
    page.get_by_role("button", name="End the running mute").click()
    expect(page.locator("#judged")).not_to_contain_text("is muted until")

    page.on("dialog", lambda dialog: dialog.accept())
    for form, note in (("Mute age", "vendor is on it"), ("Rebaseline", "model v2 & co")):
        field = page.get_by_role("form", name=form).get_by_label("Note")
        field.fill(note)
        field.press("Enter")
        expect(page.locator("#notes")).to_contain_text(note)
    expect(page.locator("h1 .badge")).to_have_text("Learning")
    site.daemon.kill()
    expect(page.locator("#outage")).to_have_text(re.compile("does not answer"), timeout=15_000)
    site.daemon.start()
    document = site.daemon.settled("other")
    notes = [(each["text"], each["column"], each["incidents"]) for each in document["notes"]]
    assert notes == [("vendor is on it", "age", []), ("model v2 & co", None, [1, 2])]
    assert (document["mutes"][-1]["column"], len(document["rebaselines"])) == ("age", 1)
