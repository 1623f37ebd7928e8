"""Streams in which nothing that matters changes."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

from tests.monitor.analysis.loans import WINDOW, analyse, edit, loans, only


def awkward(seed, rows, memory=0.0):
    """Heavy tails, near copies, near constants, rare categories and a rare label."""
    rng = np.random.default_rng(seed)
    z = signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.standard_normal((7, rows)))
    return pd.DataFrame(
        {
            "normal": z[0],
            "copy": z[0] + 1e-3 * z[1],
            "cauchy": stats.cauchy.ppf(stats.norm.cdf(z[2])),
            "seldom": z[3] > 2.6,
            "seldom_too": (z[3] + 0.1 * z[4]) > 2.6,
            "spike": np.maximum(z[4] - 1.5, 0),
            "gappy": np.where(z[5] > 2, np.nan, z[1]),
            "constant": np.full(rows, 3.0),
            "shop": np.char.add("s", np.minimum(np.exp(1.5 * z[6]), 200).astype(int).astype(str)),
            "default": z[0] + rng.standard_normal(rows) > 3.2,
        }
    )


def false_alarms(streams, **settings):
    analyses = [analyse(frame, time=None, **settings) for frame in streams]
    return sum(len(analysis.incidents) for analysis in analyses), sum(a.windows for a in analyses)


@pytest.mark.slow
@pytest.mark.parametrize(("window", "memory"), [(100, 0.0), (500, 0.0), (500, 0.95)])
def test_the_default_budget_holds(window, memory):
    alarms, windows = false_alarms((awkward(seed, 400 * window, memory) for seed in range(4)), window=window)
    assert alarms <= stats.poisson.ppf(0.99, windows / 1000)


def counts_and_codes(seed, rows):
    """What real tables have: counts with rare extremes, stray codes, sparse amounts and near copies that
    slip."""
    rng = np.random.default_rng(seed)
    z, u = rng.standard_normal((3, rows)), rng.random((6, rows))
    return pd.DataFrame(
        {
            "adults": np.where(u[0] < 1e-4, 50, rng.integers(1, 4, rows)),
            "hour": np.where(u[1] < 0.01, rng.integers(0, 24, rows), 6 * rng.integers(0, 4, rows)),
            "sensor": np.where(u[2] < 0.04, -200, 1 + 0.4 * z[0]),
            "arrears": np.where(u[3] < 0.005, np.exp(7 + z[1]), 0),
            "felt": np.where(u[4] < 0.002, -3, z[2] + 0.05 * z[1]),
            "measured": z[2],
            "default": u[5] < 0.3,
        }
    )


@pytest.mark.slow
def test_rare_values_of_a_steady_table_are_no_news():
    alarms, windows = false_alarms((counts_and_codes(seed, 12_000) for seed in range(16)), window=100)
    assert alarms <= stats.poisson.ppf(0.9, windows / 1000)


@pytest.mark.parametrize(
    ("value", "rows", "found"),
    [(500, [0], False), (500, [0, 1], True), (500, [0, 900], True), (1e9, [0], True)],
)
def test_one_row_is_an_outlier_only_if_it_is_absurd(value, rows, found):
    frame = loans(50)
    frame.loc[40 * WINDOW + np.array(rows), "age"] = value
    assert [incident.features for incident in analyse(frame).incidents] == [["age"]] * found


@pytest.mark.slow
def test_a_generous_budget_is_kept_and_partly_spent():
    streams = (loans(300, seed).drop(columns="at") for seed in range(4))
    alarms, windows = false_alarms(streams, false_alarms=50, min_effect=0)
    assert 0.05 * windows * 0.05 <= alarms <= 0.05 * windows


def test_a_small_shift_never_pages_however_many_rows_prove_it():
    frame = loans(40, window=40_000)[["debt", "noise", "default"]]
    shifted = [edit(frame, "debt", lambda v, by=by: v + 5 * by, start=1_000_000) for by in (0.07, 0.15)]
    assert [len(analyse(each, time=None, window=40_000).incidents) for each in shifted] == [0, 1]


def hours(frame):
    return (frame["at"] - frame["at"][0]).dt.total_seconds().to_numpy() / 3600


def test_a_daily_cycle_is_learnt_and_a_small_shift_seen_through_it():
    frame = loans(220)
    frame["noise"] += np.sin(hours(frame) * 2 * np.pi / 24 + 2)
    frame = edit(frame, "noise", lambda v: v + 0.4, start=190 * WINDOW)
    analysis = analyse(frame)
    assert "daily" in analysis.report().cycles
    assert 190 < only(analysis).opened_at_window <= 196


@pytest.mark.slow
def test_a_daily_cycle_in_five_minute_windows():
    frame = loans(1100, window=200, seconds=300)
    frame["noise"] += np.cos(hours(frame) * 2 * np.pi / 24)
    analysis = analyse(frame, window=200)
    assert (analysis.incidents, analysis.report().cycles) == ([], ["daily"])


@pytest.mark.parametrize("seconds", [3600, 86_400])
def test_only_the_first_weekend_can_be_news(seconds):
    frame = loans(max(6 * 604_800 // seconds, 90), window=200, seconds=seconds)
    frame["noise"] += 1.0 * (frame["at"].dt.day_of_week >= 5)
    analysis = analyse(edit(frame, "noise", lambda v: v + 0.7, start=len(frame) - 2000), window=200)
    assert "weekly" in analysis.report().cycles
    *early, last = analysis.incidents
    assert [incident.opened_at_row * seconds / 200 < 604_800 for incident in early] in ([], [True])
    assert last.opened_at_row > len(frame) - 2000


def test_a_column_that_blips_pages_once_and_then_only_if_it_stays():
    frame = loans(220)
    for window in (30, 61, 93, 127, 170):
        frame = edit(frame, "noise", lambda v: v + 2, window * WINDOW, (window + 1) * WINDOW)
    frame = edit(frame, "noise", lambda v: v + 2, 200 * WINDOW)
    assert [i.opened_at_window for i in analyse(frame).incidents if i.severity != "info"] == [31, 201]
