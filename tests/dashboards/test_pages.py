import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftkeel.core.incident import Comparison
from driftkeel.core.report import DEFINITIONS, StabilityPoint, StreamReport, Timeline
from driftkeel.dashboards import wording
from driftkeel.dashboards.figures.stream import stream_figure
from driftkeel.dashboards.web import axes, charts, pages
from driftkeel.dashboards.web.status import status
from tests.dashboards.reports import START, incident, large_report, report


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
        ({"incidents": [], "rows": 0}, "accent", "Waiting"),
        ({"incidents": []}, "calm", "by the checks that can judge"),
        ({"incidents": [], "cannot_judge": {}}, "calm", "No change found."),
    ],
)
def test_a_streams_state_is_the_worst_that_holds(changes, tone, words):
    stream = report(**changes)
    assert status(stream).tone == tone
    assert words in text_of(pages.render_stream(stream))


def test_a_check_that_cannot_judge_says_why():
    assert "Performance: the stream has no prediction column" in text_of(pages.render_report(report()))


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
    html = pages.render_stream(unknown)
    assert not re.search(r"\b(nan|None)\b", html.split("<main")[1])
    assert text_of(html).count("Not known yet") == 3
    assert "Since Row 60,000" in text_of(html)


def test_without_event_times_an_incident_is_dated_by_the_daemons_clock():
    undated = report(incidents=[incident(onset_time=None, opened_at_time=None)], noticed_at={1: START + 75})
    for html in (pages.render_stream(undated), pages.render_overview([undated])):
        assert "noticed 1 jan 2026, 00:01:15 utc" in text_of(html).lower()


def test_a_report_leads_with_its_worst_incident_even_if_that_ended():
    history = report(incidents=[incident(1, "channel", 10, closed=20), incident(2, severity="warning")])
    text = text_of(pages.render_report(history))
    assert text.startswith("payments Critical 2 incidents: 1 critical, 1 warning. 1 still open")
    assert text.index("channel stopped") < text.index("amount stopped")


def test_a_sentence_is_cut_at_whole_words_and_outside_brackets():
    parts = wording.sentence_parts("AT and T are linked (0.1; 0.2); RH(GT) changed too", ["T"])
    assert parts == ("AT and ", "T", " are linked (0.1; 0.2)", "RH(GT) changed too")


def test_an_empty_stream_has_every_page():
    empty = StreamReport(name="new")
    for html in (pages.render_stream(empty), pages.render_report(empty), pages.render_overview([empty])):
        assert "No rows have been stored" in text_of(html)


def test_a_report_draws_every_incident_and_the_live_page_the_latest():
    large = large_report()
    offline, live = pages.render_report(large), pages.render_stream(large)
    assert offline.count('<details id="incident-') == live.count('<details id="incident-') == 500
    assert (offline.count('class="comparison"'), live.count('class="comparison"')) == (500, 55)
    assert len(offline) < 3_000_000


def test_the_heat_map_keeps_the_strongest_and_the_blamed():
    wide = report(width=1000, incidents=[incident(feature="feature_900")])
    heat = charts.heat_map(wide, axes.Scale(0, wide.windows), most=10)
    features = [row.feature for row in heat.rows]
    assert (features[0], features[-1], len(features), heat.left_out) == ("amount", "feature_900", 10, 990)


def test_heat_cells_lie_over_their_windows_and_leave_the_unknown_blank():
    past = Timeline(windows=[1, 2, 3, 5], times=[None] * 4, relevance={"a": [0.4, 0.4, None, 0.2]})
    (row,) = charts.heat_map(StreamReport(windows=5, timeline=past), axes.Scale(0, 5), most=10).rows
    assert row.cells == {charts.HEAT_LEVELS: "M0 0H40V1H0z", charts.HEAT_LEVELS // 2: "M60 0H100V1H60z"}


def test_lanes_lose_no_incident_and_lead_with_the_open_ones():
    incidents = large_report().incidents
    lanes = charts.incident_lanes(incidents)
    assert len(lanes) == charts.MAX_LANES
    assert sorted(one.id for _, lane in lanes for one in lane) == [one.id for one in incidents]
    assert [lane[0].state for _, lane in lanes[:6]] == ["open"] * 5 + ["resolved"]


def test_only_points_outside_their_band_are_marked():
    points = [
        StabilityPoint(n, None, {"record": s}, {"record": (0.5, 0.9)}) for n, s in enumerate([0.9, 0.4])
    ]
    chart = charts.stability_chart(points, "record", axes.Scale(0, 1))
    assert chart.outside == [(100, 100 - chart.axis.scale(0.4))]


@pytest.mark.parametrize(
    ("step", "first"),
    [(1, "00:00:15"), (60, "00:15"), (3600, "2 Jan"), (7 * 86400, "Apr 2026"), (90 * 86400, "2030")],
)
def test_time_ticks_suit_the_span(step, first):
    axis = axes.stream_axis(dated([START + step * n for n in range(1, 101)]))
    assert axis.ticks[0].label == first
    assert 3 <= len(axis.ticks) <= axes.MAX_TICKS


def test_the_figure_is_dated_like_the_page():
    below = stream_figure(report()).axes[1]
    ticks = axes.stream_axis(report()).ticks
    assert [label.get_text() for label in below.get_xticklabels()] == [tick.label for tick in ticks]
    assert below.get_xticks() == pytest.approx([tick.at / 100 * report().windows for tick in ticks])


def test_evidence_past_the_threshold_shows_as_full():
    text = text_of(pages.render_stream(replace(report(), evidence={"amount": 3.61})))
    assert "selected 100%" in text
    assert "361%" not in text


def test_ticks_do_not_pile_up_in_a_gap():
    axis = axes.stream_axis(dated([START + 3600 * n for n in [*range(50), *range(5000, 5050)]]))
    assert [tick.label for tick in axis.ticks] == ["Jan 2026", "Jul 2026"]


def test_times_that_do_not_run_forward_give_way_to_rows():
    axis = axes.stream_axis(dated([START + 900, START, START + 500, START + 1000]))
    assert (axis.title, axis.ticks[1]) == ("Row", (25, "100"))


@given(st.floats(-1e15, 1e15), st.floats(0, 1e15))
def test_a_value_axis_covers_its_range_with_distinct_labels(low, span):
    axis = axes.value_axis(low, low + span)
    slack = (axis.scale.high - axis.scale.low) * 1e-6
    assert axis.scale.low - slack <= low <= low + span <= axis.scale.high + slack
    assert 2 <= len({tick.label for tick in axis.ticks}) == len(axis.ticks) <= 6


def test_a_share_is_never_rounded_to_none_or_all():
    shares = [0, 0.0002, 0.004, 0.5, 0.996, 0.9999, 1]
    assert list(map(wording.percent, shares)) == ["0%", "<0.1%", "0.4%", "50%", "99.6%", ">99.9%", "100%"]


def test_an_incidents_extent_ends_at_its_close_or_the_last_window():
    stream = report()
    resolved, still_open = stream.incidents
    assert wording.extent(resolved, stream) == "15 hours and 7,500 rows in all"
    assert wording.extent(replace(still_open, onset_time=None), stream) == "20,000 rows so far"
