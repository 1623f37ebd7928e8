import re
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from driftkeel.core import wording
from driftkeel.core.incident import Comparison, Joint
from driftkeel.core.report import DEFINITIONS, StabilityPoint, StreamReport, Timeline
from driftkeel.dashboards.figures.axes import stream_ticks
from driftkeel.dashboards.figures.stream import stream_figure
from driftkeel.dashboards.web import pages, stream_charts
from driftkeel.dashboards.web.incident_charts import evidence
from driftkeel.dashboards.web.status import status
from driftkeel.dashboards.web.view import View
from tests.dashboards.reports import START, comparison, incident, large_report, live, report


def text_of(html):
    return " ".join(re.sub(r"<[^>]+>", " ", html.split("</header>", 1)[1].split("</main>")[0]).split())


def dated(times):
    windows = list(range(1, len(times) + 1))
    return StreamReport(windows=len(times), timeline=Timeline([], windows, [100 * n for n in windows], times))


@pytest.mark.parametrize(
    ("changes", "tone", "words"),
    [
        ({}, "critical", "1 open incident"),
        ({"stale": True}, "critical", "1 open incident"),
        ({"stale": True, "incidents": [incident(severity="info")]}, "warning", "Silent"),
        ({"incidents": [], "state": "learning"}, "accent", "too early to judge"),
        ({"incidents": [], "rows": 0, "rejected_rows": 0}, "accent", "Waiting"),
        ({"incidents": [], "rejected_rows": 53_000}, "warning", "40% of the rows could not be used"),
        ({"incidents": []}, "calm", "by the checks that can judge"),
        ({"incidents": [], "cannot_judge": {}}, "calm", "No change found."),
    ],
)
def test_a_streams_state_is_the_worst_that_holds(changes, tone, words):
    stream = report(**changes)
    assert status(live(stream)).tone == tone
    assert words in text_of(pages.render_stream(live(stream)))


def test_a_check_that_cannot_judge_says_why():
    assert "Performance: the stream has no prediction column" in text_of(pages.render_report(View(report())))


def test_what_is_not_known_is_never_shown_as_a_number():
    nan = float("nan")
    odd = Comparison("amount", ["a", "b"], [1.0, 0.0], [0.0, 1.0], "mean of y", [nan, None], [5.0, 5.0])
    point = StabilityPoint(1, None, dict.fromkeys(DEFINITIONS, nan), {"record": (nan, nan)})
    unknown = report(
        stability=dict.fromkeys(DEFINITIONS),
        incidents=[incident(comparison=odd, features=[], distances={"psi": nan}, onset_time=None)],
        timeline=Timeline(
            [point], [1, 2], [500, 1000], [None, None], {"amount": [nan, None], "channel": [0.0, 0.0]}
        ),
    )
    html = pages.render_stream(live(unknown))
    assert not re.search(r"\b(nan|None)\b", html.split("<main")[1].split("</main>")[0], re.IGNORECASE)
    assert text_of(html).count("Not known yet") == 3
    assert "Since Row 60,000" in text_of(html)


def test_without_event_times_an_incident_is_dated_by_the_daemons_clock():
    undated = report(incidents=[incident(onset_time=None, opened_at_time=None)], noticed_at={1: START + 75})
    for html in (pages.render_stream(live(undated)), pages.render_overview([live(undated)])):
        assert "noticed 1 jan 2026, 00:01:15 utc" in text_of(html).lower()


def test_a_report_leads_with_its_worst_incident_even_if_that_ended():
    history = report(incidents=[incident(1, "channel", 10, closed=20), incident(2, severity="warning")])
    text = text_of(pages.render_report(View(history)))
    assert text.startswith("payments Critical 2 incidents: 1 critical, 1 warning. 1 still open")
    assert text.index("channel stopped") < text.index("amount stopped")


def test_a_report_folds_away_no_page_while_it_lists_an_info():
    severities = ["critical", "warning", *["info"] * 12]
    history = report(
        incidents=[incident(n, closed=130, severity=each) for n, each in enumerate(severities, 1)]
    )
    offline, page = pages.render_report(View(history)), pages.render_stream(live(history))
    assert offline.index('id="incident-2"') < offline.index('id="incident-14"') < offline.index('id="older"')
    assert page.index('id="incident-14"') < page.index('id="older"') < page.index('id="incident-2"')


@pytest.mark.parametrize(
    ("kind", "values", "drawn"),
    [("dependence", 2, "joint"), ("dependence", 1, "bars"), ("distribution", 2, "bars")],
)
def test_two_columns_are_drawn_together_only_where_that_shows_the_change(kind, values, drawn):
    table = [[1 / values] * values]
    joint = Joint("channel", ["web", "app"][:values], ["any"], table, table)
    linked = incident(kind=kind, comparison=replace(comparison("amount"), joint=joint))
    assert evidence(live(), linked)[1].spec["kind"] == drawn


def test_bars_are_rounded_as_sentences_are_and_a_legend_names_every_mark():
    rare = Comparison("amount", ["a", "b", "c"], [0.015, 0.00001, 0.5], [0.069, 0, 0.5])
    rare = replace(rare, outcome="y", outcome_before=[0.3, None, 1], outcome_after=[None, None, 1])
    trace, outcomes, shares = evidence(live(), incident(comparison=rare))
    assert shares.spec["figures"] == ["1.5% → 6.9%", "<0.1% → 0%", "50% → 50%"]
    assert outcomes.spec["figures"] == ["30% → too few", "too few rows", "100% → 100%"]
    assert [words for words, _ in trace.legend] == ["Expected", "Outside it", "Critical incident"]


