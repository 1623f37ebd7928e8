"""Faults that nature does not make always page, and are named in words that a person would search for."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import driftkeel
from tests.monitor.analysis.loans import CHANGE, WINDOW, analyse, edit, loans, only, shuffle
from tests.monitor.analysis.test_detection import sometimes


def pages(analysis):
    return [incident for incident in analysis.incidents if incident.severity != "info"]


def stale(values):
    return pd.Series(sometimes(0.4, np.nan)(values)).ffill().bfill().to_numpy()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("column", "change", "words"),
    [
        ("extra", sometimes(0.005, 1e9), "extra is 1000000000 in 0."),
        ("extra", sometimes(0.005, np.inf), "extra is infinite in 0."),
        ("extra", sometimes(0.03, -999), "extra is -999 in "),
        ("age", sometimes(0.1, 45), "age is 45 in 1"),
        ("age", lambda v: np.round(v, -1), "age is rounded to multiples of 10"),
        ("age", lambda v: v + 0.5, "age has values that are not whole numbers"),
        ("debt", lambda v: np.minimum(v, 23), "debt is capped at 23"),
        ("debt", lambda v: v * 100, "debt is 100 times its usual size"),
        ("extra", stale, "extra repeats the row before"),
        ("region", lambda v: np.where(v == "east", "north", v), 'region is no longer ever "east"'),
    ],
)
def test_a_signature_pages_at_once_and_is_never_learnt(column, change, words):
    incident = only(analyse(edit(loans(100), column, change, start=40 * WINDOW)))
    assert (incident.features[0], incident.state, incident.severity != "info") == (column, "open", True)
    assert words in incident.summary
    # A value that was common already must also outgrow its own chance excess.
    assert incident.opened_at_window <= 43 + words.startswith("age is 45")


def test_rows_that_stop_coming():
    frame = loans(60, window=500, seconds=86_400)
    thinned = frame[(frame.index < 40 * 500) | (frame.index % 20 == 0)]
    incident = only(analyse(thinned, window="1d"))
    assert (incident.kind, incident.features, incident.severity) == ("volume", [], "warning")
    assert "(500 -> 25 a day)" in incident.summary


def test_days_without_any_row():
    frame = loans(60, window=500, seconds=86_400)
    incident = only(analyse(frame[~(frame.index // 500).isin([40, 41, 42])], window="1d"))
    assert (incident.summary, incident.state) == ("no rows came for 3 days", "resolved")


@pytest.mark.parametrize("how", ["adjacent", "scattered", "replayed", "ids"])
def test_repeated_rows(how):
    frame, rng = loans().drop(columns="at").assign(key=lambda f: f.index), np.random.default_rng(0)
    rows = np.arange(len(frame))
    late, repeated = rows >= 40 * WINDOW, rng.random(len(frame)) < 0.2
    source = {
        "adjacent": rows - 1,
        "scattered": rows // WINDOW * WINDOW + rng.integers(0, WINDOW, len(rows)),
        "replayed": rows - 5 * WINDOW,
        "ids": rows,
    }[how]
    frame = frame.iloc[np.where(late & (repeated | (how == "replayed")), source, rows)]
    frame = frame.assign(key=rows - (late & repeated) * (how == "ids"))
    incident = analyse(frame, time=None, id="key").incidents[0]
    assert (incident.kind, incident.features, incident.opened_at_window) == ("duplicates", [], 41)


@pytest.mark.parametrize("stores", [30, 50, 5000])
def test_only_unseen_codes_after_a_reference(stores):
    def table(windows, prefix, seed):
        codes = np.random.default_rng(seed).zipf(1.2, windows * WINDOW) % stores
        return loans(windows, seed).drop(columns="at").assign(store=np.char.add(prefix, codes.astype(str)))

    found = [
        driftkeel.replay(
            table(30, prefix, 1), "default", window=WINDOW, reference=table(20, "s", 2)
        ).incidents
        for prefix in ("s", "t")
    ]
    assert [[(each.features[0], each.state) for each in side] for side in found] == [[], [("store", "open")]]
    assert "new categories" in found[1][0].summary


@pytest.mark.parametrize("seed", range(6))
def test_one_odd_window_is_still_told_rightly_when_it_is_over(seed):
    frame = loans(seed=seed).assign(extra=lambda f: 100 + 20 * f.extra)
    incident = only(analyse(edit(frame, "extra", lambda v: v + 100, 40 * WINDOW, 41 * WINDOW)))
    assert (incident.state, incident.summary[:10]) == ("resolved", "extra rose")
    assert (incident.after.from_row, incident.after.to_row) == (40 * WINDOW, 41 * WINDOW)


@pytest.mark.parametrize("change", [lambda v: v * 100, sometimes(0.3, np.nan), lambda v: v + 20])
def test_a_fault_that_keeps_coming_back_pages_every_time(change):
    frame, starts = loans(510, window=100), [30, 92, 154, 216, 275, 328, 390, 411, 433, 489]
    for start in starts:
        frame = edit(frame, "debt", change, start * 100, (start + 6) * 100)
    found = pages(analyse(frame, window=100))
    assert [each.onset_window for each in found] == pytest.approx(starts, abs=1)
    assert {(each.features[0], each.state) for each in found} == {("debt", "resolved")}
    assert not any("fell" in each.summary or "less often" in each.summary for each in found)


def test_a_rare_label_whose_rate_doubles():
    rng, rows = np.random.default_rng(0), 2_000_000
    rate = np.where(np.arange(rows) < 1_500_000, 0.002, 0.004)
    table = pa.table({"x": rng.normal(size=rows), "fraud": rng.random(rows) < rate})
    (incident,) = driftkeel.replay(table, "fraud", window=50_000).incidents
    assert (incident.features, incident.kind, incident.severity != "info") == (["fraud"], "target", True)


def test_a_feature_that_is_rescaled_for_good_is_one_incident():
    assert only(analyse(edit(loans(500), "debt", lambda v: v * 2.2))).features == ["debt"]


def test_labels_that_never_vary_say_nothing_of_a_features_bearing():
    incident = only(analyse(edit(loans().assign(default=0), "extra", lambda v: v + 3)))
    assert incident.severity == "warning"
    assert "little bearing" not in incident.impact


def test_an_hour_of_the_day_is_watched():
    frame = loans(80, seconds=86_400).assign(hour=lambda f: f["at"].dt.hour)
    assert only(analyse(edit(frame, "hour", lambda v: v * 0))).features[0] == "hour"


def test_a_harmless_shift_settles_and_hides_nothing():
    frame = edit(edit(loans(130), "extra", lambda v: v + 0.5), "extra", lambda v: v - 0.5, 100 * WINDOW)
    frame = edit(frame, "extra", sometimes(0.03, 7.5), 55 * WINDOW, 60 * WINDOW)
    found = [(each.severity, each.state, each.onset_window) for each in analyse(frame).incidents]
    assert found == [("info", "settled", 40), ("warning", "resolved", 55), ("info", "settled", 100)]


@pytest.mark.parametrize(
    "second", [sometimes(0.1, np.nan), sometimes(0.03, -999), shuffle, lambda v: v * 100, np.round]
)
def test_a_second_fault_in_a_broken_column_is_a_new_page(second):
    frame = edit(edit(loans(80), "debt", lambda v: v + 20), "debt", second, 60 * WINDOW)
    first, later = pages(analyse(frame))
    assert (first.onset_row, later.onset_window, later.features[0]) == (CHANGE - 150, 60, "debt")


def test_unrelated_faults_that_begin_together_stay_apart():
    frame = edit(edit(loans(), "extra", sometimes(0.2, np.nan)), "noise", sometimes(0.05, 3.0))
    assert sorted(each.features for each in analyse(frame).incidents) == [["extra"], ["noise"]]


def test_a_default_code_that_is_tiny_beside_the_columns_values():
    frame = loans(60, window=100)
    frame = edit(frame.assign(income=frame.income * 1000), "income", sometimes(0.03, -999), 40 * 100)
    incident = only(analyse(frame, window=100))
    assert "income is -999 in " in incident.summary
    assert (incident.severity != "info", incident.opened_at_window <= 44) == (True, True)


def test_a_month_or_a_weekday_in_words_is_no_new_category():
    frame = loans(60, seconds=86_400 // 2)
    frame = frame.assign(month=frame["at"].dt.month_name(), name=frame["at"].dt.strftime("%a").str.upper())
    assert analyse(frame.assign(due_date_month=frame["at"].dt.month)).incidents == []
