from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftkeel.core.report import DEFINITIONS
from driftkeel.core.selectors.base import Selector
from driftkeel.core.selectors.registry import get_selector
from driftkeel.core.similarity import SIMILARITIES
from driftkeel.core.stability import increasing, prefixes
from driftkeel.core.stability.increasing import increasing_score
from driftkeel.core.stability.noisy import noisy_score
from driftkeel.core.stability.partial import partial_score
from driftkeel.core.stability.trial import StabilityTask
from tests.core.stability import naive
from tests.core.stability.tables import TASKS, awkward, dataset


def trial(data, selector="variance", k=3, measure="jaccard", shuffles=0):
    return StabilityTask(data, get_selector(selector), k, SIMILARITIES[measure], shuffles=shuffles)


def scores(variant, trial):
    return {definition: variant(trial, definition).value for definition in DEFINITIONS}


def refitted(trial):
    """The same selector, with nothing to say that it is a filter."""
    return replace(trial, selector=Selector("plain", trial.selector.weigh, trial.selector.supervised))


@pytest.mark.parametrize("name", naive.FILTERS)
@pytest.mark.parametrize("task", TASKS)
def test_increasing_equals_its_naive_twin(name, task):
    data = awkward(task, 87)
    expected = naive.increasing(naive.weigher(name, data), 87, data.width, 3)
    assert scores(increasing_score, trial(data, name)) == pytest.approx(expected)


@pytest.mark.parametrize("measure", SIMILARITIES)
@pytest.mark.parametrize(
    ("variant", "twin"), [(increasing_score, naive.increasing), (partial_score, naive.partial)]
)
def test_every_similarity_equals_its_naive_twin(measure, variant, twin):
    data = dataset(awkward("binary", 143).x, categorical=[3, 8])
    expected = twin(naive.weigher("variance", data), 143, data.width, 4, measure)
    quick = trial(data, k=4, measure=measure)
    assert scores(variant, quick) == pytest.approx(expected)
    assert scores(variant, refitted(quick)) == pytest.approx(expected)


@settings(max_examples=40)
@given(st.integers(10, 45), st.integers(3, 30), st.integers(1, 33), st.sampled_from(["pearson", "spearman"]))
def test_any_shape_of_table_full_of_ties(rows, width, k, name):
    rng = np.random.default_rng([rows, width])
    data = dataset(rng.integers(3, size=(rows, width)), rng.integers(2, size=rows))
    weigh = naive.weigher(name, data)
    assert scores(increasing_score, trial(data, name, k)) == pytest.approx(
        naive.increasing(weigh, rows, width, k)
    )
    assert scores(partial_score, trial(data, name, k)) == pytest.approx(naive.partial(weigh, rows, width, k))


def test_early_rows_stay_accurate_when_later_ones_jump_to_1e12():
    x = np.random.default_rng(0).normal(size=(200, 6)) * np.arange(1, 7)
    x[60:, ::2] += 1e12
    expected = naive.increasing(naive.weigher("variance", dataset(x)), 200, 6, 2)
    assert scores(increasing_score, trial(dataset(x), k=2)) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["pearson", "spearman"])
@pytest.mark.parametrize("definition", ["record", "lyapunov"])
def test_shuffled_orders_equal_refitting_however_the_work_is_split(name, definition, monkeypatch):
    monkeypatch.setattr(prefixes, "CHUNK_CELLS", 1)
    monkeypatch.setattr(increasing, "WEIGHTS_AT_ONCE", 250)
    quick = trial(awkward("binary", 95), name, shuffles=4)
    shuffled = increasing_score(quick, definition).shuffled
    assert shuffled == pytest.approx(increasing_score(refitted(quick), definition).shuffled)
    assert len(set(shuffled)) > 1


@pytest.mark.parametrize("variant", [increasing_score, partial_score])
def test_a_band_covers_exchangeable_rows_and_not_a_drift(variant):
    rng = np.random.default_rng(4)
    count = 100 if variant is increasing_score else 10
    found = [
        variant(trial(dataset(rng.normal(size=(200, 12))), shuffles=None), "record") for _ in range(count)
    ]
    assert (
        np.mean([score.band[0] <= score.value <= score.band[1] for score in found]) >= 0.95 - 0.8 / count**0.5
    )
    x = rng.normal(size=(4000, 12)) * np.where(np.arange(12) < 3, 3.0, 1.0)
    x[:1600, :3] = 0
    drifted = variant(trial(dataset(x), shuffles=None), "record")
    assert drifted.value < drifted.band[0]


def test_a_slow_band_is_drawn_only_when_asked(monkeypatch):
    monkeypatch.setattr(increasing, "QUICK_WORK", 1)
    assert increasing_score(trial(awkward("binary"), shuffles=None), "record").band is None
    assert increasing_score(trial(awkward("binary"), shuffles=5), "record").band is not None


def test_noise_unsettles_only_close_contests():
    rng = np.random.default_rng(5)
    x = rng.normal(size=(600, 12))
    clear = trial(dataset(x, x[:, :3].sum(axis=1), "numeric"), "pearson")
    assert scores(noisy_score, clear) == dict.fromkeys(DEFINITIONS, 1.0)
    close = trial(dataset(x, rng.normal(size=600), "numeric"), "pearson")
    for definition in DEFINITIONS:
        gentle, harsh = (noisy_score(close, definition, noise).value for noise in (0.01, 1.0))
        assert harsh < gentle <= 1
        assert harsh == noisy_score(close, definition, 1.0).value


def test_noise_keeps_categories_and_gaps():
    data, seen = awkward("binary", 2000), []
    spy = Selector("spy", lambda table, k, seed: seen.append(table) or np.zeros(table.width), False)
    noisy_score(replace(trial(dataset(data.x, categorical=[3, 8])), selector=spy), "record", 0.2)
    change = seen[-1].x - data.x
    assert np.std(change[:, 0]) == pytest.approx(0.2 * np.std(data.x[:, 0]), rel=0.1)
    assert np.mean(change[:, 8] != 0) == pytest.approx(0.2 / 2, abs=0.03)
    np.testing.assert_array_equal(np.isnan(seen[-1].x[:, 2]), np.isnan(data.x[:, 2]))


@pytest.mark.parametrize("variant", [increasing_score, partial_score])
def test_one_feature_has_only_a_record_score(variant):
    found = scores(variant, trial(dataset(np.arange(20.0)[:, None]), k=1, shuffles=None))
    assert found == {"record": 1.0, "feature": None, "lyapunov": None}
