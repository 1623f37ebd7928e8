import numpy as np
import pytest

from driftkeel.core.columns.summary import BINS, summarise_blocks


@pytest.mark.parametrize("rows", [50, 9001])
def test_counts_and_moments_are_those_of_each_block(rows):
    random = np.random.default_rng(0)
    values, codes = random.normal(size=(2, rows)), random.integers(0, BINS + 1, (2, rows), np.uint8)
    classes, cuts = random.integers(0, 3, rows, np.uint8), np.array([0, rows // 3, rows])
    found = summarise_blocks(values, np.zeros(2), codes, BINS, np.zeros(rows), classes, 2, cuts)
    counts, sums = np.zeros((2, 2, BINS + 1, 3)), np.zeros((2, 2, 3))
    blocks, features = (np.arange(rows) >= cuts[1]) * 1, np.arange(2)[:, None]
    np.add.at(counts, (blocks, features, codes, classes), 1)
    np.add.at(sums, (blocks, features, classes), values * (codes < BINS))
    np.testing.assert_array_equal(found.counts, counts)
    np.testing.assert_allclose(found.moments[..., 0], sums)
