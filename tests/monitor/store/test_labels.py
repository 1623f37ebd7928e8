import shutil
import sqlite3
import sys
from contextlib import closing

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

from driftkeel.connectors.source import Batch
from driftkeel.core.errors import InputError
from driftkeel.monitor.analysis.analysis import Analysis
from driftkeel.monitor.store import window_writer
from tests.monitor.daemon.harness import Daemon, wait_until
from tests.monitor.store.support import label, opened, orders, outcome, push, reopen, replayed, settled

TABLE = orders()
ROWS = TABLE.drop(["y"])


def shuffled(table):
    return table.take(np.random.default_rng(0).permutation(len(table)))


def released(stream):
    """For each window that no longer waits, how many rows were sealed when its wait ended."""
    stream.drain()
    with closing(sqlite3.connect(stream.folder / "catalogue.sqlite")) as database:
        steps = "SELECT window_number, rows_sealed FROM steps WHERE kind IN ('window', 'release')"
        return dict(database.execute(steps))


@pytest.fixture
def targets(monkeypatch):
    """The target columns with which the analysis is given its pending windows."""
    seen, observe = [], Analysis.observe_labels

    def record(analysis, window):
        seen.append(window.table["y"].to_pylist())
        observe(analysis, window)

    monkeypatch.setattr(Analysis, "observe_labels", record)
    return seen


def test_labels_that_come_before_their_rows_are_as_good_as_their_own(tmp_path):
    with opened(tmp_path, id="order_id") as stream:
        label(stream, shuffled(TABLE))
        push(stream, ROWS)
        report = settled(stream)
    assert outcome(report) == outcome(replayed(TABLE, id="order_id"))
    assert report.label_coverage == 1


def test_checks_that_need_no_label_do_not_wait(tmp_path):
    with opened(tmp_path, id="order_id") as stream:
        push(stream, ROWS)
        report = settled(stream)
        assert (report.incidents[0].features[0], report.label_coverage) == ("amount", 0)
        assert "relevance" in report.cannot_judge
        label(stream, shuffled(TABLE))
        report = settled(stream)
        assert (report.selected[0], report.label_coverage) == ("age", 1)


def test_each_row_gets_the_latest_label_for_its_id_however_that_is_spelt(tmp_path, targets):
    with opened(tmp_path, id="order_id", window=5, label_coverage=1) as stream:
        push(stream, pa.table({"Order ID": [7, 8, 7, 9, None], "y": [None, None, None, "c", None]}))
        label(stream, pa.table({"order_id": ["7.0", "7", "9"], "y": ["a", "x", "x"]}))
        assert (released(stream), stream.report().label_coverage) == ({}, 0.6)
        label(stream, pa.table({"order_id": [7.0, 8.0], "y": ["d", "b"]}))
        stream.drain()
    assert targets == [["d", "b", "d", "c", None]]


@pytest.mark.slow
def test_when_the_analysis_runs_and_restarts_changes_nothing(tmp_path):
    reports, options = [], {"id": "order_id", "label_coverage": 0.7}
    for name in "eager", "lazy":
        for start in range(0, 4000, 400):
            with opened(tmp_path / name, **options) as stream:
                push(stream, ROWS[start : start + 400])
                late = shuffled(TABLE[max(start - 400, 0) : start])
                stream.append_labels([(Batch(part), ()) for part in (late[:320], late[320:])])
                if name == "eager":
                    stream.drain()
        reports.append(reopen(tmp_path / name, **options))
    shutil.rmtree(tmp_path / "eager" / "checkpoints")
    assert outcome(reports[0]) == outcome(reports[1]) == outcome(reopen(tmp_path / "eager", **options))


