import msgspec
import numpy as np

from driftkeel.core.history import MOST_BLOCKS, History
from driftkeel.core.summary import Summary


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


def test_widening_and_forgetting_leave_the_callers_summary_alone():
    history, first = History(), window(1)
    history.add(first)
    history.forget(0)
    history.widen(3)
    history.add(window(5, features=3))
    for part in (history.total.counts, history.total.moments, history.total.cross):
        assert part.reshape(3, -1).mean(axis=1).tolist() == [5, 6, 5]
    assert first.counts.all()


def test_it_is_plain_data():
    history = History()
    history.add(window(2))
    encoded = msgspec.msgpack.encode(history, enc_hook=np.ndarray.tolist)
    loaded = msgspec.msgpack.decode(encoded, type=History, dec_hook=lambda _, value: np.array(value))
    loaded.add(window(1))
    assert loaded.total.cross[0, 0] == 3
