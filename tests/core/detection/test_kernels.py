"""The compiled kernels against slow, obvious twins, and the approximations against SciPy."""

import numpy as np
import pyarrow as pa
import pytest
from scipy import stats
from sklearn.metrics import mutual_info_score

from driftkeel.core.coding import learn_coding
from driftkeel.core.detection import scan
from driftkeel.core.detection.association import association
from driftkeel.core.detection.baseline import student
from driftkeel.core.detection.checks import CHECKS, STABILITY_BUDGET
from driftkeel.core.detection.digest import Summariser
from driftkeel.core.detection.layout import Layout
from driftkeel.core.detection.panel import Panel
from driftkeel.core.window import Window


@pytest.fixture(scope="module", params=range(3))
def measured(request):
    rng = np.random.default_rng(request.param)
    z = rng.standard_normal((3, 700))
    cells = {
        "a": 1e12 + z[0],
        "b": np.round(z[0] + z[1]),
        "y": np.digitize(z[0] + z[2], [-1, 1]).astype(float),
    }
    for name, odd in (("a", np.inf), ("b", np.nan), ("y", np.nan)):
        cells[name][rng.random(700) < 0.1] = odd
    table = pa.table(cells)
    codings = [learn_coding(n, "categorical" if n == "y" else "numeric", table[n][:300]) for n in cells]
    layout = Layout(codings=codings, target=2, pairs=[(0, 1)])
    panels = {labelled: Panel(layout, labelled, 1.0, 0.1) for labelled in (False, True)}
    digest = Summariser(layout, panels, frozenset(), 0)(Window(0, 0, table))
    bins = [
        np.where(np.isfinite(cells[c.name]), np.searchsorted(c.edges, cells[c.name]), 32) for c in codings[:2]
    ]
    bins.append(np.array([codings[2].levels.index(f"{y:.0f}") if y == y else 32 for y in cells["y"]]))
    return cells, bins, panels, digest


def test_the_summary(measured):
    cells, bins, panels, digest = measured
    summary, origin = digest.glimpses[True].summary, panels[True].layout.codings[0].origin
    counts, classes = np.zeros_like(summary.counts[0]), np.minimum(bins[2], 4)
    np.add.at(counts, (bins[0], classes), 1)
    np.testing.assert_array_equal(summary.counts[0], counts)
    for label in range(5):
        x = cells["a"][(classes == label) & (bins[0] < 32)] - origin
        np.testing.assert_allclose(summary.moments[0, label], [x.sum(), x @ x], atol=1e-9)
    both = (bins[0] < 32) & (bins[2] < 32)
    x, y = cells["a"][both] - origin, bins[2][both]
    np.testing.assert_allclose(summary.cross[0], [y.sum(), y @ y, x @ y])


@pytest.mark.parametrize("labelled", [False, True])
def test_every_statistic(measured, labelled):
    _, bins, panels, digest = measured
    for statistic, value, rows in zip(
        panels[labelled].statistics, *digest.glimpses[labelled].measured, strict=True
    ):
        own = bins[statistic.column]
        if statistic.aspect == "missing":
            assert (value, rows) == (np.mean(own == 32), len(own))
            continue
        if statistic.aspect == "shape":
            found, shares = np.bincount(own[own < 32], minlength=32), statistic.weights
            n, kept = found.sum(), shares > 0
            plain = ((found[kept] / n - shares[kept]) ** 2 / shares[kept]).sum()
            bias = (found[kept] / n * (1 - found[kept] / n) / shares[kept]).sum() / (n - 1)
            assert value * abs(value) == pytest.approx(plain - bias)
            continue
        needed = statistic.columns[statistic.aspect == "gap" :]
        used = np.all([bins[column] < 32 for column in needed], axis=0)
        scores = statistic.weights[own[used]]
        if statistic.control is not None:
            control = statistic.control[own[used]]
            scores = scores - stats.linregress(control, scores).slope * control
        expected = scores.mean()
        if statistic.partner >= 0:
            expected = stats.pearsonr(scores, statistic.partner_weights[bins[statistic.partner][used]])[0]
        # Pairs are centred and scaled on all of each column's values, not only those in common.
        assert value == pytest.approx(expected, abs=0.04 if statistic.aspect == "pair" else 1e-9)
        assert rows == used.sum()


def naive_evidence(values, rows, normal, rises_only):
    best = 0.0
    for span in (span for span in scan.SPANS if span <= len(values)):
        gaps, n = values[-span:] - normal[scan.LEVEL], rows[-span:]
        weights = n / (
            normal[scan.ROW_VARIANCE] + normal[scan.WOBBLE] * np.maximum(n, normal[scan.TYPICAL_ROWS])
        )
        if not n.any() or (rises_only and gaps @ weights <= 0):
            continue
        capped = gaps if span <= 2 else np.clip(gaps, -normal[scan.CAP], normal[scan.CAP])
        shift, variance = abs(np.average(capped, weights=weights)), 1 / weights.sum() + normal[scan.LASTING]
        rare = normal[scan.JUMP] * shift * (1 / n.sum() + 1 / normal[scan.TOTAL_ROWS]) / 3
        proof = shift / np.sqrt(variance + rare) / normal[scan.SHORT_LIMIT if span <= 2 else scan.LONG_LIMIT]
        size = (abs(np.average(gaps, weights=weights)) - 2.5 * np.sqrt(variance)) / normal[scan.FLOOR]
        best = max(best, min(proof, size))
    return best


def test_the_scan():
    rng, count = np.random.default_rng(0), 200
    values = rng.normal(rng.normal(size=count), 1, (32, count))
    rows = rng.choice([0.0, 50, 500], (32, count))
    baseline = rng.uniform(0.01, 1, (scan.FIELDS, count))
    baseline[[scan.WOBBLE, scan.LASTING]] /= 50
    baseline[[scan.TYPICAL_ROWS, scan.TOTAL_ROWS]] *= 500
    first, rises_only = rng.integers(0, 33, count), rng.random(count) < 0.3
    evidence = scan.scan(values, rows, np.arange(32), baseline, first, rises_only)[0]
    counted = rows * (np.arange(32)[:, None] >= first)
    expected = [
        naive_evidence(values[:, s], counted[:, s], baseline[:, s], rises_only[s]) for s in range(count)
    ]
    assert np.count_nonzero(expected) > count / 2
    np.testing.assert_allclose(evidence, expected)


@pytest.mark.parametrize("degrees", [7, 10, 30, 300])
def test_thresholds_are_those_of_students_t(degrees):
    exact = stats.t.isf(stats.norm.sf(5), degrees)
    assert student(np.array(5.0), np.array(degrees)) == pytest.approx(exact, rel=0.05)


def test_association_is_linfoots_coefficient():
    x, noise = np.random.default_rng(0).standard_normal((2, 200_000))
    a, b = (np.digitize(v, np.quantile(v, np.arange(1, 20) / 20)) for v in (x, 0.6 * x + 0.8 * noise))
    table = np.zeros((20, 21))
    np.add.at(table, (a, b), 1)
    assert association(table) == pytest.approx(np.sqrt(1 - np.exp(-2 * mutual_info_score(a, b))), abs=0.003)
    assert association(table) == pytest.approx(0.6, abs=0.02)


def test_the_budgets_add_up():
    assert sum(check.budget for check in CHECKS) + STABILITY_BUDGET == pytest.approx(1)
