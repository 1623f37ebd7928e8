from itertools import pairwise

import numpy as np
import pytest
from scipy import stats

from driftkeel.core.columns.summary import Summary
from driftkeel.core.history import History
from driftkeel.core.selectors.registry import get_filter
from driftkeel.core.similarity import SIMILARITIES
from driftkeel.core.stability.streaming import read_stability
from tests.core.stability import naive
from tests.core.stability.tables import awkward, dataset, history, windows


def read(past, data, name="contingency", k=3, measure="jaccard", dropped=(), seed=0):
    present = ~np.isin(np.arange(data.width), dropped)
    return read_stability(past, get_filter(name), data.categorical, data.task, k, measure, present, seed)


def planted(rng, rows, width=8):
    x = rng.normal(size=(rows, width))
    return dataset(x, x[:, 1] + 0.8 * x[:, 2] + rng.logistic(size=rows) > 0)


@pytest.mark.parametrize("name", sorted(set(naive.FILTERS) - {"spearman"}))
@pytest.mark.parametrize("count", [10, 160])
def test_scores_equal_the_definitions_when_cuts_fall_between_blocks(name, count):
    data = awkward("numeric", 480)
    expected = naive.increasing(naive.weigher(name, data), 480, data.width, 3)
    assert read(history(windows(data, 480 // count)), data, name).scores == pytest.approx(expected)


def test_other_cuts_move_back_to_a_block_boundary():
    data = awkward("binary", 470)
    weigh = naive.weigher("pearson", data)
    tables = [weigh(slice(47 * i // 10 // 2 * 20 if i < 10 else 470), range(i)) for i in range(1, 11)]
    found = read(history(windows(data, 10)), data, "pearson").scores["lyapunov"]
    assert found == pytest.approx(naive.mean_similarity(pairwise(tables), 3, "jaccard"))


@pytest.mark.parametrize("measure", SIMILARITIES)
def test_a_dropped_feature_is_a_step_and_is_never_selected(measure):
    data = planted(np.random.default_rng(0), 400, 10)
    reading = read(history(windows(data, 40)), data, "pearson", measure=measure, dropped=[1])
    weigh, kept = naive.weigher("pearson", data), [0, *range(2, 10)]
    last = weigh(slice(None), kept)
    chains = {
        "record": [weigh(slice(40 * i), kept) for i in range(1, 11)],
        "feature": [*(weigh(slice(None), range(i)) for i in range(1, 11)), last],
        "lyapunov": [*(weigh(slice(40 * i), range(i)) for i in range(1, 11)), last],
    }
    expected = {name: naive.mean_similarity(pairwise(chain), 3, measure) for name, chain in chains.items()}
    assert reading.scores == pytest.approx(expected)
    assert set(reading.selected) == naive.select(last, 3)


def test_what_cannot_be_told_yet_is_none():
    data = awkward("binary")
    assert read(History(), data).scores == {"record": None, "feature": None, "lyapunov": None}
    assert read(history(windows(data, 120)), data).scores["record"] is None
    early = read(history(windows(data, 20)), data)
    assert early.departure is None
    assert early.bands["record"][0] < early.bands["record"][1]


def test_a_swap_of_relevance_departs_and_is_named():
    data = planted(np.random.default_rng(1), 40_000)
    data.x[20_000:, [1, 6]] = data.x[20_000:, [6, 1]]
    reading = read(history(windows(data, 500)), data, k=2)
    assert reading.departure > 4
    assert (reading.turn.window, reading.turn.entered, reading.turn.left) == (40, [6], [1])


def test_a_late_column_is_no_departure():
    data = planted(np.random.default_rng(2), 30_000)
    data = data.take_features(np.array([0, 2, 3, 4, 1]))
    parts = windows(data, 1000)
    past = history(Summary(part.counts[:4], part.moments[:4], part.cross[:4]) for part in parts[:15])
    past.widen(5)
    for part in parts[15:]:
        past.add(part)
    reading = read(past, data)
    assert abs(reading.departure) < 2
    assert reading.selected[0] == 4


@pytest.mark.parametrize(("name", "skew"), [("contingency", 0), ("variance", 2), ("pearson", 2)])
def test_departure_and_bands_are_calibrated_on_exchangeable_windows(name, skew):
    rng = np.random.default_rng(3)
    data = planted(rng, 100_000, 4)
    if skew:
        data.x[:] = np.exp(skew * data.x)
    pool, runs = windows(data, 100), 600
    pasts = (history(pool[i] for i in rng.choice(len(pool), 21, replace=False)) for _ in range(runs))
    readings = [read(past, data, name, 2, seed=seed) for seed, past in enumerate(pasts)]
    z = np.abs([reading.departure for reading in readings])
    for threshold in (2, 3):
        assert np.sum(z > threshold) <= stats.binom.isf(0.001, runs, 2 * stats.norm.sf(threshold))
    assert np.mean(z > 1) > 0.2
    outside = [
        not each.bands["record"][0] <= each.scores["record"] <= each.bands["record"][1] for each in readings
    ]
    assert sum(outside) <= stats.binom.isf(0.001, runs, 0.05)
