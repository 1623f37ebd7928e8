"""The baseline model and the sequential test on plain series, against SciPy and statsmodels."""

import numpy as np
import pytest
from scipy import signal, stats
from statsmodels.tsa.statespace.structural import UnobservedComponents

from driftkeel.core.detection.detector import Detector
from driftkeel.core.detection.series import SPEC, count_deviate, normal_score
from driftkeel.core.detection.state import KEPT


def run(series, hours=None, rows=1.0, **spec):
    """For series in columns: the alarms by step, and the one-step forecasts."""
    series = series.reshape(len(series), -1)
    count = series.shape[1]
    specs, detector = np.zeros(count, SPEC), Detector()
    for name, value in (
        {"variance": 1, "threshold": 5, "gross": 8, "null": np.nan, "learnable": True} | spec
    ).items():
        specs[name] = value
    detector.arrange(list(map(str, range(count))), np.zeros(count, bool))
    alarms, forecasts = [], []
    for step, values in enumerate(series):
        hour = np.nan if hours is None else hours[step]
        found = detector.update(specs, values.copy(), np.full(count, rows), hour, 0.0)
        alarms += [(step, alarm) for alarm in found]
        forecasts.append(
            detector.states["forecast"][:, step % KEPT] + detector.states["season"][:, step % KEPT]
        )
    return alarms, np.array(forecasts), detector


@pytest.mark.parametrize("degrees", [5, 10, 30, 300])
@pytest.mark.parametrize("deviate", [0.5, 3, 8, 30])
def test_scores_are_as_rare_as_students_t(deviate, degrees):
    assert normal_score(deviate, degrees) == pytest.approx(
        stats.norm.isf(stats.t.sf(deviate, degrees)), rel=0.025
    )


@pytest.mark.parametrize(
    ("count", "mean", "dispersion"), [(7, 0.5, 0), (0, 30, 0.25), (90, 30, 0.1), (3, 9, 2)]
)
def test_a_counts_deviate_is_the_root_of_the_likelihood_ratio(count, mean, dispersion):
    size = 1 / max(dispersion, 1e-7)
    own, expected = (stats.nbinom.logpmf(count, size, size / (size + level)) for level in (count, mean))
    truth = np.sign(count - mean) * np.sqrt(2 * (own - expected))
    assert count_deviate(float(count), float(mean), float(dispersion)) == pytest.approx(truth, rel=1e-3)


@pytest.mark.parametrize(
    ("model", "make"),
    [
        ({"level": "dconstant"}, lambda e: e[0]),
        ({"level": "llevel"}, lambda e: e[0] + 0.4 * e[1].cumsum()),
        ({"level": "dconstant", "autoregressive": 1}, lambda e: e[0] + signal.lfilter([2], [1, -0.7], e[1])),
        (
            {"level": "dconstant", "seasonal": 24, "stochastic_seasonal": False},
            lambda e: e[0] + np.arange(600) % 24,
        ),
    ],
)
def test_forecasts_are_nearly_as_good_as_the_true_models(model, make):
    series = make(np.random.default_rng(0).standard_normal((2, 600)))
    best = UnobservedComponents(series, **model).fit(disp=False).forecasts_error[0]
    forecasts = run(series, hours=np.arange(600.0), threshold=99)[1][:, 0]
    assert np.std((series - forecasts)[200:]) < 1.12 * np.std(best[200:])


def test_false_alarms_stay_within_what_the_threshold_allows():
    noise = np.random.default_rng(1).standard_normal((300, 400))
    assert len(run(noise, threshold=4.5)[0]) <= stats.poisson.ppf(0.999, noise.size * 8 * stats.norm.sf(4.5))


@pytest.mark.parametrize("memory", [0.6, 0.95])
def test_wander_makes_no_break_and_is_learnt(memory):
    """A slow wander looks steady at first, so it exceeds the budget then. docs/alerts.md states that
    limit."""
    noise, shocks = np.random.default_rng(1).standard_normal((2, 300, 400))
    alarms = run(noise + signal.lfilter([1], [1, -memory], shocks, axis=0), threshold=4.5, gross=12)[0]
    assert not any(alarm.is_break for _, alarm in alarms)
    assert sum(step >= 150 for step, _ in alarms) <= 150 * 400 * 5e-4


def test_rare_events_raise_no_false_alarms():
    shares = np.random.default_rng(2).binomial(200, 0.002, (300, 400)) / 200
    alarms = run(shares, rows=200.0, share=True, threshold=4.5)[0]
    assert len(alarms) <= stats.poisson.ppf(0.999, shares.size * 8 * stats.norm.sf(4.5))


@pytest.mark.parametrize(("size", "delay"), [(2, 9), (4, 3), (12, 1)])
def test_a_step_is_found_soon_and_dated(size, delay):
    series = np.random.default_rng(3).standard_normal((140, 50)) + size * (np.arange(140) >= 100)[:, None]
    first = {alarm.series: (step, alarm) for step, alarm in reversed(run(series)[0])}
    assert len(first) == 50
    assert np.mean([step - 99 for step, _ in first.values()]) <= delay
    assert np.median([step - alarm.span + 1 for step, alarm in first.values()]) == 100
    assert {alarm.is_break for _, alarm in first.values()} == {size > 8}


def test_a_break_is_not_learnt_and_ends_when_it_is_mended():
    series = np.random.default_rng(4).standard_normal(400)
    series[60:360] += 20
    alarms, forecasts, detector = run(series)
    assert [step for step, _ in alarms] == [60]
    assert (abs(forecasts[-1, 0]) < 0.5, detector.states["alarm"][0]) == (True, 0)


def test_a_step_that_the_series_has_made_before_is_no_break():
    steps = np.arange(300)
    series = np.random.default_rng(5).standard_normal(300) + 20 * ((steps < 4) | (steps % 37 < 5))
    assert not any(alarm.is_break for step, alarm in run(series, gross=3)[0] if step > 100 and alarm.span < 3)


@pytest.mark.parametrize(("gross", "regime"), [(20, True), (10, False)])
def test_a_step_in_a_series_that_wanders_is_a_regime_change_unless_it_is_absurd(gross, regime):
    series = 3 * np.random.default_rng(6).standard_normal(120).cumsum() + 100 * (np.arange(120) >= 100)
    alarms = run(series, gross=gross)[0]
    assert [(step, alarm.is_break, alarm.is_regime_change) for step, alarm in alarms] == [(100, True, regime)]
