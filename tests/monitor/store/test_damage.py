import json
import shutil
import sqlite3
from contextlib import closing

import pyarrow as pa
import pytest
from typer.testing import CliRunner

from driftkeel.connectors.source import Batch, Reject
from driftkeel.monitor.cli.main import application
from driftkeel.monitor.store.errors import StorageError
from driftkeel.monitor.store.verify import verify
from tests.monitor.store.support import (
    fill,
    label,
    opened,
    orders,
    outcome,
    push,
    reopen,
    settled,
    stored_ids,
    truncate,
    window_files,
)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    with opened(folder) as stream:
        push(stream, orders()[:2000])
        stream.drain()
        stream.maintain()
        push(stream, orders()[2000:3950])
        return folder, settled(stream), stream.close()


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original[0], tmp_path / "data" / "orders")


def command(*arguments):
    return CliRunner().invoke(application(), list(map(str, arguments)))


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize("harm", [truncate, flip_a_bit, lambda path: path.unlink()])
def test_a_damaged_window_is_reported_and_can_be_put_back(original, folder, harm):
    path = window_files(folder)[3]
    harm(path)
    assert path.name in verify(folder).problems[0]
    with opened(folder) as stream:
        stream.maintain()
        assert [path.name in each for each in stream.damaged] == [True]
        assert outcome(settled(stream)) == outcome(original[1])
        assert len(stored_ids(folder)) == 3800
        assert path.name in verify(folder).problems[0]
        shutil.copy(original[0] / "windows" / path.name, path)
        stream.maintain()
        assert stream.damaged == []
    assert verify(folder).problems == []


def test_deleting_the_damaged_copy_accepts_the_loss(folder):
    truncate(window_files(folder)[3])
    reopen(folder)
    shutil.rmtree(folder / "damaged")
    with opened(folder) as stream:
        stream.maintain()
        assert stream.damaged == []
    verdict = verify(folder)
    assert (verdict.problems, verdict.notes) == (
        [],
        ["windows/000000003.parquet is lost, with its 100 rows."],
    )


@pytest.mark.parametrize("names", ["a", "b", "ab"])
def test_damaged_summaries_are_rebuilt(original, folder, names, caplog):
    for name in names:
        truncate(folder / "checkpoints" / f"{name}.checkpoint")
    assert len(verify(folder).problems) == len(names)
    assert outcome(reopen(folder)) == outcome(original[1])
    assert "rebuilt from the windows" in caplog.text
    assert verify(folder).problems == []


@pytest.mark.parametrize(("window", "rows"), [(100, 3950), (200, 3850)])
def test_a_rebuild_goes_on_past_a_damaged_window(folder, window, rows):
    shutil.rmtree(folder / "checkpoints")
    flip_a_bit(window_files(folder)[3])
    with opened(folder, window=window) as stream:
        report = settled(stream)
        assert len(stream.damaged) == 1
    assert (report.rows, report.windows, report.incidents[0].features[0]) == (rows, rows // window, "amount")
    assert len(verify(folder).problems) == 1


def test_a_window_damaged_as_it_waits_for_labels_stops_nothing(tmp_path):
    table = orders()
    fill(tmp_path, table.drop(["y"]), id="order_id")
    truncate(window_files(tmp_path)[20])
    with opened(tmp_path, id="order_id") as stream:
        label(stream, table)
        before = settled(stream)
    shutil.rmtree(tmp_path / "checkpoints")
    for report in before, reopen(tmp_path, id="order_id"):
        assert (report.windows, report.task, report.incidents[0].features[0]) == (40, "binary", "amount")


@pytest.mark.parametrize(("table", "rows"), [("journal", 3950), ("open_rows", 3920)])
def test_damaged_rows_outside_any_window_are_reported_and_stop_nothing(folder, table, rows):
    with opened(folder) as stream:
        push(stream, orders()[3950:3970])
    with closing(sqlite3.connect(folder / "catalogue.sqlite")) as database, database:
        database.execute(f"UPDATE {table} SET data = substr(data, 2)")
    assert "in no window yet is damaged" in verify(folder).problems[0]
    with opened(folder) as stream:
        assert (settled(stream).rows, len(stream.damaged)) == (rows, 1)
    assert len(verify(folder).problems) == 1


def test_a_damaged_catalogue_is_refused_and_once_moved_away_is_rebuilt(original, folder):
    catalogue = folder / "catalogue.sqlite"
    catalogue.write_bytes(b"x" * 50_000)
    with pytest.raises(StorageError, match="move this file away"):
        reopen(folder)
    assert "not a database" in verify(folder).problems[0]
    catalogue.unlink()
    assert "missing" in verify(folder).problems[0]
    report = reopen(folder)
    assert (report.rows, report.incidents) == (3900, original[1].incidents)
    assert stored_ids(folder) == list(range(3900))


def test_a_catalogue_older_than_the_windows_overwrites_none(tmp_path):
    folder, table = tmp_path / "orders", orders(4)
    fill(folder, table[:200])
    backup = shutil.copy(folder / "catalogue.sqlite", tmp_path)
    fill(folder, table[200:])
    shutil.copy(backup, folder)
    assert len(verify(folder).problems) == 2
    assert fill(folder, table[200:]).windows == 4
    assert stored_ids(folder) == list(range(400))
    assert len(list(folder.glob("unknown/*.parquet"))) == 2


def test_verify_exits_by_what_it_finds_and_works_beside_a_writer(folder):
    with opened(folder):
        result = command("verify", folder.parent, "--json")
    (stream,) = json.loads(result.stdout)["streams"]
    assert (result.exit_code, stream["rows"], stream["windows"], stream["format"]) == (0, 3950, 39, 2)
    truncate(window_files(folder)[0])
    result = command("verify", folder)
    assert result.exit_code == 1
    assert "orders: windows/000000000.parquet is damaged" in result.stdout
    assert command("verify", folder / "nowhere").exit_code == 2


def test_the_quarantine_can_be_read(tmp_path):
    rejects = [Reject(f"a.csv, line {line}", "too few cells", "[bold]\x1b[2J") for line in range(30)]
    with opened(tmp_path / "orders") as stream:
        stream.append([(Batch(pa.table({}), rejects), ())])
        shown = command("quarantine", tmp_path).stdout
    assert "30 in quarantine" in shown
    assert (shown.count("a.csv"), "[bold]" in shown, "\x1b" in shown) == (20, True, False)
    document = json.loads(command("quarantine", tmp_path, "--json").stdout)["orders"]
    assert document["reasons"] == {"too few cells": 30}
    assert [row["origin"] for row in document["rows"]] == [each.origin for each in rejects]
