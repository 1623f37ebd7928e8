"""The pages in Chromium, from made-up reports. test_end_to_end.py has those of a real daemon and replay."""

import subprocess
from dataclasses import replace
from html import escape
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace

import numpy as np
import pytest
from playwright.sync_api import expect

import driftkeel
from driftkeel.core.incident import Highlight
from driftkeel.dashboards.figures.panels import FigurePanel, PanelGrid
from driftkeel.dashboards.figures.style import short_label
from driftkeel.dashboards.web import pages
from driftkeel.dashboards.web.view import View
from tests.dashboards.reports import HOSTILE, incident, large_report, live, report
from tests.dashboards.stack import serving
from tests.support import require_program

pytestmark = pytest.mark.slow


@pytest.fixture
def site():
    """Serves `site.pages` by path, and `site.refusal` for anything else."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = self.path.partition("?")[0]
            self.send_response(200 if path in server.pages else server.refusal)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(server.pages.get(path, "").encode())

    with serving(Handler) as url:
        server = SimpleNamespace(url=url, pages={}, refusal=503)
        yield server


def test_a_report_is_one_file_and_shows_a_column_of_markup_as_text(page, show):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    show(pages.render_report(View(report(name=HOSTILE, lead=HOSTILE, target=HOSTILE))))
    for part in ("h1", "#incident-2 .sentence", "#timeline", "#relevance", "#profile", "#columns", "#schema"):
        expect(page.locator(part)).to_contain_text(HOSTILE)
    sentence = f"{HOSTILE} stopped predicting fraud (correlation 0.31 → 0.01)"
    expect(page.locator("#incident-2 .sentence")).to_have_text(sentence)
    assert page.title() == f"{HOSTILE} · Driftkeel"
    page.locator("#relevance .name").first.click()
    expect(page.locator("#column-name")).to_have_text(HOSTILE)
    assert '"a" & b' not in page.locator("b").all_text_contents()
    assert [url for url in requests if not url.startswith("blob:")] == [page.url.partition("#")[0]]


@pytest.mark.parametrize("size", [(1280, 720), (360, 740)], ids=["laptop", "phone"])
def test_the_first_screen_says_what_changed_since_when_and_whether_it_matters(page, show, size):
    page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
    show(pages.render_stream(live()))
    for text in ("amount stopped predicting fraud", "6 Jan 2026, 00:00 UTC", "Critical", "98% of resamples"):
        expect(
            page.locator("#incident-2").get_by_text(text).locator("visible=true").first
        ).to_be_in_viewport()


def test_long_names_do_not_widen_a_phone(page, show):
    page.set_viewport_size({"width": 360, "height": 740})
    long = report(name="n" * 64, lead="w" * 200, target="t" * 200)
    for html in (pages.render_stream(live(long)), pages.render_overview([live(long)])):
        show(html)
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_theme_follows_the_system(page, show):
    show(pages.render_report(View(report())))
    expect(page.locator("body")).to_have_css("background-color", "rgb(245, 247, 250)")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(13, 18, 25)")


def test_bars_and_incidents_are_drawn_to_scale(page, show):
    show(pages.render_report(View(report())))
    shares = page.locator("#incident-2 figure", has_text="Share of rows")
    before, after = (shares.locator(f'[aria-description="{side}"] rect') for side in ("Before", "After"))
    widths = after.last.bounding_box()["width"], before.first.bounding_box()["width"]
    assert widths[0] / widths[1] == pytest.approx(0.05 / 0.2, 0.02)
    expect(shares.locator('[aria-label="x-axis tick label"] text').first).to_have_text("0%")
    lane = page.locator("#timeline .strip").first
    whole, onset = lane.bounding_box(), lane.locator("rect").first.bounding_box()
    assert (onset["x"] - whole["x"]) / whole["width"] == pytest.approx(120 / 160, 0.02)
    expect(page.locator('#incident-2 [aria-description="outside"] circle')).to_have_count(8)


def test_a_band_that_was_measured_only_now_and_then_is_drawn(page, show):
    past = report().timeline
    points = [each if at % 40 == 0 else replace(each, bands={}) for at, each in enumerate(past.stability)]
    show(pages.render_report(View(report(timeline=replace(past, stability=points)))))
    expect(page.locator('#stability-record [aria-description="band"] line')).to_have_count(3)


def test_no_label_reaches_out_of_its_chart(page, show):
    page.set_viewport_size({"width": 390, "height": 844})
    shares = replace(incident().trace, share=True)
    show(pages.render_report(View(report(incidents=[incident(trace=shares)]))))
    overhang = """text => {
        const [own, box] = [text, text.closest(".chart")].map(each => each.getBoundingClientRect());
        return Math.max(box.left - own.left, own.right - box.right);
    }"""
    assert page.locator(".chart text").evaluate_all(f"all => Math.max(...all.map({overhang}))") < 1


def test_a_range_too_long_for_a_phones_margin_keeps_both_its_ends(page, show):
    page.set_viewport_size({"width": 390, "height": 844})
    named = replace(incident().comparison, highlights=[Highlight("between 2,344.9 and 3,849.7", 0.1, 0.2)])
    show(pages.render_report(View(report(incidents=[incident(comparison=named)]))))
    expect(page.locator(".bars tspan")).to_have_text(["between 2,344.9", "and 3,849.7"])


def test_names_with_a_common_start_can_be_told_apart_on_a_phone(page, show):
    page.set_viewport_size({"width": 390, "height": 844})
    show(pages.render_report(View(report(lead="customer_transactions_mean_7d"))))
    names = page.locator(".name", has_text="customer_transactions_mean_7d").locator("..")
    assert names.evaluate_all("boxes => boxes.length && boxes.every(b => b.scrollWidth <= b.clientWidth)")


CONTRAST = """badge => {
    const canvas = new OffscreenCanvas(1, 1).getContext("2d");
    const luminance = (...colours) => {
        for (canvas.fillStyle of colours) canvas.fillRect(0, 0, 1, 1);
        const rgb = [...canvas.getImageData(0, 0, 1, 1).data].map(c => ((c / 255 + 0.055) / 1.055) ** 2.4);
        return 0.2126 * rgb[0] + 0.7152 * rgb[1] + 0.0722 * rgb[2] + 0.05;
    };
    const [own, behind] = [badge, badge.closest(".card, .bar, body")].map(each => getComputedStyle(each));
    const ratio = luminance(own.color) / luminance(behind.backgroundColor, own.backgroundColor);
    return Math.max(ratio, 1 / ratio);
}"""


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_badges_can_be_read_and_a_closed_incidents_is_not_red(page, show, theme):
    page.emulate_media(color_scheme=theme)
    incidents = [incident(n, severity=each) for n, each in enumerate(("info", "warning", "critical"), 1)]
    show(pages.render_stream(live(report(incidents=[*incidents, incident(4, closed=130)]))))
    assert min(badge.evaluate(CONTRAST) for badge in page.locator(".badge").all()) >= 4.5
    colours = [
        page.locator(f"#incident-{n} .badge").evaluate("b => getComputedStyle(b).color") for n in (3, 4)
    ]
    assert colours[0] != colours[1]


def printed(page, tmp_path):
    page.pdf(path=tmp_path / "page.pdf", format="A4")
    command = [require_program("pdftotext"), tmp_path / "page.pdf", "-"]
    return " ".join(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())


def test_print_has_the_folded_incidents_their_charts_and_every_column(page, show, tmp_path):
    incidents = [incident(n, f"feature_{n + 1}", 10 * n, 10 * n + 5) for n in range(1, 14)]
    show(pages.render_report(View(report(width=80, incidents=incidents))))
    text = printed(page, tmp_path)
    assert text.count("42% → 15%") == 13
    assert "feature_79" in text
    expect(page.locator(".incident[open]")).to_have_count(1)


def test_a_wide_table_in_a_scroll_box_is_printed_whole_and_fits_a_long_name(page, show, tmp_path):
    cells = f"<th>{'w' * 200}</th>" + '<td class="number">0.123 to 0.456</td>' * 7
    rows = "".join(f'<tr>{cells}<td class="number">{n}.4</td></tr>' for n in range(400, 425))
    table = f'<div class="card"><div class="scroll tall"><table>{rows}</table></div></div></main>'
    show(pages.render("base.html.j2").replace("</main>", table))
    assert page.locator(".scroll").evaluate("box => box.scrollWidth <= box.clientWidth")
    assert "424.4" in printed(page, tmp_path)


def test_links_work_in_a_notebooks_frame(page, show):
    html = escape(pages.render_report(View(report())))
    frame = f'<iframe sandbox="allow-scripts" width="900" height="700" srcdoc="{html}"></iframe>'
    show(f'<meta charset="utf-8">{frame}')
    inside = page.frame_locator("iframe")
    inside.locator("#incident-2").get_by_role("link", name="amount").click()
    expect(inside.locator("#column-name")).to_have_text("amount")


def test_a_large_report_can_be_searched_and_its_oldest_incident_reached(page, show):
    show(pages.render_report(View(large_report())))
    page.get_by_label("Find a column").fill("FEATURE_999")
    expect(page.locator("#column-list tbody tr:not([hidden])")).to_have_count(1)
    page.get_by_label("Find a column").fill("nothing like it")
    expect(page.locator("#column-count")).to_contain_text("No column has “nothing like it” in its name")
    page.locator("#timeline svg a", has_text="#1 feature_2 ").first.dispatch_event("click")
    expect(page.locator("#incident-1 .comparison")).to_be_in_viewport()


def test_the_overview_leads_to_the_worst_incident_behind_a_proxys_prefix(page, site):
    troubled = report(lead=HOSTILE)
    site.pages["/drift/"] = pages.render_overview([live(report("clicks", incidents=[])), live(troubled)])
    site.pages["/drift/streams/payments"] = pages.render_stream(live(troubled))
    page.goto(f"{site.url}/drift/")
    expect(page.locator("h2 a")).to_have_text(["payments", "clicks"])
    page.locator(".brief", has_text=HOSTILE).click()
    expect(page.locator("#incident-2 .comparison")).to_be_in_viewport()
    page.get_by_role("link", name="All streams").click()
    expect(page.locator("h1")).to_have_text("Streams")


@pytest.fixture
def watching(page, site):
    """A live page on a phone. Calling it gives the daemon another report, or none, and lets time pass."""

    def refresh(stream):
        site.pages = {"/": pages.render_stream(live(stream))} if stream else {}
        with page.expect_response(lambda response: "bare" in response.url):
            page.clock.fast_forward(5000)

    page.clock.install()
    page.set_viewport_size({"width": 390, "height": 844})
    site.pages["/"] = pages.render_stream(live(report(width=40)))
    page.goto(site.url)
    return refresh


@pytest.mark.parametrize("field", ["#find-column", "#incident-2 input[name=note] >> nth=0"])
def test_a_live_page_keeps_up_while_one_types_and_moves_nothing(page, watching, field):
    page.locator("#incident-1 summary").click()
    typing = page.locator(field)
    typing.scroll_into_view_if_needed()
    typing.fill("feature_3")
    top = typing.bounding_box()["y"]
    watching(report(width=40, incidents=[*report().incidents, incident(3, "feature_2")]))
    expect(page.locator("#news")).to_contain_text("New incident: feature_2 stopped predicting")
    expect(page.locator("#news")).to_be_in_viewport()
    expect(page).to_have_title("(2) payments · Driftkeel")
    expect(typing).to_be_focused()
    expect(typing).to_have_value("feature_3")
    expect(page.locator("#incident-1 .chart > svg").first).to_be_visible()
    assert typing.bounding_box()["y"] == pytest.approx(top, abs=2)
    page.locator("#news a").click()
    expect(page.locator("#incident-3 .sentence")).to_be_in_viewport()
    expect(page.locator(".incident[open]")).to_have_count(1)


@pytest.mark.parametrize(("status", "words"), [(503, "status 503"), (401, "no longer takes your token")])
def test_an_outage_is_told_in_full_wherever_one_has_scrolled(page, site, watching, status, words):
    page.locator("#columns").scroll_into_view_if_needed()
    site.refusal = status
    watching(None)
    expect(page.locator("#outage")).to_contain_text(words)
    expect(page.locator("#outage")).to_be_in_viewport(ratio=1)
    expect(page.locator("#live")).to_be_in_viewport(ratio=1)


def test_a_figure_with_a_hostile_label_is_shown(page, show):
    grid = PanelGrid([FigurePanel(lambda axes: axes.barh([short_label(HOSTILE, 30), r"$\oops$"], [1, 2]))])
    show(pages.render("base.html.j2").replace("</main>", f"{grid.html(HOSTILE)}</main>"))
    assert grid.figure()._repr_png_().startswith(b"\x89PNG")
    assert page.get_by_label(HOSTILE).locator("img").evaluate("image => image.naturalWidth") > 300


def test_a_profiles_figures_fit_a_phone_at_nearly_their_own_size(page, show):
    table = np.random.default_rng(0).normal(size=(60, 8))
    result = driftkeel.profile(table, table[:, 0] > 0, selector="pearson", k=[1, 3], resamples=4)
    page.set_viewport_size({"width": 390, "height": 800})
    show(result.to_html())
    boxes = page.locator(".panels img:visible").evaluate_all(
        "all => all.map(image => [image.getBoundingClientRect().right, image.width / image.naturalWidth])"
    )
    assert len(boxes) == 6
    assert all(right <= 390 and scale > 0.8 for right, scale in boxes)
