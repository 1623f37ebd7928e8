import shutil
import sqlite3
import threading
import time
from contextlib import closing
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from driftkeel.connectors import limits
from driftkeel.connectors.source import Batch, Reject
from driftkeel.core.errors import InputError, LimitError
from driftkeel.monitor.analysis.analysis import Analysis
from driftkeel.monitor.store import window_writer
from driftkeel.monitor.store.catalogue import Catalogue
from driftkeel.monitor.store.parquet import decode_windows
from driftkeel.monitor.store.quarantine import read_quarantine
from tests.monitor.store.support import (
    fill,
    opened,
    orders,
    outcome,
    push,
    reopen,
    replayed,
    settled,
    stored_ids,
    window_files,
)


@pytest.mark.parametrize("window", [100, "1h"])
def test_uneven_batches_and_restarts_give_what_a_replay_gives(tmp_path, window):
    table = orders()
    cuts = [0, *sorted(np.random.default_rng(0).integers(0, len(table), 11)), len(table)]
    for number, (start, end) in enumerate(pairwise(cuts)):
        with opened(tmp_path, window=window) as stream:
            assert stream.report().rows == start
            push(stream, table[start:end])
            assert stream.report().rows == end
            if number % 3:
                stream.drain()
    report = reopen(tmp_path, window=window)
    assert report.incidents[0].features[0] == "amount"
    assert outcome(report) == outcome(replayed(table, window=window))


def test_windows_are_plain_parquet_files(tmp_path):
    table = orders(3)
    assert fill(tmp_path, table[:250]).rows == 250
    assert [path.name for path in window_files(tmp_path)] == ["000000000.parquet", "000000001.parquet"]
    pd.testing.assert_frame_equal(
        pd.read_parquet(tmp_path / "windows"), table[:200].to_pandas(), check_dtype=False
    )


def test_a_repeated_key_is_stored_once_even_within_a_group_or_after_a_restart(tmp_path):
    batch = Batch(orders(1)[:10])
    with opened(tmp_path) as stream:
        receipts = stream.append([(batch, ["a"]), (batch, ["a"]), (batch, []), (batch, ["b", "c"])])
        assert [(each.rows, each.duplicate) for each in receipts] == [
            (10, False),
            (0, True),
            (10, False),
            (10, False),
        ]
    with opened(tmp_path) as stream:
        assert push(stream, batch.table, "c").duplicate
        assert stream.known_keys(["a", "z"]) == {"a"}
        assert stream.known_keys(["a"], "labels") == set()
        assert stream.report().rows == 30


def test_a_position_is_stored_with_its_batch_for_its_kind_of_source(tmp_path):
    source = {"kind": "folder", "path": "in"}
    with opened(tmp_path, source=source) as stream:
        push(stream, orders(1), position={"file": 1})
        push(stream, pa.table({}), position={"file": 2})
    with opened(tmp_path, source=source) as stream:
        assert (stream.position(), stream.position("labels")) == ({"file": 2}, None)
    with opened(tmp_path, source={"kind": "kafka", "brokers": "b", "topic": "t"}) as stream:
        assert stream.position() is None


def test_unusable_rows_are_counted_and_the_rest_goes_on(tmp_path):
    table = pa.table({"ts": ["2026-01-05 10:00", None, "2026-01-05 10:05"], "x": [1, 2, 3]})
    with opened(tmp_path, window="1h") as stream:
        (receipt,) = stream.append(
            [(Batch(table, [Reject("a.csv, line 7", "too few cells", "\ud800\0")]), ())]
        )
        assert (receipt.rows, receipt.rejected) == (2, 2)
    report = reopen(tmp_path, window="1h")
    assert (report.rows, report.rejected_rows) == (2, 2)
    with closing(Catalogue(tmp_path, read_only=True)) as catalogue:
        (latest,) = read_quarantine(catalogue, 1)
    assert (latest.origin, latest.text) == ("pushed rows, row 2 of a batch", '{"ts":null,"x":2}')


def test_ambiguous_dates_refuse_their_batch_alone_and_stop_a_source(tmp_path):
    unclear, clear = pa.table({"ts": ["01/02/2026"]}), pa.table({"ts": ["31/01/2026"]})
    with opened(tmp_path, window="1d") as stream:
        with pytest.raises(InputError, match="day_first"):
            push(stream, unclear, position={"line": 1})
        refused, stored = stream.append([(Batch(unclear), ["a"]), (Batch(clear), ["b"])])
        assert ("day_first" in str(refused.refused), stored.rows, stream.position()) == (True, 1, None)
    with opened(tmp_path, window="1d") as stream:
        assert push(stream, unclear, "a").rows == 1
        stream.request_seal()
        assert settled(stream).windows == 2


def test_what_could_never_be_sealed_is_never_acknowledged(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "COLUMNS", 3)
    unwritable = pa.table({"x": pa.array([{}], pa.struct([]))})
    with opened(tmp_path) as stream:
        assert "'x'" in str(push(stream, unwritable).refused)
        assert push(stream, unwritable, position={"line": 1}).rejected == 1
        assert push(stream, pa.table({"a": [1], "b": [1]})).rows == 1
    with opened(tmp_path) as stream:
        assert isinstance(push(stream, pa.table({"c": [1], "d": [1]})).refused, LimitError)


def test_odd_timestamps_cannot_block_the_sealing(tmp_path):
    wild = pa.table({"order_id": [0, 1], "ts": pa.array([0, 2**62], pa.timestamp("s"))})
    with opened(tmp_path, window=2) as stream:
        assert push(stream, pa.table({"ts": pa.array([None, 0], pa.timestamp("s", "Nowhere/Else"))})).refused
        push(stream, wild)
        stream.drain()
    assert decode_windows(window_files(tmp_path)[0].read_bytes())[0].table == wild


