import numpy as np
import pytest
from sklearn.feature_selection import f_classif, f_regression

from driftkeel.core.selectors.base import top
from driftkeel.core.selectors.mrmr import MRMR
from tests.core.profile import naive


@pytest.mark.parametrize("task", ["binary", "multiclass", "numeric"])
@pytest.mark.parametrize("seed", range(4))
def test_lazy_picks_equal_the_exhaustive_ones(task, seed):
    data = naive.table(seed, rows=50, width=150, task=task)
    data.x[:, 20:40] += data.x[:, :1]
    relevance = (f_regression if task == "numeric" else f_classif)(data.x, data.y)[0]
    assert top(MRMR.weigh(data, 25, 0), 25).tolist() == naive.mrmr(data.x, relevance, 25)


def test_a_leak_comes_first_its_copy_is_passed_over_and_a_constant_comes_last():
    data = naive.table(0, width=6)
    data.x[:, 3], data.x[:, 4], data.x[:, 5] = 0.1, data.y, data.y * 3
    order = top(MRMR.weigh(data, 6, 0), 6).tolist()
    assert (order[0], order[-1]) == (4, 3)
    assert order[1] != 5
    assert np.isfinite(MRMR.weigh(data, 6, 0)).all()
