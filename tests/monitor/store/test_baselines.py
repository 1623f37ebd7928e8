"""Rebaselines, mutes and holidays, which a stream in memory must take as a stored one does."""

import shutil
import time
from datetime import UTC, date, datetime

import pytest

from driftkeel import InputError, Monitor, replay
from driftkeel.core.report import Rebaseline, StabilityPoint, StreamReport, Timeline
from driftkeel.monitor.pipeline.baselines import MOST_POINTS, MOST_STRETCHES, Baseline
from tests.monitor.store.support import (
    START,
    WINDOW,
    delivered,
    expire,
    faulty,
    fill,
    in_brief,
    label,
    opened,
    outcome,
    push,
    reopen,
    settled,
    steady,
)

OPTIONS = {"target": "y", "time": "ts", "window": WINDOW}
# The new model, from window 60, has another `amount`. It then has a fault of its own.
TABLE = faulty(faulty(faulty(steady(110), "fee", 25, 32), "amount", 60), "tax", 100)
TRAINING = faulty(steady(30, seed=7), "amount", 0)
WHOLE = [(1, "fee", "resolved"), (2, "amount", "accepted"), (3, "tax", "open")]


def hour(number):
    return datetime.fromtimestamp(START + 3600 * number, UTC)


@pytest.fixture(params=["memory", "store"])
def monitor(request, tmp_path):
    with Monitor(store=tmp_path if request.param == "store" else None, **OPTIONS) as monitor:
        yield monitor


@pytest.mark.parametrize("reference", [None, TRAINING], ids=["from the rows", "from a reference"])
def test_a_rebaseline_keeps_the_past_and_goes_on(monitor, reference):
    monitor.update(TABLE[:6550])
    before = monitor.result().report
    mark = monitor.rebaseline(reference)
    assert (mark.row, mark.window) == (6550, 65)
    assert [each.id for each in monitor.update(TABLE[6550:])] == [3]
    report = monitor.result().report
    assert (in_brief(report.incidents), report.incidents[0]) == (WHOLE, before.incidents[0])
    assert (report.rows, report.windows, report.rebaselines) == (11_000, 110, [mark])
    assert report.incidents[2].opened_at_window * WINDOW == report.incidents[2].opened_at_row
    past = before.timeline
    assert report.timeline.stability[: len(past.stability)] == past.stability
    assert report.timeline.relevance["age"][: len(past.windows)] == past.relevance["age"]
    assert report.timeline.windows == sorted({*report.timeline.windows, 110})
    page = monitor.result().to_html()
    assert "New baseline" in page
    assert "From 7 Jan 2026" in page


def test_a_rebaseline_can_be_set_ahead(monitor):
    monitor.update(TABLE[:5000])
    assert monitor.rebaseline(TRAINING, start=hour(60)) is None
    monitor.update(TABLE[5000:])
    assert in_brief(monitor.incidents) == [(1, "fee", "resolved"), (2, "tax", "open")]
    assert [(mark.row, mark.window) for mark in monitor.result().report.rebaselines] == [(6000, 60)]


@pytest.mark.parametrize("by_time", [False, True], ids=["at the next row", "at a time"])
@pytest.mark.parametrize(("new_rows", "found"), [(TRAINING, []), (faulty(TRAINING, "tax", 0), ["tax"])])
def test_a_window_that_straddles_a_rebaseline_has_its_new_rows_judged(monitor, by_time, new_rows, found):
    old = steady(21)
    monitor.update(old[:2025])
    monitor.rebaseline(TRAINING, start=hour(20.25) if by_time else None)
    monitor.update(new_rows[2025:2095])
    assert [each.features[0] for each in monitor.flush()] == found
    report = monitor.result().report
    assert (report.unjudged, report.windows, report.rebaselines[0].row) == (None, 21, 2025)
    assert all(each.onset_row == 2025 for each in report.incidents)


def test_too_few_rows_since_a_rebaseline_do_not_pass_as_judged(monitor):
    monitor.update(TABLE[:2095])
    monitor.rebaseline(TRAINING)
    monitor.update(TRAINING[2095:2098])
    with pytest.raises(InputError, match="only 3 rows"):
        monitor.flush()
    monitor.update(TRAINING[2098:2100])
    assert "since the new baseline began" in monitor.result().report.unjudged


@pytest.mark.slow
def test_late_labels_for_a_straddling_window_give_the_same_after_a_restart(tmp_path):
    with opened(tmp_path, id="order_id") as stream:
        push(stream, TABLE[:6550].drop("y"))
        stream.rebaseline(TRAINING)
        push(stream, TABLE[6550:].drop("y"))
        label(stream, TABLE)
        expected = settled(stream)
    assert (in_brief(expected.incidents), expected.windows) == (WHOLE, 110)
    shutil.rmtree(tmp_path / "checkpoints")
    assert outcome(reopen(tmp_path, id="order_id")) == outcome(expected)


def test_a_rebaseline_in_the_past_keeps_open_what_is_still_wrong(tmp_path):
    with opened(tmp_path) as stream:
        push(stream, TABLE)
        stream.drain()
        delivered(stream)
        assert stream.rebaseline(TRAINING, hour(60).isoformat()).row == 6000
        assert delivered(stream) == [("accepted", 2)]
        expected = settled(stream)
    assert in_brief(expected.incidents) == WHOLE
    shutil.rmtree(tmp_path / "checkpoints")
    assert outcome(reopen(tmp_path)) == outcome(expected)


