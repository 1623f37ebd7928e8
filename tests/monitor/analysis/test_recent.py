"""The recent stabilities and the profile's verdict, through a whole analysis."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from driftkeel.core.window import Window
from driftkeel.monitor.analysis.analysis import Analysis
from driftkeel.monitor.daemon.demo import payments as demo
from driftkeel.monitor.daemon.profile_process import outdated
from driftkeel.monitor.selection.stream_profile import profile_samples
from driftkeel.monitor.settings import StreamSettings
from tests.core.stability import naive
from tests.monitor.analysis.loans import WINDOW, analyse, edit, loans, only, settings_for, shuffle, windows_of

DEMO = StreamSettings(target="fraud", prediction="fraud_score", id="payment_id", time="paid_at", window=500)


def report_of(analysis):
    analysis.recompute()
    return analysis.report()


def outside(recent):
    bands = recent.bands.items()
    return [name for name, (low, high) in bands if not low - 1e-9 <= recent.scores[name] <= high + 1e-9]


def verdict_of(analysis, settings):
    return profile_samples(analysis.samples(), settings, analysis.windows)[1].verdict


@pytest.mark.slow
def test_the_demos_broken_join_moves_the_scores_and_the_profile_within_one_incident():
    analysis, seen, broke = Analysis(DEMO), {}, demo.CALM_AT_FIRST
    mended = broke + demo.FAULT_LASTS
    calm = [*range(broke - 4, broke + 1), *range(mended + 8, mended + 13)]
    for at in range(calm[-1]):
        analysis.observe(Window(at, at * 500, demo.payments(at, at, at + 1), at, at + 1))
        if analysis.windows in (*calm, broke + 8, mended):
            seen[analysis.windows] = report_of(analysis).recent, verdict_of(analysis, DEMO)
    incident = only(analysis)
    for recent, verdict in map(seen.get, calm):
        assert (recent.departed, verdict.outcome in ("steady", "noise")) == (False, True)
    assert sum(len(outside(seen[at][0])) for at in calm) <= 3  # of 30 scores, each with a 95% band
    for recent, verdict in (seen[broke + 8], seen[mended]):
        assert (recent.departed, recent.moved, recent.incident) == (True, ["merchant_risk"], incident.id)
        assert outside(recent) == ["record", "feature", "lyapunov"]
        assert (verdict.outcome, verdict.left) == ("changed", ["merchant_risk"])
        assert verdict.baseline.to_row <= broke * 500
    assert (seen[mended][0].covers.from_row, seen[mended][0].covers.to_row) == (
        (mended - 8) * 500,
        mended * 500,
    )
    (symptom,) = (each for each in incident.symptoms if each.kind == "stability")
    assert "merchant_risk left the top 4" in symptom.summary
    assert incident.state == "resolved"


@pytest.mark.parametrize("measure", ["jaccard", "kuncheva", "spearman"])
def test_the_scores_equal_their_definition_on_the_rows(measure):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(24 * 50, 8))
    y = x[:, 5] + rng.normal(size=len(x))
    frame = pd.DataFrame(x).add_prefix("x").assign(default=y)
    changes = {"time": None, "window": 50, "selector": "pearson", "similarity": measure, "k": 3}
    recent = report_of(analyse(frame, **changes)).recent

    def weigh(rows, width):
        return {j: abs(np.corrcoef(x[rows, j], y[rows])[0, 1]) for j in range(width)}

    chains = {
        "record": [(i, 8) for i in range(1, 9)],
        "feature": [(8, i) for i in range(1, 9)],
        "lyapunov": [(i, i) for i in range(1, 9)],
    }
    for name, chain in chains.items():
        pairs = [
            (weigh(slice(16 * 50), narrower), weigh(slice(-50 * windows, None), width))
            for (_, narrower), (windows, width) in pairwise(chain)
        ]
        assert recent.scores[name] == pytest.approx(naive.mean_similarity(pairs, 3, measure))


def test_nothing_is_judged_without_a_baseline():
    analysis = analyse(loans(14))
    recent = report_of(analysis).recent
    assert (recent.departed, recent.bands, verdict_of(analysis, settings_for())) == (None, {}, None)
    assert 0 < recent.record <= 1
    assert report_of(Analysis(settings_for())).recent.record is None


def test_a_saved_analysis_carries_on_alike_and_does_not_grow():
    settings, sizes = settings_for(window=100), []
    frame = edit(loans(400, window=100), "debt", shuffle, 30_000, 32_000)
    whole, resumed = Analysis(settings), Analysis(settings)
    for window in windows_of(frame, settings):
        whole.observe(window), resumed.observe(window)
        if window.number % 50 == 9:
            resumed.recompute()
            sizes.append(len(saved := resumed.dump()))
            resumed = Analysis.load(settings, saved)
    assert report_of(resumed) == report_of(whole)
    assert sizes[-1] < 1.2 * sizes[2]


def test_a_fault_departs_until_it_is_accepted():
    settings = settings_for()
    windows = windows_of(edit(loans(130), "debt", lambda values: values * np.nan, end=None), settings)
    analysis = Analysis(settings)
    for window in windows[:100]:
        analysis.observe(window)
    assert report_of(analysis).recent.moved == ["debt"]
    analysis.accept()
    for window in windows[100:]:
        analysis.observe(window)
        assert not report_of(analysis).recent.departed
    assert report_of(analysis).recent.departed is False
    only(analysis)


def test_a_change_that_no_check_sees_opens_its_own_incident_once():
    rng, rows = np.random.default_rng(1), 200 * WINDOW
    z = rng.standard_normal((6, rows))
    late = np.arange(rows) >= 60 * WINDOW
    ripple = np.where(
        late, np.sign(np.cos(9 * z[3])), rng.choice([-1, 1], rows)
    )  # neither a trend nor a bend
    y = rng.random(rows) < expit(0.9 * z[0] + 0.8 * z[1] + 0.5 * z[2] + ripple)
    frame = pd.DataFrame(dict(zip("abcdef", z, strict=True))).assign(default=y)
    analysis = analyse(frame, time=None)
    incident = only(analysis)
    told = [(incident.kind, incident.summary), *((each.kind, each.summary) for each in incident.symptoms)]
    assert any(kind == "stability" and "d entered and c left" in words for kind, words in told), told
    assert report_of(analysis).recent.departed is False


@pytest.mark.slow
def test_the_verdict_tells_a_swap_of_proxies_and_noise_from_a_change():
    def verdict(proxy):
        rng, rows = np.random.default_rng(2), 48 * WINDOW
        z, late = rng.standard_normal((4, rows)), np.arange(rows) >= 40 * WINDOW
        twin = 0.9 * z[0] + 0.44 * z[1] if proxy else z[1]
        y = np.where(late, twin, z[0]) + 0.5 * rng.standard_normal(rows)
        frame = pd.DataFrame({"a": z[0], "twin": twin, "c": z[2], "d": z[3], "default": y})
        changes = {"time": None, "selector": "pearson", "k": 1}
        return verdict_of(analyse(frame, **changes), settings_for(**changes))

    swap, change = verdict(proxy=True), verdict(proxy=False)
    assert (swap.outcome, swap.swaps) == ("proxy_swap", [("a", "twin")])
    assert (change.outcome, change.left, change.entered, change.swaps) == ("changed", ["a"], ["twin"], [])
    rngs = map(np.random.default_rng, range(4))
    frames = (pd.DataFrame(rng.normal(size=(4000, 9))).add_prefix("x") for rng in rngs)
    changes = {"time": None, "window": 100, "target": "x0"}
    assert {verdict_of(analyse(frame, **changes), settings_for(**changes)).outcome for frame in frames} == {
        "noise"
    }


def test_the_profile_is_outdated_until_its_rows_follow_an_incidents_opening():
    assert not outdated(report_of(analyse(loans(60))), 58)
    report = report_of(analyse(edit(loans(60), "debt", lambda values: values * 100)))
    opened = report.incidents[0].opened_at_window
    assert [outdated(report, opened + later) for later in (-1, 0, 7, 8)] == [True, True, True, False]
