import tempfile

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftkeel.connectors.source import Batch, Reject
from driftkeel.monitor.replay import ordering
from driftkeel.monitor.settings import StreamSettings

SETTINGS = StreamSettings(time="t")


def batches_of(times, size):
    table = pa.table({"t": pa.array(times, pa.timestamp("s")), "row": range(len(times))})
    return [Batch(table.slice(start, size)) for start in range(0, len(times), size)]


def naive_order(times):
    keys, last = [], -np.inf
    for time in times:
        last = last if time is None else time
        keys.append(last)
    return sorted(range(len(times)), key=keys.__getitem__)


@pytest.fixture
def tiny(monkeypatch, tmp_path):
    """Sizes at which a few hundred rows need several merges."""
    for name, size in {"RUN_BYTES": 4000, "BLOCK_BYTES": 1, "FAN_IN": 3}.items():
        monkeypatch.setattr(ordering, name, size)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


@settings(max_examples=40)
@given(st.integers(0, 99), st.integers(1, 3000), st.sampled_from([1, 3, 10_000]), st.integers(40, 500))
def test_the_sort_is_stable_and_loses_nothing(tiny, tmp_path, seed, rows, distinct, size):
    random = np.random.default_rng(seed)
    times = [None if random.random() < 0.05 else int(time) for time in random.integers(distinct, size=rows)]
    found = ordering.sort_by_time(batches_of(times, size), SETTINGS)
    assert [row for batch in found for row in batch.table["row"].to_pylist()] == naive_order(times)
    assert not list(tmp_path.iterdir())


def test_rejects_and_changing_columns_survive_a_spill(tiny):
    batches = batches_of(list(range(900, 0, -1)), 300)
    reject = Reject("line 2", "ragged", "")
    batches[1] = Batch(batches[1].table.append_column("late", [["x"] * 300]), [reject])
    found = list(ordering.sort_by_time(batches, SETTINGS))
    rows = [row for batch in found for row in batch.table.to_pylist()]
    assert [row.get("late") for row in rows] == [None] * 300 + ["x"] * 300 + [None] * 300
    assert [each for batch in found for each in batch.rejects] == [reject]


def test_a_long_input_is_never_held_whole(monkeypatch):
    monkeypatch.setattr(ordering, "RUN_BYTES", 2**20)
    monkeypatch.setattr(ordering, "BLOCK_BYTES", 2**14)
    random, before, peak = np.random.default_rng(0), pa.total_allocated_bytes(), 0
    columns = ({"t": random.integers(10**9, size=10_000), "x": np.zeros(10_000)} for _ in range(100))
    for _ in ordering.sort_by_time((Batch(pa.table(each)) for each in columns), SETTINGS):
        peak = max(peak, pa.total_allocated_bytes() - before)
    assert 0 < peak < 16_000_000 / 3


@pytest.mark.parametrize("times", [[1, 2, 4, 3], [1, 3, 2, 4], [1, 3, None, None, 2]])
def test_disorder_is_noticed_within_and_between_batches(times):
    with pytest.raises(ordering.OutOfOrderError):
        list(ordering.check_order(batches_of(times, 2), SETTINGS))


def test_ties_and_missing_times_are_in_order():
    batches = batches_of([None, 1, 1, None, 1, 2], 2)
    assert list(ordering.check_order(batches, SETTINGS)) == batches
