from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

from driftkeel.core.columns.coding import NEW, RARE, learn_coding
from driftkeel.core.columns.sketches import NAMED_VALUES, rare_values

FORMS = {
    "string": pa.array,
    "large": lambda cells: pa.array(cells, pa.large_string()),
    "sliced": lambda cells: pa.array(["before", *cells, "after"])[1:-1],
    "chunked": lambda cells: pa.chunked_array([cells[:100], cells[100:]]),
    "dictionary": lambda cells: pa.array(cells).dictionary_encode(),
}


def tally(coding, column):
    hashes = np.zeros(len(column), np.uint64)
    return rare_values(coding, column, coding.bins(column), hashes), hashes


@pytest.mark.parametrize("form", FORMS)
def test_rare_categories_are_counted_alike_in_every_form_of_text(form):
    coding = learn_coding("town", "categorical", pa.array([f"é{n}" for n in range(60)]))
    cells = [f"é{n}" for n in np.random.default_rng(0).geometric(0.02, 900)] + [None, ""]
    codes = coding.bins(pa.array(cells))
    truth = Counter(cell for cell, code in zip(cells, codes, strict=True) if code in (RARE, NEW))

    rare, row_hashes = tally(coding, FORMS[form](cells))

    assert sorted(rare.counts) == sorted(truth.values())
    assert len(rare.names) == 2 * NAMED_VALUES
    assert rare.counts[0] == max(truth.values())
    assert [truth[name] for name in rare.names] == rare.counts[: len(rare.names)].tolist()
    assert Counter(row_hashes[row_hashes > 0]) == dict(zip(rare.hashes, rare.counts, strict=True))
    assert rare.hashes.tolist() == tally(coding, pa.array(cells))[0].hashes.tolist()


def test_many_rare_values_keep_their_counts_and_names():
    coding = learn_coding("c", "categorical", pa.array(["a", "b"]))
    column = pa.array([f"v{n}" for n in range(600) for _ in range(1 + n % 7)])
    row_hashes = np.zeros(len(column), np.uint64)
    rare = rare_values(coding, column, coding.bins(column), row_hashes)
    assert dict(zip(rare.hashes.tolist(), rare.counts.tolist(), strict=True)) == Counter(row_hashes.tolist())
    named = dict(zip(column.to_pylist(), row_hashes.tolist(), strict=True))
    assert [named[name] for name in rare.names] == rare.hashes[: len(rare.names)].tolist() != []
