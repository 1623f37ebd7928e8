"""Which row a late label goes to, how long windows wait for it, and what the counts say."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pyarrow as pa
import pytest

from driftkeel.connectors.source import Batch
from driftkeel.core.errors import InputError
from driftkeel.monitor.settings import StreamSettings
from driftkeel.monitor.store import maintenance
from driftkeel.monitor.store.label_clock import LabelClock
from driftkeel.monitor.store.verify import verify
from driftkeel.monitor.validation import parse
from tests.monitor.store.make_format_1 import FOLDER, OPTIONS
from tests.monitor.store.support import (
    START,
    expire,
    label,
    opened,
    orders,
    outcome,
    planted,
    push,
    reopen,
    replayed,
    settled,
)
from tests.monitor.store.test_labels import ROWS, TABLE, released

HOUR, DAY = 3600, 86_400
YEAR_2099 = 4_070_908_800


def rows_at(ids, seconds):
    times = np.broadcast_to(START + np.asarray(seconds), len(ids))
    return pa.table(
        {"order_id": ids, "ts": pa.array(times, pa.timestamp("s", "UTC")), "x": np.ones(len(ids))}
    )


def send(stream, labels):
    (receipt,) = stream.append_labels([(Batch(labels), ())])
    return receipt


def labels_of(ids, values):
    return pa.table({"order_id": ids, "y": values})


def exported(stream):
    tables = list(stream.export())
    return [y for t in tables for y in (t["y"].to_pylist() if "y" in t.column_names else [None] * len(t))]


def feed(stream):
    stream.drain()
    return stream.report().labels


def seal_only(stream):
    """For long streams whose analysis does not matter."""
    stream._processor.seal_arrived()
    with closing(sqlite3.connect(stream.folder / "catalogue.sqlite")) as database:
        return dict(database.execute("SELECT window_number, labelled FROM coverage WHERE waiting = 0"))


def test_one_minute_windows_wait_for_labels_that_are_a_day_late(tmp_path):
    with opened(tmp_path, id="order_id", window="1m") as stream:
        push(stream, rows_at(np.arange(1450), 60 * np.arange(1450)))
        assert seal_only(stream) == {}
        send(stream, labels_of(np.arange(10), np.arange(10) % 2))
        assert seal_only(stream) == dict.fromkeys(range(10), 1)


def test_by_default_a_window_waits_for_both_30_days_and_1000_windows(tmp_path):
    with opened(tmp_path, id="order_id", window=1) as stream:
        push(stream, rows_at(np.arange(1005), HOUR * np.arange(1005)))
        assert list(seal_only(stream)) == list(range(5))


@pytest.mark.parametrize("wrong", [YEAR_2099, START + 90 * DAY, 0])
@pytest.mark.parametrize("rows", [(998, 999), range(900, 1100)])
def test_wrong_dates_end_no_wait(tmp_path, wrong, rows):
    table = planted(ROWS.set_column(1, "ts", ROWS["ts"].cast(pa.int64())), "ts", dict.fromkeys(rows, wrong))
    with opened(tmp_path, id="order_id", label_wait="20h") as stream:
        push(stream, table[:2000])
        assert released(stream) == {}
        push(stream, table[2000:2500])
        assert list(released(stream)) == list(range(5))


def test_the_label_clock_follows_gaps_and_backfills_but_not_a_spell_in_2099():
    def elapsed(ends):
        clock = LabelClock()
        return [clock.advance(float(end)) for end in ends][-1] / HOUR

    hours = START + HOUR * np.arange(20)
    assert elapsed([*hours, *(hours + 10 * DAY)]) == 259
    assert 35 <= elapsed([*hours, *(hours - 200 * DAY)]) <= 39
    assert elapsed([*hours, *(hours - START + YEAR_2099), *(hours + 2 * DAY)]) <= 67


def test_a_stream_with_few_labels_learns_not_to_wait_for_more(tmp_path):
    with opened(tmp_path, id="order_id", label_wait=12) as stream:
        for start in range(0, 2000, 100):
            push(stream, ROWS[start : start + 100])
            label(stream, TABLE[start : start + 10])
        assert max(released(stream)) == 16


@pytest.mark.parametrize("window", [7, 50, 1000, "1h", "1w"])
@pytest.mark.parametrize(("lag", "timed"), [(0, False), (2, False), (2, True), (-2, True)])
def test_an_id_that_is_reused_each_day_gets_each_days_label(tmp_path, window, lag, timed):
    days = [rows_at(np.arange(20), day * DAY + np.arange(20)) for day in range(5)]
    truth = np.arange(100).reshape(5, 20)
    with opened(tmp_path, id="order_id", window=window) as stream:
        for day in range(-2, 7):
            if 0 <= day < 5:
                push(stream, days[day])
            if 0 <= day - lag < 5:
                labels = days[day - lag].append_column("y", [truth[day - lag]])
                send(stream, labels if timed else labels.drop("ts"))
        assert exported(stream) == list(range(100))
    with opened(tmp_path, id="order_id", window=30) as stream:
        assert exported(stream) == list(range(100))


@pytest.mark.parametrize("seed", range(6))
def test_labels_with_times_find_their_rows_through_corrections_erasure_and_restarts(tmp_path, seed):
    rng = np.random.default_rng(seed)
    options = {"id": "order_id", "window": int(rng.integers(3, 40))}
    rows, truth = [], {}
    for day in range(8):
        with opened(tmp_path, **options) as stream:
            ids = np.repeat(rng.choice(15, 8, replace=False), rng.integers(1, 4, 8))
            push(stream, rows_at(ids, day * DAY + ids))
            rows += [(int(key), day * DAY + int(key)) for key in ids]
            for _ in range(2):
                some = [rows[at] for at in rng.integers(0, len(rows), 6)]
                values = rng.integers(0, 1000, 6).tolist()
                send(stream, rows_at(*map(list, zip(*some, strict=True))).append_column("y", [values]))
                truth |= zip(some, values, strict=True)
            if day == 4:
                stream.erase([3])
                rows = [row for row in rows if row[0] != 3]
    with opened(tmp_path, **options) as stream:
        assert exported(stream) == [truth.get(row) for row in rows]


def test_a_row_that_never_got_its_label_does_not_take_the_next_days(tmp_path):
    with opened(tmp_path, id="order_id", window=50) as stream:
        push(stream, rows_at(np.arange(50), 0))
        send(stream, labels_of(np.arange(1, 50), [0] * 49))
        push(stream, rows_at(np.arange(50), DAY))
        send(stream, labels_of(np.arange(50), [1] * 50))
        assert exported(stream) == [None] + [0] * 49 + [1] * 50


@pytest.mark.parametrize("time", ["ts", None])
def test_the_rows_of_one_request_share_its_label_across_windows(tmp_path, time):
    with opened(tmp_path, id="order_id", window=2, time=time) as stream:
        push(stream, rows_at([1, 2, 2], 0))
        send(stream, labels_of([1, 2], [10, 20]))
        push(stream, rows_at([2, 2, 3, 1], 0 if time is None else [0, 0, 5, 5]))
        assert exported(stream) == [10, 20, 20, 20, 20, None, None]


def test_corrected_labels_replace_those_that_were_analysed(tmp_path):
    wrong = TABLE.set_column(5, "y", [(TABLE["amount"].to_numpy() % 1 > 0.5).astype(int)])
    with opened(tmp_path, id="order_id") as stream:
        label(stream, wrong)
        push(stream, ROWS)
        before = settled(stream)
        label(stream, TABLE)
        report = settled(stream)
        assert exported(stream) == TABLE["y"].to_pylist()
    assert report.labels.corrected == (wrong["y"].to_numpy() != TABLE["y"].to_numpy()).sum()
    assert report.relevance == replayed(TABLE, id="order_id").relevance != before.relevance
    shutil.rmtree(tmp_path / "checkpoints")
    assert outcome(reopen(tmp_path, id="order_id")) == outcome(report)


def test_retention_keeps_labels_until_their_rows_have_come_and_gone(tmp_path, monkeypatch):
    with opened(tmp_path, id="order_id", retention=3) as stream:
        label(stream, TABLE)
        send(stream, labels_of(["stray"], [1]))
        push(stream, ROWS[:2000])
        expire(stream)
        push(stream, ROWS[2000:])
        expire(stream)
        assert (stream.report().label_coverage, exported(stream)) == (1, TABLE["y"][3700:].to_pylist())
        assert stream._catalogue.value("SELECT count(*) FROM labels") == 301
    monkeypatch.setattr(maintenance, "WAIT_SECONDS", 0)
    with opened(tmp_path, id="order_id", retention=3) as stream:
        expire(stream)
        assert stream._catalogue.value("SELECT count(*) FROM labels") == 300


def test_retention_keeps_the_label_of_an_ids_next_use(tmp_path):
    with opened(tmp_path, id="order_id", window=2, retention=1) as stream:
        push(stream, rows_at([1, 2, 3, 4], 0))
        send(stream, labels_of([1, 2, 3, 4], [1, 2, 3, 4]))
        push(stream, rows_at([1], DAY))
        send(stream, labels_of([1], [5]))
        expire(stream)
        push(stream, rows_at([2], DAY))
        assert exported(stream) == [3, 4, 5, None]


def test_receipts_count_the_labels_whose_rows_have_not_come(tmp_path):
    with opened(tmp_path, id="order_id") as stream:
        push(stream, ROWS[:150])
        stream.drain()
        push(stream, ROWS[150:170])
    with opened(tmp_path, id="order_id") as stream:
        assert label(stream, TABLE[:200]).unmatched == 30
        push(stream, ROWS[170:210])
        assert label(stream, TABLE[200:220]).unmatched == 10
        push(stream, ROWS[210:300])
        assert (feed(stream).received, feed(stream).unmatched) == (220, 0)


@pytest.mark.parametrize("fault", [None, "stop", "later", "other ids"])
def test_the_counts_show_labels_that_stop_come_later_or_match_no_row(tmp_path, fault):
    with opened(tmp_path, id="order_id") as stream:
        for window in range(40):
            push(stream, ROWS[window * 100 :][:100])
            due = window - (7 if fault == "later" and window >= 30 else 2)
            labels = TABLE[due * 100 :][:100]
            if fault == "other ids" and window >= 30:
                labels = labels_of([f"A-{key}" for key in labels["order_id"]], labels["y"])
            if due >= 0 and not (fault == "stop" and window >= 30):
                label(stream, labels)
        counts = feed(stream)
    assert (counts.usual_delay, counts.usual_silence) == (2, 1)
    assert (counts.silence, counts.delay, counts.recent_unmatched, counts.waiting_windows) == {
        None: (0, 2, 0, 2),
        "stop": (10, 2, 0, 12),
        "later": (0, 7, 0, 7),
        "other ids": (10, 2, 1, 12),
    }[fault]


@pytest.mark.parametrize("columns", [["order_id", "y"], ["order_id"]])
def test_with_only_positives_sent_the_others_are_negative_after_the_wait(tmp_path, columns):
    options = {"id": "order_id", "label_wait": "5h", "label_default": 0}
    with opened(tmp_path, **options) as stream:
        for start in range(0, 4000, 100):
            push(stream, ROWS[start:][:100])
            part = TABLE[max(start - 300, 0) : max(start - 200, 0)]
            send(stream, part.filter(part["y"].to_numpy() == 1).select(columns))
        report = settled(stream)
        labels = exported(stream)
    assert labels[:3500] == TABLE["y"][:3500].to_pylist()
    assert set(labels[3500:]) == {1, None}
    assert (report.selected[0], report.labels.waiting_windows) == ("age", 5)


def test_a_default_label_needs_a_stated_wait():
    with pytest.raises(InputError, match="label_wait"):
        parse(StreamSettings, {"id": "a", "target": "y", "label_default": False})


def test_the_labels_of_format_1_keep_their_rows(tmp_path):
    folder = shutil.copytree(FOLDER, tmp_path / "orders")
    with closing(sqlite3.connect(folder / "catalogue.sqlite")) as database, database:
        database.execute("INSERT INTO labels VALUES ('5060', '1', 1)")
        database.execute("REPLACE INTO counters VALUES ('label_batches', 1)")
    with opened(folder, **OPTIONS) as stream:
        push(stream, orders(51)[5050:].drop("y"))
        assert exported(stream)[5059:5062] == [None, 1, None]
    assert verify(folder).problems == []
