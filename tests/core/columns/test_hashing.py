import numpy as np
import pyarrow as pa
import pytest

from driftkeel.connectors.options import ReadOptions
from driftkeel.connectors.values.cells import MANY_CELLS, clean_text
from driftkeel.core.columns.coding import NEW, RARE, learn_coding
from driftkeel.core.columns.hashing import HashTable, hash_texts


def near_twins():
    """Of each length, a text and those that differ from it in one letter."""
    texts = ["", "\0", "\0\0", "é"]
    for size in range(1, 42):
        texts += ["a" * size] + [
            "a" * at + other + "a" * (size - at - 1) for at in range(size) for other in "b\0"
        ]
    return list(dict.fromkeys(texts))


def test_a_hash_depends_on_all_of_a_text_and_on_nothing_around_it():
    texts = near_twins()
    hashes = hash_texts(pa.array(texts)).tolist()
    assert len(set(hashes)) == len(texts)
    assert [hash_texts(pa.array([text]))[0] for text in texts] == hashes
    last = [hash_texts(pa.array(["z" * 20, text], pa.large_string())[1:])[0] for text in texts]
    assert last == hashes
    assert len(hash_texts(pa.array([], pa.string()))) == 0


def test_the_table_equals_a_dictionary():
    keys = np.random.default_rng(0).integers(0, 3000, 2000).astype(np.uint64)
    first = {key: at for at, key in reversed(list(enumerate(keys.tolist())))}
    found = HashTable.of(keys, np.arange(2000.0)).find(np.arange(4000, dtype=np.uint64), -1.0)
    assert found.tolist() == [first.get(key, -1) for key in range(4000)]


def test_numbers_as_categories_get_the_bins_of_their_spellings():
    known = [*range(100), 2**53]
    coding = learn_coding("code", "categorical", pa.array(known))
    cells = [0, 99, None, 7, 100, 2**53, 2**53 + 1]
    bins = [
        np.nan if cell is None else min(coding.levels.index(str(cell)), RARE) if cell in known else NEW
        for cell in cells
    ]
    for count in (4, 5, 7):
        np.testing.assert_array_equal(coding.read(pa.array(cells[:count])), bins[:count])
    np.testing.assert_array_equal(coding.read(pa.array([-0.0, 99.0, np.nan])), bins[:3])


@pytest.mark.parametrize(
    "cell", ["ok", None, "", " a", "a\t", "NA", "TRUE", "e\u0301", "\xa0a", "gone", "a b"]
)
def test_a_long_column_is_cleaned_as_a_short_one(cell):
    options = ReadOptions(missing=("gone",))
    short, long = (pa.chunked_array([["x"] * count + [cell, None]]) for count in (1, MANY_CELLS))
    assert clean_text(long, options)[-3:].equals(clean_text(short, options))
