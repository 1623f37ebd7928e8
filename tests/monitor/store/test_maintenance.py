import shutil
import time

import pyarrow as pa
import pytest

from driftkeel.connectors.source import Batch, Reject
from driftkeel.core.window import Window
from driftkeel.monitor.store import maintenance
from driftkeel.monitor.store.parquet import can_share_file, decode_windows, encode_windows
from driftkeel.monitor.store.verify import verify
from tests.monitor.store.support import (
    fill,
    label,
    opened,
    orders,
    outcome,
    push,
    reopen,
    replayed,
    settled,
    stored_ids,
    truncate,
    window_files,
)

DAY = 86_400


@pytest.fixture
def _pack_early(monkeypatch):
    monkeypatch.setattr(maintenance, "RECENT_WINDOWS", 4)
    monkeypatch.setattr(maintenance, "PACK_WINDOWS", 5)


@pytest.fixture
def clocks(monkeypatch):
    """How far each clock has been moved."""
    offsets = {"time": 0, "monotonic": 0}
    for name in offsets:
        real = getattr(time, name)
        monkeypatch.setattr(time, name, lambda name=name, real=real: real() + offsets[name])
    return offsets


def maintain(stream):
    stream.drain()
    for _ in range(3):  # both checkpoints must be past a window before it can go
        stream.maintain()


@pytest.mark.usefixtures("_pack_early")
def test_small_files_are_merged_and_still_give_the_same_analysis(tmp_path):
    table = orders()
    with opened(tmp_path) as stream:
        for number in range(40):
            rows = table[number * 100 : (number + 1) * 100]
            rows = rows.set_column(
                5, "y", rows["y"].cast([pa.int64(), pa.float64(), pa.string()][number % 3])
            )
            push(stream, rows.drop(["channel"]) if 12 < number < 20 else rows)
            stream.drain()
            assert len(window_files(tmp_path)) <= 10
        before = settled(stream)
    assert stored_ids(tmp_path) == list(range(4000))
    shutil.rmtree(tmp_path / "checkpoints")
    after = reopen(tmp_path)
    assert (outcome(after), after.schema_changes) == (outcome(before), before.schema_changes)
    assert verify(tmp_path).problems == []


@pytest.mark.usefixtures("_pack_early")
def test_merging_goes_around_large_and_damaged_files(tmp_path, monkeypatch):
    table = orders(30)
    fill(tmp_path, table[:800])
    truncate(window_files(tmp_path)[2])
    fill(tmp_path, table[800:2000])
    assert [path.stem for path in window_files(tmp_path)[:2]] == [
        "000000000-000000001",
        "000000003-000000015",
    ]
    monkeypatch.setattr(maintenance, "SMALL_ROWS", 100)
    before = window_files(tmp_path)
    fill(tmp_path, table[2000:])
    assert window_files(tmp_path)[:-10] == before
    assert stored_ids(tmp_path) == [*range(200), *range(300, 3000)]


def test_each_window_in_a_shared_file_keeps_its_own_schema():
    tables = [
        pa.table({"a": [1, 2], "b": [True, None]}),
        pa.table({"B": ["x"], "a": [0.1]}),
        pa.table({"a": pa.nulls(3), "c": [1.5, None, 2]}),
        pa.table({"a": [2**60 + 1]}),
    ]
    windows = [Window(number, 0, table, 1.0, None) for number, table in enumerate(tables)]
    assert can_share_file(windows)
    assert decode_windows(encode_windows(windows).to_pybytes()) == windows
    assert not can_share_file(
        [Window(0, 0, pa.table({"a": [float("inf")]})), Window(1, 1, pa.table({"a": ["x"]}))]
    )


def test_nothing_is_deleted_by_default(tmp_path, clocks):
    with opened(tmp_path) as stream:
        push(stream, orders(10), "key")
        maintain(stream)
        clocks["time"] = clocks["monotonic"] = 5000 * DAY
        maintain(stream)
        assert stream.known_keys(["key"])
    assert stored_ids(tmp_path) == list(range(1000))


def test_retention_keeps_the_summaries_even_if_a_checkpoint_is_lost(tmp_path):
    table = orders()
    with opened(tmp_path, retention=3) as stream:
        for start in range(0, 4000, 500):
            push(stream, table[start : start + 500])
            stream.drain()
            stream.maintain()
        maintain(stream)
    assert stored_ids(tmp_path) == list(range(3700, 4000))
    assert (verify(tmp_path).problems, verify(tmp_path).expired_windows) == ([], 37)
    truncate(tmp_path / "checkpoints" / "a.checkpoint")
    assert outcome(reopen(tmp_path, retention=3)) == outcome(replayed(table))


def test_retention_spares_windows_that_wait_for_labels(tmp_path):
    table = orders(10)
    with opened(tmp_path, retention=1, id="order_id") as stream:
        push(stream, table.drop(["y"]))
        label(stream, table[:400])
        maintain(stream)
    assert stored_ids(tmp_path) == list(range(400, 1000))


def test_rows_expire_as_time_passes_but_not_when_the_wall_clock_steps(tmp_path, clocks):
    options = {"retention": "7d", "window": "1h"}
    with opened(tmp_path, **options) as stream:
        stream.append([(Batch(orders(5)[:450], [Reject("line 1", "bad", "x")]), ())])
        for clocks["time"] in -3650 * DAY, 3650 * DAY:
            stream.close_idle()
            maintain(stream)
            assert (len(stored_ids(tmp_path)), stream.report().stale) == (400, False)
    clocks["time"] = 9000 * DAY
    with opened(tmp_path, **options) as stream:
        maintain(stream)
        assert len(stored_ids(tmp_path)) == 400
        clocks["monotonic"] = 7 * DAY
        maintain(stream)
        assert (stored_ids(tmp_path), stream.report().rows, stream.report().rejected_rows) == ([], 450, 1)


def test_an_idempotency_key_is_forgotten_only_when_old_and_far_back(tmp_path, clocks, monkeypatch):
    monkeypatch.setattr(maintenance, "KEPT_KEYS", 2)
    with opened(tmp_path) as stream:
        push(stream, orders(1), "a", "b", "c")
        stream.maintain()
        assert stream.known_keys("abc") == {"a", "b", "c"}
        clocks["monotonic"] = 2 * DAY
        stream.maintain()
        assert stream.known_keys("abc") == {"b", "c"}
