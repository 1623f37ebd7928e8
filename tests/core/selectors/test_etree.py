import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

from driftkeel.core.selectors.etree import ETREE, Forest
from tests.core.profile.naive import dataset, table


@pytest.mark.parametrize(
    "shape",
    [
        {},
        {"task": "multiclass"},
        {"missing": 0.2},
        {"rows": 20, "width": 60, "discrete": 57},
        {"width": 3},
        {"rows": 3000, "missing": 0.1, "discrete": 5},
    ],
)
def test_a_seed_grows_the_same_classifier_as_scikit_learn(shape):
    data = table(1, **shape)
    data.x[:, -1] = 7.0  # a constant feature changes which candidates are drawn
    train, test = np.split(np.random.default_rng(0).permutation(data.rows), [data.rows * 3 // 4])
    theirs = ExtraTreesClassifier(200, max_depth=3, random_state=5).fit(data.x[train], data.y[train])
    ours = Forest.of(data)
    np.testing.assert_allclose(ours.importances(train, 5), theirs.feature_importances_, atol=1e-12)
    np.testing.assert_allclose(ours.predict(train, test, 5), theirs.predict_proba(data.x[test]), atol=1e-12)


def test_the_regressor_differs_from_scikit_learn_far_less_than_two_seeds_do():
    # Splits that tie exactly, as on two rows, are settled by rounding.
    data = table(2, rows=400, task="numeric")
    train, test = np.arange(300), np.arange(300, 400)
    same, other = (
        ExtraTreesRegressor(200, max_depth=3, random_state=seed).fit(data.x[train], data.y[train])
        for seed in (0, 1)
    )
    ours = Forest.of(data)
    between_seeds = abs(same.feature_importances_ - other.feature_importances_).sum()
    assert abs(ours.importances(train, 0) - same.feature_importances_).sum() < between_seeds / 4
    between_seeds = abs(same.predict(data.x[test]) - other.predict(data.x[test])).mean()
    assert abs(ours.predict(train, test, 0)[:, 0] - same.predict(data.x[test])).mean() < between_seeds / 4


@pytest.mark.parametrize(("unit", "offset"), [(1e-12, 0), (1, 1e12), (1e60, 0)])
def test_units_beyond_float32_do_not_matter(unit, offset):
    data = table(3)
    moved = dataset(data.x * unit + offset, data.y)
    np.testing.assert_allclose(ETREE.weigh(moved, 3, 0), ETREE.weigh(data, 3, 0), atol=0.003)
