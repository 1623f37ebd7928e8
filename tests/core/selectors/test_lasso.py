import numpy as np
import pytest
from sklearn.linear_model import Lasso as LinearLasso
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

from driftkeel.core.selectors.base import top
from driftkeel.core.selectors.lasso import LASSO_STABILITY, Lasso
from driftkeel.core.selectors.lasso_kernel import fit
from tests.core.profile.naive import dataset, table


def solve(x, y, logistic, penalties, start=0.0):
    columns = np.ascontiguousarray(np.vstack([x.T, np.ones(len(x))]), np.float32)
    coefficients, rows = np.full(len(columns), start), np.arange(len(x), dtype=np.uint64)
    pulls, scratch = np.empty(len(columns)), np.empty_like(columns)
    fit(columns, y.astype(np.float32), rows, logistic, penalties, coefficients, pulls, scratch)
    return coefficients[:-1]


@pytest.mark.parametrize("start", [0.0, 3.0])
@pytest.mark.parametrize(("rows", "width", "c"), [(60, 400, 0.2), (800, 30, 0.1), (200, 60, 1.0)])
def test_the_logistic_fit_is_that_of_liblinear_from_any_start(rows, width, c, start):
    data = table(0, rows, width)
    x = scale(data.x + data.x[:, -1:])
    theirs = LogisticRegression(C=c, l1_ratio=1, solver="liblinear", tol=1e-7, random_state=0).fit(x, data.y)
    np.testing.assert_allclose(
        solve(x, data.y, True, np.full(width + 1, 1 / c), start), theirs.coef_[0], atol=0.02
    )


def test_the_linear_fit_is_that_of_scikit_learn():
    data = table(1, 100, 200, "numeric")
    theirs = LinearLasso(alpha=0.1, tol=1e-9).fit(data.x, data.y)
    np.testing.assert_allclose(
        solve(data.x, data.y, False, np.r_[np.full(200, 10.0), 0]), theirs.coef_, atol=0.003
    )


def test_counts_are_those_of_a_liblinear_loop():
    data = table(2, 160, 40)
    x, random, counts = scale(data.x), np.random.RandomState(4), np.zeros(40)
    for _ in range(50):
        half = random.choice(160, 80, replace=False)
        model = LogisticRegression(C=0.1, l1_ratio=1, solver="liblinear", random_state=0)
        counts += model.fit(x[half], data.y[half]).coef_[0] != 0
    assert abs(np.floor(Lasso(c=0.1).selector().weigh(data, 5, 4) * 50) - counts).max() <= 1


@pytest.mark.parametrize("rows", [50, 5000])
def test_the_default_finds_the_signal_at_any_length_in_any_units_and_column_order(rows):
    data = table(3, rows, 20)
    x = (data.x * 10.0 ** np.arange(-10, 10) + 1e3 * np.arange(20))[:, ::-1]
    weights = LASSO_STABILITY.weigh(dataset(x, data.y), 3, 0)
    assert set(top(weights, 3)) == {17, 18, 19}
    assert len(set(weights)) == 20


def test_unscaled_columns_are_charged_by_their_spread():
    data = table(4, 200, 8)
    data.x[:, 0] /= 1000
    assert top(Lasso(c=0.1).selector().weigh(data, 1, 0), 1) == [0]
    assert top(Lasso(c=0.1, standardised=False).selector().weigh(data, 8, 0), 8)[-1] == 0
