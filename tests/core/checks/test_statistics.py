"""Each check's statistics against pandas, SciPy and slow, obvious twins; and what holds for every check."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import stats
from sklearn.metrics import mutual_info_score

from driftkeel.core.association import association
from driftkeel.core.checks.check import Change, KnownValues, Past, Scope
from driftkeel.core.checks.dependence import CANDIDATES, choose_links
from driftkeel.core.checks.model_reader import ModelReader
from driftkeel.core.checks.panel import TESTS_PER_SERIES, Panel
from driftkeel.core.checks.registry import CHECKS
from driftkeel.core.checks.summariser import Summariser
from driftkeel.core.columns.coding import learn_coding
from driftkeel.core.columns.layout import Layout, Segment
from driftkeel.core.columns.sample import Sample
from driftkeel.core.columns.window_summary import Period
from driftkeel.core.window import Window

ROWS = 700


def draw(seed):
    rng = np.random.default_rng(seed)
    z = rng.standard_normal((4, ROWS))
    frame = pd.DataFrame(
        {"a": 50 + 3 * z[0], "b": np.round(20 + 6 * (z[0] + z[1])), "y": 1.0 * (z[0] > z[2])}
    )
    frame["shop"] = np.char.add("s", np.minimum(np.exp(1.5 * z[3]), 99).astype(int).astype(str))
    for name, odd, share in (("a", np.inf, 0.02), ("a", 51.5, 0.05), ("b", np.nan, 0.1), ("y", np.nan, 0.1)):
        frame.loc[rng.random(ROWS) < share, name] = odd
    return frame


@pytest.fixture(scope="module", params=range(2))
def window(request):
    first, frame = pa.table(draw(99)), draw(request.param)
    kinds = {"a": "numeric", "b": "numeric", "y": "categorical", "shop": "categorical"}
    codings = [learn_coding(name, kind, first[name]) for name, kind in kinds.items()]
    links = {
        "pairs": [(0, 1)],
        "partners": {0: [1], 1: [0]},
        "segments": [Segment(3, 0)],
        "segmented": [0, 1],
    }
    layout = Layout(codings=codings, target=2, window_rows=ROWS, unique_rows=True, **links)
    panels = {side: Panel(Scope(layout, side, timed=True), 1.0, 0.1) for side in (False, True)}
    summarise = Summariser(layout, panels, frozenset(), None, 0, ModelReader(layout, (), None, None))
    summary = summarise(Window(0, 0, pa.table(frame), 0.0, 60.0))
    memory = KnownValues()
    memory.widen(4)
    for panel in panels.values():
        panel.complete(summary, Past(memory, []))
    return frame.replace(np.inf, np.nan).assign(infinite=np.isinf(frame.a)), layout, panels, summary, memory


def value(window, check, aspect, column, labelled=False):
    panel = window[2][labelled]
    keys = [(c.name, s.aspect, s.column) for c, s in zip(panel.checks, panel.statistics, strict=True)]
    return window[3].measured[labelled][0, keys.index((check, aspect, column))]


def test_a_columns_figures_are_exact(window):
    frame, layout, _, summary, _ = window
    for index, name in enumerate("ab"):
        figures, column = Period([summary], False).column(index, layout.codings[index]), frame[name]
        truth = column.mean(), column.std(), column.min(), column.max(), column.count()
        assert (figures.mean, figures.deviation, figures.low, figures.high, figures.present) == pytest.approx(
            truth
        )
        inside = column[frame.shop == layout.codings[3].levels[0]]
        assert summary.segment_sums[0, index] == pytest.approx([inside.count(), inside.sum()])
    assert Period([summary], False).column(0, layout.codings[0]).share_of(51.5) == (frame.a == 51.5).mean()


def test_shares(window):
    frame, levels = window[0], window[1].codings[3].levels
    assert value(window, "missing", "missing", 0) == 0
    assert value(window, "missing", "missing", 1) == frame.b.isna().mean()
    assert value(window, "outliers", "infinite", 0) == frame.infinite.any()
    assert value(window, "categories", "share", 3) == (frame.shop == levels[0]).mean()
    assert value(window, "unseen", "unseen", 3) == (~frame.shop.isin(levels[:30])).mean()
    allowed = 3 / frame.a.count()  # the value itself and its two neighbours, once each
    assert value(window, "repeats", "excess", 0) == pytest.approx(
        (frame.a == 51.5).sum() / frame.a.count() - allowed - np.sqrt(allowed / ROWS), abs=0.01
    )
    assert value(window, "grid", "off_grid", 1) == 0
    once = frame.drop_duplicates(["a", "b", "shop"]).b
    assert value(window, "grid", "zeros", 1) == pytest.approx((once[once.abs() > 0] % 10 == 0).mean())


def test_shape_is_scipys_l_moments(window):
    winsorised = np.asarray(stats.mstats.winsorize(window[0].b.dropna().to_numpy(), (0.02, 0.02)))
    _, scale, skew, tails = stats.lmoment(winsorised)
    coding = window[1].codings[1]
    found = [value(window, "distribution", aspect, 1) for aspect in ("spread", "skew", "tails")]
    assert found == pytest.approx([np.log(scale / coding.scale / coding.unit), skew, tails], abs=0.01)


def test_links_are_scipys_correlations(window):
    frame, coding = window[0], window[1].codings[0]
    assert np.tanh(value(window, "dependence", "pair", 0)) / 0.98 == pytest.approx(
        frame.a.corr(frame.b), abs=0.02
    )
    both = frame.dropna(subset=["a", "y"])
    truth = stats.pearsonr(coding.scores[np.searchsorted(coding.edges, both.a)], both.y)[0]
    assert abs(value(window, "relevance", "trend", 0, labelled=True)) == pytest.approx(abs(truth))


def test_the_fit_is_scipys_chi_square(window):
    both = window[0].dropna(subset=["a", "y"])
    test = stats.chi2_contingency(pd.crosstab(pd.qcut(both.a, 8), both.y))
    truth = np.log((test.statistic + 4) / (test.dof + 4))
    assert value(window, "dependence", "fit", 0, labelled=True) == pytest.approx(truth, abs=0.05)


def test_the_order_of_rows(window):
    column = window[0].b.clip(*window[0].b.quantile([0.1, 0.9]))
    present = column.dropna().to_numpy()
    truth = np.log(column.diff().abs().mean() / np.abs(present[:, None] - present).mean())
    assert value(window, "serial", "order", 1) == pytest.approx(truth, abs=0.01)


def test_a_segment_against_the_rest(window):
    frame, coding = window[0], window[1].codings[1]
    compressed, inside = (
        np.arcsinh(frame.b / coding.scale) / coding.unit,
        frame.shop == window[1].codings[3].levels[0],
    )
    own, rest = compressed[inside], compressed[~inside]
    assert value(window, "segments", "location", 1) == pytest.approx(own.mean() - rest.mean(), abs=0.01)
    assert value(window, "segments", "spread", 1) == pytest.approx(np.log(own.std() / rest.std()), abs=0.01)


@pytest.mark.parametrize("rose", [False, True])
def test_every_statistic_can_be_put_into_words(window, rose):
    _, _, panels, summary, memory = window
    for labelled, panel in panels.items():
        assert len(set(panel.keys)) == len(panel.keys)
        period = Period([summary], labelled)
        for index, (check, statistic) in enumerate(zip(panel.checks, panel.statistics, strict=True)):
            change = Change(panel.scope, statistic, index, rose, period, period, memory)
            assert "nan" not in check.describe(change).text.split()
            if check.classify:
                assert check.classify(change, summary.sample).shape == summary.sample.shape[1:]


def test_the_thresholds_spend_no_more_than_the_budget(window):
    spent = sum(
        stats.norm.sf(panel.specs["threshold"]).sum() * TESTS_PER_SERIES for panel in window[2].values()
    )
    assert 0.2e-3 < spent <= 1e-3
    assert len({check.name for check in CHECKS}) == len(CHECKS)


def test_association_is_linfoots_coefficient():
    x, noise = np.random.default_rng(0).standard_normal((2, 200_000))
    a, b = (np.digitize(v, np.quantile(v, np.arange(1, 20) / 20)) for v in (x, 0.6 * x + 0.8 * noise))
    table = np.zeros((20, 21))
    np.add.at(table, (a, b), 1)
    assert association(table) == pytest.approx(np.sqrt(1 - np.exp(-2 * mutual_info_score(a, b))), abs=0.003)
    assert association(table) == pytest.approx(0.6, abs=0.02)


@pytest.mark.parametrize("aspect", ["location", "spread", "skew", "tails"])
def test_a_window_knows_its_own_sampling_variance(aspect):
    """On skewed data, the variance that windows claim is that which they show, or somewhat more."""
    rng, claimed, shown = np.random.default_rng(0), [], []
    layout = Layout(codings=[learn_coding("x", "numeric", pa.array(rng.gamma(2, size=4000)))])
    panel = Panel(Scope(layout, False), 1.0, 0.1)
    at = next(at for at, key in enumerate(panel.keys) if key.startswith(f"distribution {aspect}"))
    summarise = Summariser(layout, {False: panel}, frozenset(), None, 0, ModelReader(layout, (), None, None))
    for number in range(300):
        summary = summarise(Window(number, 0, pa.table({"x": rng.gamma(2, size=400)}), None, None), (False,))
        shown.append(summary.measured[False][0, at])
        claimed.append(panel.specs["variance"][at] / summary.measured[False][1, at])
    assert 0.8 < np.mean(claimed) / np.var(shown) < 2


def test_a_wide_tables_partners_are_among_its_most_correlated_columns():
    rng = np.random.default_rng(0)
    values = np.repeat(rng.standard_normal((15, 500)), 2, axis=0) + 0.3 * rng.standard_normal((30, 500))
    layout = Layout(codings=[learn_coding(str(i), "numeric", pa.array(row)) for i, row in enumerate(values)])
    pairs, partners = choose_links(layout, Sample(layout, values), list(range(30)))
    assert [partners[column][0] for column in range(30)] == [column ^ 1 for column in range(30)]
    assert len(pairs) <= 30 * CANDIDATES