def test_a_stream_without_a_target_promises_no_relevance():
    text = text_of(pages.render_report(View(report(target=None, relevance={}, timeline=Timeline()))))
    assert "relevance" not in text.partition("How each of")[2].lower()


def test_what_fails_in_the_daemon_is_never_quiet_and_never_hidden_by_an_incident():
    problems = {"webhook:team": "The webhook answered with status 503."}
    quiet, troubled = (live(report(incidents=own), problems=problems) for own in ([], [incident()]))
    assert (status(quiet).label, status(troubled).label) == ("Needs attention", "Critical")
    for html in (pages.render_stream(quiet), pages.render_stream(troubled), pages.render_overview([quiet])):
        assert "Webhook team: The webhook answered with status 503." in text_of(html)
    assert "1 stream needs attention" in text_of(pages.render_overview([quiet]))


def test_the_accept_command_has_the_daemons_address():
    assert "driftkeel accept payments 2 --url http://drift.example:9464" in text_of(
        pages.render_stream(live())
    )


def test_an_empty_stream_has_every_page():
    empty = StreamReport(name="new")
    for html in (
        pages.render_stream(live(empty)),
        pages.render_report(View(empty)),
        pages.render_overview([live(empty)]),
    ):
        assert "No rows have been stored" in text_of(html)


def test_a_report_draws_every_incident_and_the_live_page_the_latest_and_the_one_asked_for():
    large = large_report()
    offline, page = pages.render_report(View(large)), pages.render_stream(live(large), incident=1)
    assert offline.count('<details id="incident-') == page.count('<details id="incident-') == 500
    assert (offline.count('class="comparison"'), page.count('class="comparison"')) == (500, 16)
    assert len(offline) < 6_000_000


def test_the_heat_map_keeps_the_strongest_and_the_blamed():
    heat = stream_charts.heat_map(
        View(report(width=1000, incidents=[incident(feature="feature_900")])), most=10
    )
    features = [row.title for row in heat.rows]
    assert (features[0], features[-1], len(features), heat.left_out) == ("amount", "feature_900", 10, 990)


def test_heat_cells_lie_over_their_rows_and_leave_the_unknown_blank():
    past = Timeline([], [1, 2, 3, 5], [10, 20, 30, 50], [None] * 4, {"a": [0.4, 0.4, None, 0.2]})
    (row,) = stream_charts.heat_map(View(StreamReport(windows=5, timeline=past))).rows
    cells = [(cell["from"], cell["to"], cell["title"]) for cell in row.spec["cells"]]
    assert cells == [(0, 10, "0.40"), (10, 20, "0.40"), (30, 50, "0.20")]


def test_lanes_lose_no_incident_and_lead_with_the_open_ones():
    incidents = large_report().incidents
    lanes = stream_charts.incident_lanes(incidents)
    assert len(lanes) == stream_charts.MOST_LANES
    assert sorted(one.id for _, lane in lanes for one in lane) == [one.id for one in incidents]
    assert [lane[0].state for _, lane in lanes[:6]] == ["open"] * 5 + ["resolved"]


@pytest.mark.parametrize(
    ("step", "layout"),
    [(1, "%H:%M:%S"), (60, "%H:%M"), (6 * 3600, "%d %b"), (7 * 86400, "%b %Y"), (90 * 86400, "%Y")],
)
def test_time_ticks_suit_the_span_and_name_the_time_of_their_window(step, layout):
    title, ticks = stream_ticks(dated([START + step * n for n in range(1, 101)]))
    assert title == "UTC"
    assert 3 <= len(ticks) <= 9
    assert ticks == {at: f"{datetime.fromtimestamp(round(START + step * at), UTC):{layout}}" for at in ticks}


def test_the_figure_has_those_ticks():
    below = stream_figure(report()).axes[1]
    labels = [label.get_text() for label in below.get_xticklabels()]
    assert dict(zip(below.get_xticks(), labels, strict=True)) == stream_ticks(report())[1]


def test_a_band_without_width_is_told_as_one_figure():
    text = text_of(pages.render_stream(live(report(bands=dict.fromkeys(DEFINITIONS, (0.84, 0.84))))))
    assert "0.91 Expected 0.840" in text
    assert "0.84 As expected" in text


def test_evidence_past_the_threshold_shows_as_full():
    text = text_of(pages.render_stream(live(report(evidence={"amount": 3.61}))))
    assert "selected 100%" in text
    assert "361%" not in text


def test_ticks_do_not_pile_up_in_a_gap():
    _, ticks = stream_ticks(dated([START + 3600 * n for n in [*range(50), *range(5000, 5050)]]))
    assert list(ticks.values()) == ["Jan 2026", "Jul 2026"]


def test_times_that_do_not_run_forward_give_way_to_rows():
    title, ticks = stream_ticks(dated([START + 900, START, START + 500, START + 1000]))
    assert (title, ticks[1]) == ("Row", "100")


def test_a_share_is_never_rounded_to_none_or_all():
    shares = [0, 0.0002, 0.004, 0.5, 0.996, 0.9999, 1]
    assert list(map(wording.whole_percent, shares)) == [
        "0%",
        "<0.1%",
        "0.4%",
        "50%",
        "99.6%",
        ">99.9%",
        "100%",
    ]


def test_an_incidents_extent_ends_at_its_close_or_the_last_window():
    stream = report()
    resolved, still_open = stream.incidents
    assert wording.extent(resolved, stream.rows, None) == "15 hours and 7,500 rows in all"
    assert wording.extent(replace(still_open, onset_time=None), stream.rows, None) == "20,000 rows so far"
