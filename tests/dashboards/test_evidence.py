"""What the charts are drawn from, against the rows and against the sentences."""

import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import driftkeel
from driftkeel.core import recording
from driftkeel.dashboards.web import coverage, pages, stream_charts
from driftkeel.dashboards.web.column_charts import column_charts
from driftkeel.dashboards.web.incident_charts import evidence
from driftkeel.dashboards.web.status import replay_status
from driftkeel.dashboards.web.view import View
from driftkeel.monitor.analysis.analysis import Analysis
from tests.monitor.analysis.loans import WINDOW, analyse, edit, loans, only, settings_for, shuffle, windows_of

SHARE = r"(\d+(?:\.\d+)?)%"


def replayed(frame, **settings):
    result = driftkeel.replay(frame, **{"target": "default", "time": "at", "window": WINDOW} | settings)
    return View(result.report, result.history)


@cache
def plain(windows=60):
    return loans(windows).drop(columns="score")


def test_a_columns_history_agrees_with_its_rows_and_stays_bounded():
    frame = loans(230, window=200).drop(columns="score")
    frame = edit(
        frame, "debt", lambda values: np.where(np.arange(len(values)) % 4, values + 30, np.nan), 30_000
    )
    history = analyse(frame, window=200).history()
    assert recording.MOST_STRETCHES / 2 <= len(history.bounds) <= recording.MOST_STRETCHES + 1
    stretch = np.searchsorted([bound.row for bound in history.bounds], frame.index, side="right") - 1
    debt, region = history.column("debt"), history.column("region")
    assert debt.missing.value == pytest.approx(frame["debt"].isna().groupby(stretch).mean().to_numpy())
    for series in region.levels:
        assert series.value == pytest.approx(
            (frame["region"] == series.name).groupby(stretch).mean().to_numpy()
        )
    windows = frame["debt"].groupby(frame.index // 200)
    for series, share in zip(debt.quantiles, recording.QUANTILES, strict=True):
        exact = windows.quantile(share).groupby(stretch[::200]).mean()
        assert series.value == pytest.approx(exact.to_numpy(), abs=0.4)
    level = debt.levels[0]
    inside = (level.low <= level.value) & (level.value <= level.high)
    assert inside[2:37].all()
    assert not inside[38:].any()


def test_a_history_that_was_taken_does_not_change_and_a_restart_loses_none():
    settings = settings_for()
    windows, analysis = windows_of(loans(30), settings), Analysis(settings)
    for window in windows[:20]:
        analysis.observe(window)
    early, resumed = analysis.history(), Analysis.load(settings, analysis.dump())
    before = early.column("debt").levels[0].value.copy()
    for window in windows[20:]:
        analysis.observe(window)
        resumed.observe(window)
    np.testing.assert_array_equal(early.column("debt").levels[0].value, before)
    np.testing.assert_array_equal(resumed.history().recording.figures, analysis.history().recording.figures)


def test_a_dropped_column_keeps_its_history_without_a_target_and_says_why_it_is_not_judged():
    frame = loans(40)
    analysis = analyse([frame[: 25 * WINDOW], frame[25 * WINDOW :].drop(columns="debt")], target=None)
    view = View(analysis.report(), analysis.history())
    assert view.columns["debt"] == "dropped"
    assert view.report.cannot_judge["distribution"] == "the rows no longer have debt"
    (line,) = column_charts(view, "debt")[0].spec["lines"]
    assert np.isfinite(line["y"]).tolist() == [True] * 25 + [False] * 15


def test_after_an_accept_the_reason_is_the_new_baseline_and_the_history_stays():
    settings = settings_for()
    windows = windows_of(edit(loans(54), "debt", lambda values: values * 100), settings)
    analysis = Analysis(settings)
    for window in windows:
        analysis.observe(window)
        if window.number == 46:
            analysis.accept()
    assert analysis.report().cannot_judge["distribution"] == "still learning the baseline of debt"
    medians = analysis.history().column("debt").quantiles[1].value
    assert medians[[0, -1]] == pytest.approx([20, 2000], rel=0.1)


def test_stretches_without_labels_or_rows_are_blank_and_listed():
    frame = plain().copy()
    frame["default"] = frame["default"].where(frame.index < 12 * WINDOW)
    frame.loc[30 * WINDOW :, "at"] += pd.Timedelta(days=120)
    view = replayed(frame)
    assert view.report.cannot_judge["relevance"] == "no label has come for the last 48 windows"
    start = frame["at"][0].timestamp()
    blanks = [
        (round((a - start) / 3600), round((b - start) / 3600), why)
        for a, b, why, *_ in stream_charts.heat_map(view).rows[0].spec["blanks"]
    ]
    assert blanks == [(12, 30, "No labels"), (2910, 2940, "No labels"), (30, 2910, "No rows for 120 days")]
    listed = [f"{each.what}: {each.why}" for each in coverage.omissions(view)]
    assert any("(19,200 rows): labels were missing" in each for each in listed)
    (labels,) = (evidence(view, each) for each in view.report.incidents if each.kind == "labels")
    assert labels[0].spec["lines"][0]["y"] == [1] * 12 + [0] * 48


@pytest.mark.slow
def test_a_long_gap_is_named_and_leaves_the_rows_most_of_the_axis(page, show):
    frame = plain().copy()
    frame.loc[30 * WINDOW :, "at"] += pd.Timedelta(days=120)
    show(pages.render_report(replayed(frame)))
    chart = page.locator("#segments .chart")
    expect(chart.locator('[aria-description="reason"]')).to_have_text("No rows for 120 days")
    assert (
        chart.locator('[aria-description="blank"]').bounding_box()["width"]
        < chart.bounding_box()["width"] / 3
    )
    for day in ("3 Mar", "2 Jul"):
        expect(chart.locator('[aria-label="x-axis tick label"]')).to_contain_text(day)


def test_a_quiet_report_says_what_it_did_not_judge():
    whole, cut = replayed(plain()), replayed(plain()[:-100])
    assert (replay_status(whole).label, replay_status(cut).label) == ("Quiet", "Partly judged")
    assert coverage.windows(whole) == "52 of 60 windows of 400 rows"
    assert [each.why for each in coverage.omissions(whole)] == ["the baseline was being learnt"]
    assert coverage.omissions(cut)[0].what.startswith("The last 300 rows")


def test_a_column_is_compared_with_its_baseline_and_the_reference():
    view = replayed(edit(plain(), "region", lambda values: "west", 55 * WINDOW), reference=loans(20, seed=1))
    bins, sides = view.history.distributions("region", view.incidents_of["region"])
    west = {side: shares[bins.index("west")] for side, shares in sides.items()}
    assert west == pytest.approx({"Reference": 0.1, "Baseline": 0.1, "Now": 1}, abs=0.02)


def test_a_dependence_incident_draws_the_two_columns_together():
    joint = only(
        analyse(edit(loans(), "salary", shuffle), target=None, columns={"default": "ignored"})
    ).comparison.joint
    assert joint.column in ("income", "salary")
    assert np.trace(joint.before) / 5 > 0.6
    assert np.array(joint.after) == pytest.approx(0.2, abs=0.08)


def test_a_fault_in_a_segment_is_drawn_within_it():
    frame = plain().copy()
    frame.loc[(frame.index >= 40 * WINDOW) & (frame["region"] == "east"), "debt"] *= 100
    view = replayed(frame)
    trace, shares = evidence(view, view.report.incidents[0])
    assert 'where region is "east"' in trace.title
    assert shares.title == "Share of rows where region is east, by debt"
    before, after = (np.array(side["values"]) for side in shares.spec["sides"])
    assert before @ after < 0.01


def agrees(view, incident):
    """Check what the sentence names against the charts. Returns how many of its claims were checked."""
    trace, comparison, text = incident.trace, incident.comparison, incident.summary
    points = np.array([point[2:] for point in trace.points if point[0] > incident.onset_row], float)
    if incident.severity != "info":
        assert ((points[:, 0] < points[:, 1]) | (points[:, 0] > points[:, 2])).any(), text
    if comparison is None:
        return 0
    if incident.kind in ("distribution", "quality", "missing"):
        assert evidence(view, incident)[-1].title.endswith(f"by {comparison.column}"), text
    assert not {"other", "the rest"} & set(comparison.bins)
    rows = dict(zip(comparison.bins, comparison.after, strict=True))
    rows |= {each.label: each.after for each in comparison.highlights}
    claims = [(label, share) for label, share in re.findall(rf'is "?([^" ]+)"? in {SHARE} of rows', text)]
    claims += re.findall(rf'is "([^"]+)" (?:more|less) often \(\S+ -> {SHARE} of rows', text)
    claims += re.findall(rf"is (missing) (?:more|less) often \(\S+ -> {SHARE} of rows", text)
    claims += re.findall(
        rf"is more often ((?:between|above|at or below) .*) \(\S+ -> {SHARE} of values", text
    )
    if new := re.search(rf"new categor(?:y|ies), (.*), in {SHARE} of rows", text):
        names = re.findall(r'"([^"]+)"', new[1])
        assert set(names) <= set(rows), text
        claims.append(("all new categories" if "categories" in text else names[0], new[2]))
    for label, share in [] if comparison.in_segment else claims:
        assert 100 * rows[label] == pytest.approx(float(share), abs=0.5), text
    if re.search(r"move together|closely linked|(goes|closely) with", text) and incident.kind == "dependence":
        assert {comparison.column, comparison.joint.column} <= set(re.findall(r"\w+", text))
        if comparison.joint.bins[1:]:
            assert comparison.joint.column in evidence(view, incident)[1].title
    return len(claims)


@pytest.mark.slow
def test_new_categories_and_a_repeated_value_have_their_own_rows(page, show):
    frame = edit(
        plain(), "debt", lambda values: np.where(np.arange(len(values)) % 5, values, 17.5), 20 * WINDOW
    )
    frame = edit(
        frame, "region", lambda values: np.resize(["moon", "mars", "moon", *values[:9]], len(values))
    )
    result = driftkeel.replay(frame, target="default", time="at", window=WINDOW)
    assert sum(agrees(View(result.report, result.history), each) for each in result.incidents) == 2
    show(result.to_html())
    page.evaluate("location.hash = 'incident-2'")
    for text in ("all new categories", "moon", "mars", "0% → 25%"):
        expect(page.locator("#incident-2 .bars")).to_contain_text(text)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "time", "target", "broken"),
    [("nycflights13_flights", "time_hour", None, "dest"), ("hotel_bookings", None, "is_canceled", "country")],
)
def test_each_chart_agrees_with_its_sentence_on_a_real_stream(shared, page, show, name, time, target, broken):
    frame = pd.read_parquet(shared / f"data/streams/{name}.parquet")
    frame = (frame.sort_values(time, kind="stable") if time else frame)[:70_000].reset_index(drop=True)
    frame[broken] = frame[broken].astype("string")
    frame.loc[50_000:56_000, broken] = frame[broken].str.lower()
    result = driftkeel.replay(frame, target, time=time, window="1d" if time else 1000)
    view = View(result.report, result.history)
    assert sum(agrees(view, each) for each in result.incidents if each.trace) > 0
    show(result.to_html())
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    expect(page.locator(".chart:not(:has(svg))")).to_have_count(0)
    for each in result.incidents:
        shares = re.findall(rf"{SHARE} -> {SHARE} of rows", each.summary.partition(";")[0])
        for before, after in shares if each.comparison and not each.comparison.in_segment else []:
            expect(page.locator(f"#incident-{each.id} .bars").last).to_contain_text(f"{before}% → {after}%")