def test_silence_closes_a_time_window_and_makes_the_stream_stale(tmp_path):
    with opened(tmp_path, window="1h") as stream:
        push(stream, orders(2)[:150])
        stream.close_idle(time.monotonic() + 3500)
        assert (settled(stream).windows, stream.report().stale, stream.backlog) == (1, False, 0)
        stream.close_idle(time.monotonic() + 3700)
        assert stream.backlog
        assert (settled(stream).windows, stream.report().stale) == (2, True)
        push(stream, orders(2)[150:])
        assert not stream.report().stale
    assert stored_ids(tmp_path) == list(range(150))


def test_silence_leaves_a_counted_window_open(tmp_path):
    with opened(tmp_path, stale_after="10s") as stream:
        push(stream, orders(1)[:50])
        stream.close_idle(time.monotonic() + 11)
        assert (settled(stream).windows, stream.report().stale) == (0, True)


def test_a_second_opening_is_refused_until_the_first_ends(tmp_path):
    with opened(tmp_path), pytest.raises(InputError, match="in use by another"):
        reopen(tmp_path)
    assert reopen(tmp_path).rows == 0


def test_a_newer_format_is_refused_by_name_and_left_alone(tmp_path):
    fill(tmp_path, orders(1))
    with closing(sqlite3.connect(tmp_path / "catalogue.sqlite")) as database:
        database.execute("PRAGMA user_version = 3")
    before = (tmp_path / "catalogue.sqlite").read_bytes()
    with pytest.raises(InputError, match="has format 3, which is newer than format 2"):
        reopen(tmp_path)
    assert (tmp_path / "catalogue.sqlite").read_bytes() == before


def test_an_accept_follows_the_rows_before_it_and_outlasts_the_checkpoints(tmp_path):
    table = orders(60)
    with opened(tmp_path) as stream:
        push(stream, table[:4000])
        with pytest.raises(InputError):
            stream.accept(99)
        assert [each.state for each in stream.accept(1)] == ["accepted"]
        push(stream, table[4000:])
        before = settled(stream)
    shutil.rmtree(tmp_path / "checkpoints")
    assert before.incidents[0].closed_at_row == 4000
    assert outcome(reopen(tmp_path)) == outcome(before)


def test_each_consumer_gets_each_event_once_across_restarts(tmp_path):
    with opened(tmp_path) as stream:
        assert stream.events("slack") == []
        push(stream, orders())
        stream.drain()
        (opening,) = stream.events("pager")
        assert (opening.change, opening.incident.features[0]) == ("opened", "amount")
        stream.mark_delivered("pager", opening.id)
        stream.accept(None)
    shutil.rmtree(tmp_path / "checkpoints")
    with opened(tmp_path) as stream:
        stream.drain()
        changes = {name: [each.change for each in stream.events(name)] for name in ("slack", "pager", "new")}
    assert changes == {"slack": ["opened", "accepted"], "pager": ["accepted"], "new": []}


@pytest.mark.parametrize("change", [{}, {"window": 200}])
def test_an_open_incident_stays_on_show_while_the_analysis_catches_up(tmp_path, change):
    before = fill(tmp_path, orders())
    shutil.rmtree(tmp_path / "checkpoints")
    with opened(tmp_path, **change) as stream:
        report = stream.report()
        assert (report.windows, report.incidents[0].state) == (0, "open")
        assert settled(stream).noticed_at == report.noticed_at == before.noticed_at != {}


def test_a_failing_analysis_holds_up_no_row_and_recovers(tmp_path, monkeypatch):
    table, observe = orders(), Analysis.observe

    def fail_half_done(analysis, window, **options):
        observe(analysis, window, **options)
        assert window.number < 5

    with opened(tmp_path) as stream:
        with monkeypatch.context() as patch:
            patch.setattr(Analysis, "observe", fail_half_done)
            for start in 0, 2000:
                push(stream, table[start : start + 2000])
                with pytest.raises(AssertionError):
                    stream.drain()
        assert stored_ids(tmp_path) == list(range(4000))
        assert outcome(settled(stream)) == outcome(replayed(table))


def test_single_rows_do_not_pile_up_in_the_journal(tmp_path, monkeypatch):
    monkeypatch.setattr(window_writer, "LOOSE_ENTRIES", 10)
    table = orders(1)
    with opened(tmp_path) as stream:
        for row in range(99):
            push(stream, table[row : row + 1])
            stream.drain()
    with closing(sqlite3.connect(tmp_path / "catalogue.sqlite")) as database:
        assert database.execute("SELECT count(*) FROM journal").fetchone()[0] <= 10
    fill(tmp_path, table[99:])
    assert stored_ids(tmp_path) == list(range(100))


@pytest.mark.slow
def test_threads_that_append_and_advance_at_once_lose_nothing(tmp_path):
    table = orders()

    def send(stream, offset):
        for start in range(offset, len(table), 160):
            push(stream, table[start : start + 40], str(start))
            stream.advance()
            stream.maintain()

    with opened(tmp_path) as stream:
        threads = [threading.Thread(target=send, args=(stream, offset)) for offset in (0, 40, 80, 120)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        report = settled(stream)
    arrived = stored_ids(tmp_path)
    assert sorted(arrived) == list(range(len(table)))
    assert outcome(report) == outcome(replayed(table.take(arrived)))