@pytest.mark.parametrize(("wait", "first"), [(3, 400), ("5h", 600)])
def test_a_window_waits_no_longer_than_label_wait(tmp_path, wait, first):
    with opened(tmp_path, id="order_id", label_wait=wait) as stream:
        push(stream, ROWS[:1000])
        assert released(stream) == {window: first + 100 * window for window in range(11 - first // 100)}


def test_a_window_stops_waiting_when_labels_for_it_are_overdue(tmp_path):
    some = TABLE.filter(np.arange(4000) % 10 < 7)
    with opened(tmp_path, id="order_id") as stream:
        for window in range(14):
            push(stream, ROWS[window * 100 : (window + 1) * 100])
            if window >= 3:
                label(stream, some[(window - 3) * 70 : (window - 2) * 70])
        assert released(stream) == {window: 1000 + 100 * window for window in range(5)}


def test_gaps_in_a_streams_own_target_cause_no_wait(tmp_path):
    table = TABLE.set_column(5, "y", pa.array(TABLE["y"].to_numpy(), mask=np.arange(4000) % 4 == 0))
    with opened(tmp_path, id="order_id") as stream:
        push(stream, table)
        report = settled(stream)
    assert outcome(report) == outcome(replayed(table, id="order_id"))
    assert report.label_coverage == 0.75


def test_unusable_labels_are_explained(tmp_path):
    with opened(tmp_path / "plain") as stream, pytest.raises(InputError, match="set its `id` and `target`"):
        label(stream, TABLE)
    with opened(tmp_path / "joined", id="order_id") as stream:
        (receipt,) = stream.append_labels([(Batch(pa.table({"orderid": [1], "y": [1]})), ())])
        assert "Did you mean 'orderid'" in str(receipt.refused)
        receipt = label(stream, pa.table({"order_id": [1, None, 3], "y": [1, 0, None]}), "key")
        assert (receipt.rows, receipt.rejected, stream.report().rejected_rows) == (1, 2, 2)
        assert label(stream, TABLE, "key").duplicate


def test_sealing_beside_the_analysis_changes_nothing(tmp_path, monkeypatch):
    outcomes = []
    for round_windows in 1000, 2:
        monkeypatch.setattr(window_writer, "ROUND_WINDOWS", round_windows)
        with opened(tmp_path / str(round_windows), id="order_id") as stream:
            for start in range(0, 4000, 250):
                push(stream, ROWS[start : start + 250])
                label(stream, TABLE[max(start - 600, 0) : start + 1])
            outcomes.append((outcome(settled(stream)), released(stream)))
    assert outcomes[0] == outcomes[1]


@pytest.mark.slow
def test_labels_can_come_from_a_second_source(tmp_path):
    (tmp_path / "labels").mkdir()
    pyarrow.csv.write_csv(shuffled(TABLE.select(["order_id", "y"])), tmp_path / "labels" / "all.csv")
    source = 'labels = { kind = "folder", path = "labels", settle = 0 }'
    config = f'[streams.s]\ntarget = "y"\nid = "order_id"\nwindow = 100\n{source}'
    with Daemon(tmp_path, f"[schedule]\nprofile = 0\n{config}") as daemon:
        daemon.push("s", ROWS)
        wait_until(lambda: daemon.document("s")["label_coverage"] == 1)
        assert daemon.settled("s")["selected"][0] == "age"


@pytest.mark.slow
def test_a_relevance_swap_is_named_with_labels_20_windows_late_and_shuffled(tmp_path, shared, monkeypatch):
    monkeypatch.syspath_prepend(shared / "gauntlet")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    from scenarios import DRIFTING, WINDOW

    drawn = DRIFTING["relevance_swap"].draw(0)
    table = pa.Table.from_pandas(drawn.table).append_column("id", [np.arange(len(drawn.table))])
    with Daemon(tmp_path, f'[streams.s]\ntarget = "y"\ntime = "ts"\nid = "id"\nwindow = {WINDOW}') as daemon:
        for start in range(0, len(table), WINDOW):
            daemon.push("s", table[start : start + WINDOW].drop(["y"]))
            if (due := start - 20 * WINDOW) >= 0:
                daemon.push("s", shuffled(table[due : due + WINDOW].select(["id", "y"])), route="labels")
        incident, *others = daemon.settled("s")["incidents"]
    assert (incident["kind"], incident["features"][0] in drawn.culprits, others) == ("relevance", True, [])
    assert 20 < (incident["opened_at_row"] - drawn.change) / WINDOW < 30
