from itertools import combinations

import numpy as np
import pytest
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import StratifiedShuffleSplit

from driftkeel.core.profile import measures
from driftkeel.core.profile.redundancy import correlated_groups
from driftkeel.core.profile.scoring import macro_auc, r_squared
from driftkeel.core.profile.splits import draw_resamples
from tests.core.profile.naive import dataset


def selections(random, resamples, width, k, bias=0.0):
    weights = random.normal(size=(resamples, width)) + bias * np.linspace(0, 1, width)
    return weights.argsort().argsort() >= width - k


@pytest.mark.parametrize(("width", "k"), [(5, 1), (20, 19), (300, 10)])
def test_nogueira_equals_kuncheva_and_both_follow_their_definitions(width, k):
    chosen = selections(np.random.default_rng(0), 30, width, k, bias=4)
    pairs = list(combinations([set(np.flatnonzero(row)) for row in chosen], 2))
    kuncheva = np.mean([(len(a & b) * width - k * k) / (k * (width - k)) for a, b in pairs])
    assert measures.kuncheva(chosen, k) == pytest.approx(kuncheva)
    assert measures.nogueira(chosen)[0] == pytest.approx(kuncheva)
    assert measures.adjusted(chosen, k, []) == pytest.approx(kuncheva)
    assert measures.jaccard(chosen, k) == pytest.approx(np.mean([len(a & b) / len(a | b) for a, b in pairs]))


def test_the_interval_covers_the_true_stability_95_times_in_100():
    random = np.random.default_rng(1)
    truth, _ = measures.nogueira(selections(random, 50_000, 40, 5, bias=8))
    intervals = [measures.nogueira(selections(random, 100, 40, 5, bias=8))[1] for _ in range(600)]
    assert np.mean([low <= truth <= high for low, high in intervals]) == pytest.approx(0.95, abs=0.03)


def test_swaps_within_groups_are_no_change_and_chance_is_still_zero():
    groups = [[0, 1, 2, 3, 4, 5], [6, 7, 8]]
    swapping = np.zeros((18, 20), bool)
    swapping[np.arange(18), np.arange(18) % 6] = swapping[np.arange(18), 6 + np.arange(18) % 3] = True
    assert measures.kuncheva(swapping, 2) < 0.2
    assert measures.adjusted(swapping, 2, groups) == pytest.approx(1)
    by_chance = selections(np.random.default_rng(2), 1000, 20, 6)
    assert measures.adjusted(by_chance, 6, groups) == pytest.approx(0, abs=0.02)
    assert measures.adjusted(by_chance, 6, [list(range(20))]) is None


def test_a_chain_of_correlated_neighbours_is_not_one_group():
    places = np.arange(12)
    groups = correlated_groups(0.9 ** abs(places[:, None] - places), places)
    assert groups == [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]]
    assert correlated_groups(np.eye(3), places[:3]) == []


def test_scores_equal_those_of_scikit_learn():
    random = np.random.default_rng(3)
    y, counts = random.integers(0, 3, 90).astype(float), random.multinomial(4, [1 / 3] * 3, 90)
    assert macro_auc(y, counts / 4) == pytest.approx(roc_auc_score(y, counts / 4, multi_class="ovr"))
    assert macro_auc(y % 2, counts[:, :2] / 4) == pytest.approx(roc_auc_score(y % 2, counts[:, 1]))
    assert r_squared(y, counts) == pytest.approx(r2_score(y, counts[:, 0]))
    assert np.isnan([macro_auc(np.ones(3), counts[:3]), r_squared(np.ones(3), counts[:3])]).all()


@pytest.mark.parametrize("seed", range(12))
def test_splits_are_those_of_scikit_learn(seed):
    rows, classes = 41 + 7 * seed, 2 + seed % 4
    y = np.random.default_rng(seed).integers(0, classes, rows) if seed % 3 else np.arange(rows) % classes
    theirs = StratifiedShuffleSplit(4, test_size=0.2, random_state=seed).split(y, y)
    for ours, (train, test) in zip(
        draw_resamples(dataset(y[:, None], y, "multiclass"), 4, seed), theirs, strict=True
    ):
        assert (ours.train.tolist(), ours.test.tolist()) == (train.tolist(), test.tolist())


def test_each_resample_has_its_own_seed_unless_one_is_fixed():
    data = dataset(np.zeros((30, 1)), np.arange(30), "numeric")
    assert len({resample.seed for resample in draw_resamples(data, 9, 3)}) == 9
    assert {resample.seed for resample in draw_resamples(data, 9, 3, fixed_seed=True)} == {3}
