import msgspec
import numpy as np
import pyarrow as pa

from driftkeel.core.columns.coding import learn_coding
from driftkeel.core.columns.summary import BINS, Summary, summarise
from driftkeel.core.history import MOST_BLOCKS, History


def window(value, features=2):
    summary = Summary.zeros(features, 3, 2)
    summary.counts[:] = summary.moments[:] = summary.cross[:] = value
    return summary


def test_blocks_stay_few_equal_and_in_order():
    history = History()
    for count in range(1, 700):
        history.add(window(count))
        assert min(count, MOST_BLOCKS // 2) <= len(history.blocks) <= MOST_BLOCKS
        sums = np.add.reduceat(np.arange(1, count + 1), np.arange(0, count, history.span))
        assert [block.cross[0, 0] for block in history.blocks] == sums.tolist()
    assert history.total.counts[1, 2, 0] == 699 * 700 / 2


def test_widening_leaves_the_callers_summary_alone():
    history, first = History(), window(1)
    history.add(first)
    history.widen(3)
    history.add(window(5, features=3))
    for part in (history.total.counts, history.total.moments, history.total.cross):
        assert part.reshape(3, -1).mean(axis=1).tolist() == [6, 6, 5]
    assert (first.counts == 1).all()


def summary_of(coding, cells, y):
    values, classes = np.array([coding.read(cells)]), (y > 0).astype(np.uint8)
    return summarise(values, np.array([coding.origin]), coding.bins(cells)[None], BINS, y, classes, 2)


def recoded(old, new, cells, y):
    history = History()
    history.add(summary_of(old, cells, y))
    history.recode(0, old, new)
    return history.total, summary_of(new, cells, y)


def test_new_bins_keep_the_past_of_numbers_and_of_categories_but_not_across_kinds():
    x, y = np.random.default_rng(0).normal(size=(2, 3000))
    numbers, words = pa.array(x, mask=x > 2), pa.array(np.where(x > -1, "b", "a"))
    old, new = (learn_coding("x", "numeric", pa.array(values)) for values in (x, 2 * x + 1))
    found, expected = recoded(old, new, numbers, y)
    np.testing.assert_allclose(found.moments, expected.moments)
    np.testing.assert_allclose(found.cross, expected.cross)
    assert np.abs(np.cumsum(found.counts - expected.counts, axis=1)).max() < 0.05 * len(x)
    first, second = (learn_coding("x", "categorical", cells) for cells in (words, pa.array(list("aaabbc"))))
    found, expected = recoded(first, second, words, y)
    for part in ("counts", "moments", "cross"):
        np.testing.assert_allclose(getattr(found, part), getattr(expected, part), err_msg=part)
    assert not recoded(first, new, words, y)[0].counts.any()


def test_it_is_plain_data():
    history = History()
    history.add(window(2))
    encoded = msgspec.msgpack.encode(history, enc_hook=np.ndarray.tolist)
    loaded = msgspec.msgpack.decode(encoded, type=History, dec_hook=lambda _, value: np.array(value))
    loaded.add(window(1))
    assert loaded.total.cross[0, 0] == 3
