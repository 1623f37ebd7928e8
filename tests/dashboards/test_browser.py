"""The pages in Chromium, from made-up reports. test_end_to_end.py has those of a real daemon and replay."""

from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from driftkeel.dashboards.figures import style as figures
from driftkeel.dashboards.web import pages
from tests.dashboards.reports import HOSTILE, incident, large_report, report
from tests.dashboards.stack import serving


@pytest.fixture
def site():
    """Serves `site.pages` by path, and 503 for anything else."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path in server.pages else 503)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(server.pages.get(self.path, "").encode())

    with serving(Handler) as url:
        server = SimpleNamespace(url=url, pages={})
        yield server


@pytest.fixture
def show(page, tmp_path):
    def open_file(html):
        (tmp_path / "report.html").write_text(html, encoding="utf-8")
        page.goto((tmp_path / "report.html").as_uri())

    return open_file


def test_a_report_is_one_file_and_shows_a_column_of_markup_as_text(page, show):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    show(pages.render_report(report(name=HOSTILE, lead=HOSTILE, target=HOSTILE)))
    for part in ("h1", "#incident-2 .sentence", "#timeline", "#relevance", "#profile", "#columns", "#schema"):
        expect(page.locator(part)).to_contain_text(HOSTILE)
    sentence = f"{HOSTILE} stopped predicting fraud (correlation 0.31 → 0.01)"
    expect(page.locator("#incident-2 .sentence")).to_have_text(sentence)
    assert page.title() == f"{HOSTILE} · Driftkeel"
    assert page.locator("#relevance .name").first.get_attribute("title") == HOSTILE
    assert '"a" & b' not in page.locator("b").all_text_contents()
    assert requests == [page.url]


@pytest.mark.parametrize("size", [(1280, 720), (360, 740)], ids=["laptop", "phone"])
def test_the_first_screen_says_what_changed_since_when_and_whether_it_matters(page, show, size):
    page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
    show(pages.render_stream(report()))
    for text in ("amount stopped predicting fraud", "6 Jan 2026, 00:00 UTC", "Critical", "98% of resamples"):
        expect(
            page.locator("#incident-2").get_by_text(text).locator("visible=true").first
        ).to_be_in_viewport()


def test_long_names_do_not_widen_a_phone(page, show):
    page.set_viewport_size({"width": 360, "height": 740})
    long = report(name="n" * 64, lead="w" * 200, target="t" * 200)
    for html in (pages.render_stream(long), pages.render_overview([long])):
        show(html)
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_theme_follows_the_system(page, show):
    show(pages.render_report(report()))
    expect(page.locator("body")).to_have_css("background-color", "rgb(245, 247, 250)")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(13, 18, 25)")


def test_bars_are_drawn_to_scale(page, show):
    show(pages.render_report(report()))
    shares = page.locator("#incident-2 figure", has_text="Share of rows")
    before, after = shares.locator("rect.before").first, shares.locator("rect.after").last
    assert after.bounding_box()["width"] / before.bounding_box()["width"] == pytest.approx(0.05 / 0.2, 0.02)
    lane = page.locator("#timeline .lane").first
    whole, onset = lane.bounding_box(), lane.locator(".unseen").bounding_box()
    assert (onset["x"] - whole["x"]) / whole["width"] == pytest.approx(120 / 160, 0.02)


def test_a_large_report_can_be_searched_and_its_oldest_incident_reached(page, show):
    show(pages.render_report(large_report()))
    page.get_by_label("Find a column").fill("FEATURE_999")
    expect(page.locator("#column-list tbody tr:not([hidden])")).to_have_count(1)
    page.locator('#timeline a[href="#incident-1"]').dispatch_event("click")
    expect(page.locator("#incident-1 .comparison")).to_be_in_viewport()


def test_the_overview_leads_to_the_worst_incident_behind_a_proxys_prefix(page, site):
    troubled = report(lead=HOSTILE)
    site.pages["/drift/"] = pages.render_overview([report("clicks", incidents=[]), troubled])
    site.pages["/drift/streams/payments"] = pages.render_stream(troubled)
    page.goto(f"{site.url}/drift/")
    expect(page.locator("h2 a")).to_have_text(["payments", "clicks"])
    page.locator(".brief", has_text=HOSTILE).click()
    expect(page.locator("#incident-2 .comparison")).to_be_in_viewport()
    page.get_by_role("link", name="All streams").click()
    expect(page.locator("h1")).to_have_text("Streams")


def test_a_live_page_keeps_up_keeps_the_readers_place_and_admits_an_outage(page, site):
    page.clock.install()
    first = report()
    site.pages["/"] = pages.render_stream(first)
    page.goto(site.url)
    page.locator("#incident-1 summary").click()
    site.pages["/"] = pages.render_stream(report(incidents=[*first.incidents, incident(3, "feature_2")]))
    page.clock.fast_forward(5000)
    expect(page.locator("#incident-3 .comparison")).to_be_visible()
    expect(page.locator("#incident-1 .comparison")).to_be_visible()
    expect(page).to_have_title("(2) payments · Driftkeel")
    site.pages.clear()
    page.clock.fast_forward(5000)
    expect(page.locator("#live")).to_contain_text("No answer since")
    expect(page.locator("#incident-3")).to_be_visible()


def test_a_figure_with_a_hostile_label_is_shown(page, show):
    with figures.new_figure() as figure:
        figure.subplots().barh([HOSTILE, r"$\oops$"], [1, 2])
    show(pages.render("base.html.j2").replace("</main>", f"{figures.embed(figure, HOSTILE)}</main>"))
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert page.get_by_alt_text(HOSTILE).evaluate("image => image.naturalWidth") > 500
