import numpy as np
import pyarrow as pa
import pytest

from driftkeel.core.columns.binning import find_edges
from driftkeel.core.columns.coding import learn_coding
from driftkeel.core.selectors.tally import Tally
from tests.core.stability import naive
from tests.core.stability.tables import dataset


def columns(rows):
    rng = np.random.default_rng(rows)
    normal = rng.normal(size=rows)
    few = [rng.integers(levels, size=rows) * 0.3 for levels in (1, 2, 13, 14, 26, 27, 60)]
    spiked = [np.where(rng.random(rows) < share, 0, normal) for share in (0.3, 0.995)]
    return np.array([normal, np.exp(3 * normal), normal + 1e12, np.full(rows, 7.0), *few, *spiked])


@pytest.mark.parametrize("rows", [1, 30, 8000])
def test_edges_equal_their_naive_twin_and_ignore_missing_values(rows):
    values = columns(rows)
    expected = [naive.edges_of(np.sort(column)) for column in values]
    found = find_edges(np.hstack([np.full((len(values), 3), np.nan), values]))
    np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-14)


def test_a_file_groups_its_rows_as_a_stream_that_learnt_from_them_does():
    values = columns(2000)
    levels = np.random.default_rng(0).permutation(np.repeat(np.arange(62), np.arange(62) + 1))
    levels = np.append(levels, np.full(2000 - len(levels), np.nan))
    tally = Tally(dataset(np.vstack([levels, values]).T, categorical=[0]), binned=True, labelled=False)
    for at, column in enumerate([levels, *values]):
        cells = pa.array(column, from_pandas=True)
        bins = learn_coding("x", "numeric" if at else "categorical", cells).bins(cells)
        assert (
            len(set(zip(bins, tally.codes[at], strict=True))) == len(set(bins)) == len(set(tally.codes[at]))
        )