@pytest.mark.slow
@pytest.mark.parametrize("retention", [None, 10])
def test_a_changed_reference_is_a_rebaseline(tmp_path, retention):
    with opened(tmp_path, steady(30, seed=3), retention=retention) as stream:
        push(stream, TABLE[:6500])
        expire(stream)
        delivered(stream)
        push(stream, TABLE[6500:6600])
    for reference, rows in (TRAINING, TABLE[6600:8000]), (TRAINING, TABLE[8000:9000]), (None, TABLE[9000:]):
        report = fill(tmp_path, rows, reference=reference, retention=retention)
    assert (in_brief(report.incidents), [mark.row for mark in report.rebaselines]) == (WHOLE, [6600])
    with opened(tmp_path) as stream:
        assert delivered(stream) == [("accepted", 2), ("opened", 3)]
    assert len(list(tmp_path.glob("references/*"))) == 1


def test_after_a_rebaseline_settings_can_change_though_rows_are_gone(tmp_path):
    with opened(tmp_path, retention=10) as stream:
        push(stream, TABLE[:5000])
        expire(stream)
        with pytest.raises(InputError, match="retention has deleted the rows of that time"):
            stream.rebaseline(start=hour(3))
    with pytest.raises(InputError, match="driftkeel rebaseline"):
        reopen(tmp_path, ignore="age")
    with opened(tmp_path) as stream:
        stream.rebaseline()
    assert fill(tmp_path, TABLE[5000:6000], ignore="age").columns["age"] == "ignored"


def test_daily_retraining_grows_no_timeline():
    baseline = Baseline()
    for day in range(100):
        ends = list(range(1, 25))
        points = [StabilityPoint(end, None, {}, {}) for end in ends]
        own = StreamReport(windows=24, timeline=Timeline(points, ends, ends, [None] * 24, {"x": [0.5] * 24}))
        baseline = baseline.followed_by(
            Rebaseline(day + 1, 24 * day + 24), baseline.whole_report(own, 24 * day)
        )
    timeline = baseline.timeline
    assert len(timeline.windows) <= MOST_STRETCHES
    assert len(timeline.stability) <= MOST_POINTS
    assert (timeline.windows[-1], timeline.relevance["x"]) == (2400, [0.5] * len(timeline.windows))


@pytest.mark.parametrize(("column", "meanwhile"), [(None, []), ("Amount", ["fee"])])
def test_a_muted_period_opens_nothing_and_is_not_learnt(monitor, column, meanwhile):
    table = faulty(faulty(steady(80), "amount", 30), "fee", 40, 45)
    monitor.update(table[:3000])
    monitor.mute(column, until=hour(70))
    assert [each.features[0] for each in monitor.update(table[3000:7000])] == meanwhile
    assert "muted until 2026-01-07 22:00 UTC" in monitor.result().report.cannot_judge["distribution"]
    assert [each.features[0] for each in monitor.update(table[7000:])] == ["amount"]
    (period,) = monitor.result().report.mutes
    assert (period.from_row, period.to_row, period.from_window, period.to_window) == (3000, 7000, 30, 70)
    assert f"{period.column or 'The stream'} was muted" in monitor.result().to_html()


def test_a_mute_by_the_clock_outlasts_a_restart_and_is_repeated_by_a_rebuild(tmp_path, monkeypatch):
    table, now = faulty(faulty(steady(70), "amount", 30, 40), "tax", 60), time.time()
    with opened(tmp_path) as stream:
        push(stream, table[:3000])
        stream.mute(duration="2h")
    assert fill(tmp_path, table[3000:4500]).incidents == []
    monkeypatch.setattr(time, "time", lambda: now + 3 * 3600)
    report = fill(tmp_path, table[4500:])
    assert (in_brief(report.incidents), report.mutes[0].to_row) == ([(1, "tax", "open")], 4500)
    shutil.rmtree(tmp_path / "checkpoints")
    assert reopen(tmp_path).mutes == report.mutes


def test_a_mute_of_no_length_ends_one(monitor):
    monitor.update(steady(25))
    monitor.mute(duration="1d")
    monitor.mute(duration="0s")
    assert [each.features[0] for each in monitor.update(faulty(steady(35), "fee", 25)[2500:])] == ["fee"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({}, "Say when the mute ends"),
        ({"until": "soon"}, "should be a date or a time"),
        ({"until": "2020-01-01"}, "has passed"),
        ({"duration": "-1h"}, "should be a duration"),
        ({"column": "amuont", "duration": "1h"}, "Did you mean 'amount'"),
    ],
)
def test_a_wrong_mute_is_refused(monitor, arguments, words):
    monitor.update(steady(10))
    with pytest.raises(InputError, match=words):
        monitor.mute(**arguments)
    assert monitor.result().report.mutes == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("holidays", "zone", "first", "name"),
    [
        ([date(2026, 1, 6)], "UTC", 24, "2026-01-06"),
        ("IT", "Europe/Rome", 23, "2026-01-06 Epiphany"),
        ("de-by", "UTC", 24, "2026-01-06 Epiphany"),
    ],
)
def test_a_holiday_is_muted_in_the_streams_zone(tmp_path, holidays, zone, first, name):
    table, options = faulty(steady(70), "amount", first, first + 24), {"holidays": holidays, "timezone": zone}
    assert replay(table, **OPTIONS).incidents
    for report in replay(table, **OPTIONS, **options).report, fill(tmp_path, table, **options):
        assert report.incidents == []
        assert [(p.holiday, p.from_window, p.to_window) for p in report.mutes] == [(name, first, first + 24)]


@pytest.mark.parametrize(
    "options", [{"holidays": "Narnia"}, {"holidays": "US-XX"}, {"holidays": "US", "time": None}]
)
def test_wrong_holidays_are_refused(options):
    with pytest.raises(InputError, match="holidays"):
        Monitor(**OPTIONS | options)
