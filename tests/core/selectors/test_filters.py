import numpy as np
import pytest
from scipy import stats
from sklearn.feature_selection import VarianceThreshold, f_classif, mutual_info_classif, r_regression

from driftkeel.core.columns.summary import Summary
from driftkeel.core.errors import InputError
from driftkeel.core.selectors.base import top
from driftkeel.core.selectors.filter import Filter
from driftkeel.core.selectors.registry import NAMES, default_k, default_selector, get_filter, get_selector
from tests.core.stability import naive
from tests.core.stability.tables import TASKS, awkward, dataset, history, windows

each_filter = pytest.mark.parametrize("name", naive.FILTERS)


def weigh(name, data):
    return get_selector(name).weigh(data, data.width, 0)


@each_filter
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("rows", [3, 12, 400])
def test_equals_its_naive_twin(name, task, rows):
    data = awkward(task, rows, seed=rows)
    expected = naive.weigher(name, data)(slice(None), range(data.width))
    np.testing.assert_allclose(weigh(name, data), list(expected.values()), rtol=1e-8, atol=1e-11)


@pytest.mark.parametrize("offset", [0, 1e12])
def test_agrees_with_scipy_and_scikit_learn(offset):
    rng = np.random.default_rng(1)
    classes = rng.integers(3, size=500)
    x = rng.integers(6, size=(500, 4)) + classes[:, None] * [0, 1, 2, -1.0]
    y = x[:, 1] + rng.integers(9, size=500)
    numeric, classed = dataset(x + offset, y + offset, "numeric"), dataset(x + offset, classes, "multiclass")
    oracles = [
        ("variance", numeric, VarianceThreshold().fit(x).variances_),
        ("pearson", numeric, abs(r_regression(x, y))),
        ("spearman", numeric, abs(stats.spearmanr(x, y).statistic[-1, :-1])),
        (
            "spearman",
            classed,
            [np.sqrt(stats.kruskal(*(c[classes == g] for g in range(3)))[0] / 499) for c in x.T],
        ),
        ("fisher", classed, f_classif(x, classes)[0] * 2 / 497),
        ("information_gain", classed, mutual_info_classif(x.astype(int), classes, discrete_features=True)),
    ]
    for name, data, expected in oracles:
        np.testing.assert_allclose(weigh(name, data), expected, rtol=1e-9, err_msg=name)


@each_filter
def test_a_copy_ties_with_its_original_despite_rounding(name):
    rng = np.random.default_rng(2)
    for _ in range(25):
        x = rng.integers(8, size=300) / 10
        copies = np.transpose([x, 0.7 - x, x + 3.3, x])
        assert top(weigh(name, dataset(copies, x + rng.normal(size=300), "numeric")), 4).tolist() == [
            0,
            1,
            2,
            3,
        ]


@each_filter
@pytest.mark.parametrize("task", TASKS)
def test_merged_windows_weigh_as_the_file_does(name, task):
    data = awkward(task, 2000)
    merged = get_filter(name).score(history(windows(data, 20)).total, data.categorical, task)
    tolerance = {"atol": 0.02} if name == "spearman" else {"rtol": 1e-8}
    np.testing.assert_allclose(merged, weigh(name, data), **tolerance)


@each_filter
def test_a_stack_of_summaries_is_scored_like_each(name):
    data, score = awkward("numeric"), get_filter(name).score
    parts = windows(data, 20)
    fields = zip(*((part.counts, part.moments, part.cross) for part in parts), strict=True)
    stack = Summary(*(np.reshape(field, (2, 3, *field[0].shape)) for field in fields))
    singly = [score(part, data.categorical, "numeric") for part in parts]
    np.testing.assert_allclose(score(stack, data.categorical, "numeric").reshape(6, -1), singly, rtol=1e-9)


@each_filter
@pytest.mark.parametrize("task", [*TASKS, "none"])
@pytest.mark.filterwarnings("error")
def test_empty_and_extreme_input_gives_finite_weights(name, task):
    assert not get_filter(name).score(Summary.zeros(2, 32, 2), np.array([False, True]), task).any()
    x = [[np.nan, 1e308, np.nan], [np.nan, -1e308, np.nan], [np.nan, 0, 900]]
    y = {"none": None, "numeric": [1e300, -1e300, 1]}.get(task, [0, 1, 1])
    weights = weigh(name, dataset(x, y, task, [2]))
    assert np.isfinite(weights).all()
    assert weights.min() == weights[0] == 0


def test_the_default_sees_u_shapes_and_categories_but_not_mere_variety():
    rng = np.random.default_rng(3)
    curve, shop, flag = rng.normal(size=1500), rng.integers(6, size=1500), rng.integers(2, size=1500)
    y = curve**2 + 1.5 * np.isin(shop, [1, 4]) + 0.5 * flag + rng.logistic(size=1500) > 2
    data = dataset(
        np.column_stack([rng.integers(60, size=(1500, 3)), curve, shop, flag]), y, "binary", [0, 1, 2, 4]
    )
    assert set(top(weigh(default_selector("binary"), data), 3)) == {3, 4, 5}
    assert set(top(weigh("chi_square", data), 3)) != {3, 4, 5}


def test_defaults():
    assert not get_selector(default_selector("none")).supervised
    assert [default_k(width) for width in (1, 2, 3, 8, 20, 100, 20_000)] == [1, 1, 1, 3, 5, 10, 30]


def test_a_name_may_differ_in_case_and_dashes():
    assert get_selector("Chi-Square") is get_selector("chi_square")


def test_every_registered_filter_has_a_naive_twin():
    assert {name for name in NAMES if isinstance(get_selector(name), Filter)} == set(naive.FILTERS)


def test_wrong_names_are_explained():
    with pytest.raises(InputError, match="Did you mean 'pearson'"):
        get_selector("pearsen")
    with pytest.raises(InputError, match=r"'mrmr' needs rows.*variance"):
        get_filter("mrmr")
