import numpy as np
import pytest
from scipy.special import expit
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor

from driftkeel.core.performance.boosting import BINS, DEPTH, RATE, SMALLEST_LEAF, boost


def data(rows):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, BINS, (4, rows)).astype(np.uint8)
    truth = np.sin(codes[0] / 10) + (codes[1] > 40) * (codes[2] / 32)
    return codes, truth, truth + rng.normal(0, 0.3, rows)


def naive_tree(codes, residuals, rows, depth, fitted):
    """Tries every cut of every column."""
    sides = [rows & (column <= cut) for column in codes for cut in range(BINS)] if depth else []
    sides = [side for side in sides if min(side.sum(), (rows & ~side).sum()) >= SMALLEST_LEAF]
    if not sides:
        fitted[rows] += RATE * residuals[rows].sum(axis=0) / (rows.sum() + 1)
        return
    best = min(sides, key=lambda s: sum(residuals[p].var(axis=0).sum() * p.sum() for p in (s, rows & ~s)))
    for part in (best, rows & ~best):
        naive_tree(codes, residuals, part, depth - 1, fitted)


def test_equals_a_naive_twin():
    codes, _, noisy = data(200)
    targets = np.column_stack([noisy, noisy**2])
    fitted = np.tile(targets.mean(axis=0), (200, 1))
    for _ in range(2):
        naive_tree(codes, targets - fitted, np.ones(200, bool), DEPTH, fitted)
    np.testing.assert_allclose(boost(codes, targets, np.ones(200), 2)[0], fitted)


@pytest.mark.parametrize("outputs", [1, 5])
def test_predicts_rows_of_no_weight_as_well_as_scikit_learn(outputs):
    codes, truth, noisy = data(9000)
    weights = (np.arange(9000) < 8000).astype(float)
    fitted, gains = boost(codes, np.tile(np.where(weights, noisy, np.nan)[:, None], outputs), weights)
    oracle = GradientBoostingRegressor(learning_rate=RATE, n_estimators=30, max_depth=DEPTH, random_state=0)
    theirs = oracle.fit(codes.T[:8000], noisy[:8000]).predict(codes.T[8000:])
    assert (fitted[8000:, -1] - truth[8000:]).std() < 1.3 * (theirs - truth[8000:]).std()
    assert gains[3] < 0.01 * gains.sum()


def test_finds_probabilities_as_well_as_scikit_learn():
    codes, truth, _ = data(9000)
    chances, weights = expit(2 * truth - 2), (np.arange(9000) < 8000).astype(float)
    hits = np.random.default_rng(1).random(9000) < chances
    ours = boost(codes, hits[:, None].astype(float), weights, 30, np.zeros(1))[0][8000:, 0]
    oracle = GradientBoostingClassifier(learning_rate=RATE, n_estimators=30, max_depth=DEPTH, random_state=0)
    theirs = oracle.fit(codes.T[:8000], hits[:8000]).predict_proba(codes.T[8000:])[:, 1]
    assert np.abs(ours - chances[8000:]).mean() < 1.3 * np.abs(theirs - chances[8000:]).mean()
