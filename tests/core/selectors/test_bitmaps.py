import numpy as np
import pytest

from driftkeel.core.selectors import bitmaps
from driftkeel.core.selectors.bitmaps import BITS, MISSING


@pytest.mark.parametrize("rows", [1, 40, 5000])
def test_the_index_answers_as_a_scan_of_the_rows_does(rows):
    random = np.random.default_rng(rows)
    spread, few = random.integers(0, 10**6, rows), random.integers(5, 8, rows)
    tied = np.where(random.random(rows) < 0.7, 500_000, spread)
    gaps = np.where(random.random(rows) < 0.3, MISSING, tied)
    keys = np.array([spread, few, tied, gaps, np.full(rows, MISSING)], np.uint32)
    words = rows // BITS + 2
    slots = random.permutation(words * BITS)[:rows]
    index, values = bitmaps.build_index(keys, slots, words), np.zeros((BITS, words), np.float32)
    values.T[np.divmod(slots, BITS)] = few
    for share in (0, 0.002, 0.1, 1):
        for chosen in (True, spread > 600_000, spread < 300_000, tied == 500_000):
            inside = (random.random(rows) < share) & chosen
            sets = np.tile(bitmaps.to_bitmap(slots[inside], words), (2, 1))
            assert bitmaps.count_rows(sets[0]) == inside.sum()
            assert bitmaps.sum_rows(sets[0], values) == few[inside].sum()
            for feature, column in enumerate(keys):
                present = column[inside & (column != MISSING)].tolist()
                assert bitmaps.extreme(index, feature, sets, 0, 1) == min(present, default=MISSING)
                assert bitmaps.extreme(index, feature, sets, 0, -1) == max(present, default=MISSING)
                assert bitmaps.has_missing(index, feature, sets, 0) == (len(present) < inside.sum())
                for key, with_missing in zip([*present[:5], 0, 499_999], [0, 1] * 4, strict=False):
                    bitmaps.select_up_to(index, feature, key, with_missing, sets, 0, 1)
                    wanted = inside & np.where(column == MISSING, bool(with_missing), column <= key)
                    assert sets[1].tolist() == bitmaps.to_bitmap(slots[wanted], words).tolist()
