import numpy as np
import pyarrow as pa
import pytest

from driftkeel.core.columns.binning import find_edges
from driftkeel.core.columns.coding import learn_coding
from driftkeel.core.selectors.tally import Tally
from tests.core.stability.tables import dataset


def columns(rows):
    rng = np.random.default_rng(rows)
    normal = rng.normal(size=rows)
    few = [rng.integers(levels, size=rows) * 0.3 for levels in (1, 2, 13, 14, 26, 27, 60)]
    spiked = [np.where(rng.random(rows) < share, 0, normal) for share in (0.3, 0.995)]
    return np.array([normal, np.exp(3 * normal), normal + 1e12, np.full(rows, 7.0), *few, *spiked])


def bins_of(values, new=None):
    return np.searchsorted(find_edges(values[None])[0], values if new is None else new)


@pytest.mark.parametrize("rows", [1, 30, 8000])
def test_edges_rise_and_ignore_missing_values_and_the_order_of_rows(rows):
    values = columns(rows)
    edges = find_edges(values)
    assert np.isfinite(edges).all()
    assert (np.diff(edges) >= 0).all()
    gappy = np.hstack([np.full((len(values), 3), np.nan), values[:, ::-1]])
    np.testing.assert_array_equal(find_edges(gappy), edges)


@pytest.mark.parametrize("levels", [1, 2, 13, 14, 26])
def test_each_of_a_few_values_has_its_own_bin_and_a_new_value_has_none_of_them(levels):
    values = np.arange(levels) * 0.3
    unseen = [values[0] - 0.3, values[-1] + 0.3, *(values[:-1] + 0.15 if levels <= 13 else [])]
    assert len(set(bins_of(values))) == levels
    assert set(bins_of(values, unseen)).isdisjoint(bins_of(values))


@pytest.mark.parametrize("transform", [np.positive, lambda x: np.exp(3 * x), lambda x: x + 1e12])
def test_continuous_values_are_spread_over_the_bins_which_are_finest_in_the_tails(transform):
    bins = bins_of(transform(np.random.default_rng(0).normal(size=8000)))
    shares = np.bincount(bins - bins.min()) / len(bins)
    assert np.count_nonzero(shares) >= 20
    assert shares.max() < 0.125
    assert max(shares[0], shares[-1]) < 0.01


@pytest.mark.parametrize("share", [0.3, 0.995])
def test_a_value_that_many_rows_have_is_nearly_alone_in_its_bin(share):
    rng = np.random.default_rng(0)
    values = np.where(rng.random(8000) < share, 0, rng.normal(size=8000))
    bins = bins_of(values)
    assert np.mean(values[bins == bins[values == 0][0]] == 0) > 0.98


def test_a_rounding_error_moves_no_repeated_value_to_another_bin():
    values = np.random.default_rng(0).integers(60, size=2000) * 0.3
    distinct, counts = np.unique(values, return_counts=True)
    repeated = distinct[counts > 10]
    for direction in -np.inf, np.inf:
        assert (
            bins_of(values, np.nextafter(repeated, direction)).tolist() == bins_of(values, repeated).tolist()
        )


def test_outliers_have_bins_by_how_far_out_they_are_and_do_not_stretch_the_others():
    values = np.append(np.random.default_rng(0).uniform(size=8000), 1e9)
    far = bins_of(values, [-100, -3, 0.5, 4, 100]).tolist()
    assert far == sorted(set(far))
    assert {far[0], far[1], far[3], far[4]}.isdisjoint(bins_of(values)[:-1])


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
