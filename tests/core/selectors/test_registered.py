"""What every registered selector promises."""

import pickle
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest

from driftkeel.core.selectors.base import top
from driftkeel.core.selectors.registry import NAMES, get_selector
from tests.core.stability.tables import TASKS, awkward, dataset

each_task = pytest.mark.parametrize("task", TASKS)


@pytest.fixture(params=NAMES)
def selector(request):
    found = get_selector(request.param)
    assert found.name == request.param
    return found


def planted(task):
    """Feature 3 decides the target. For unsupervised filters, it varies most and has no gaps."""
    random = np.random.default_rng(0)
    x = random.normal(size=(300, 6))
    signal = x[:, 3] + 0.2 * random.normal(size=300)
    x[:, 3] *= 3
    x[:5, [0, 1, 2, 4, 5]] = np.nan
    y = {"binary": signal > 0, "multiclass": np.digitize(signal, [-0.5, 0.5]), "numeric": signal}[task]
    return dataset(x, y, task)


@each_task
def test_it_finds_a_planted_feature_wherever_that_stands(selector, task):
    data = planted(task)
    assert top(selector.weigh(data, 1, 0), 1).tolist() == [3]
    assert top(selector.weigh(data.take_features(np.arange(6)[::-1]), 1, 0), 1).tolist() == [2]


@each_task
@pytest.mark.parametrize("rows", [12, 120])
def test_awkward_columns_get_finite_weights_and_are_left_unchanged(selector, task, rows):
    data = awkward(task, rows)
    before = deepcopy(data)
    weights = selector.weigh(data, 3, 0)
    assert weights.shape == (data.width,)
    assert np.isfinite(weights).all()
    np.testing.assert_array_equal(data.x, before.x)
    np.testing.assert_array_equal(data.y, before.y)


def test_a_seed_repeats_also_in_a_copy_sent_to_a_worker(selector):
    data, sent = awkward("binary"), pickle.loads(pickle.dumps(selector))
    np.testing.assert_array_equal(sent.weigh(data, 3, 7), selector.weigh(data, 3, 7))


def test_one_ranking_serves_every_smaller_budget(selector):
    data = planted("binary")
    assert top(selector.weigh(data, 5, 0), 2).tolist() == top(selector.weigh(data, 2, 0), 2).tolist()


def test_it_reads_the_target_only_if_it_says_so(selector):
    data = planted("binary")
    shuffled = replace(data, y=np.random.default_rng(1).permutation(data.y))
    differs = not np.array_equal(selector.weigh(data, 3, 0), selector.weigh(shuffled, 3, 0))
    assert differs == selector.supervised
