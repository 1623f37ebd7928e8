"""What the folder source keeps: backups of it, its size, and that of release 0.1."""

import hashlib
import json
import shutil
import sqlite3
import time
from contextlib import closing

import pytest

from driftkeel.core.errors import InputError
from tests.connectors.folders import append, compress, drain, encode, hurry, orders, save, tick


@pytest.fixture
def settings(folder, monkeypatch):
    hurry(monkeypatch)
    monkeypatch.setattr("driftkeel.connectors.folder.history.TIDY_SECONDS", 0)
    return folder.settings | {"settle": 0}


def count(reader, query):
    with closing(sqlite3.connect(reader.state / "ledger.sqlite")) as ledger:
        return ledger.execute(f"SELECT {query}").fetchone()[0]


def pass_time(monkeypatch, seconds):
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + seconds)


def test_a_later_copy_of_the_ledger_resumes_from_each_earlier_position(folder, reader, settings, tmp_path):
    log, snapshots = save(folder.inbox / "app.csv", orders(0, 10)), []
    reader.open(settings)
    for turn in range(1, 5):
        snapshots.append((drain(reader).position, list(reader.tables)))
        append(log, orders(10 * turn, 10 * turn + 10))
        save(folder.inbox / "export.parquet", orders(100, 100 + 10 * turn))
        if turn == 2:
            drain(reader)
            shutil.copy(log, folder.inbox / "app.csv.1")
            log.write_bytes(b"")
    drain(reader)
    with closing(sqlite3.connect(reader.state / "ledger.sqlite")) as live:
        live.execute("VACUUM INTO ?", (str(tmp_path / "backup"),))
    for reader.position, reader.tables in snapshots:
        reader.close()
        shutil.copy(tmp_path / "backup", reader.state / "ledger.sqlite")
        assert sorted(drain(reader.open(settings)).column()) == [*range(50), *range(100, 140)]


def test_old_states_are_dropped_and_a_position_among_them_is_refused(folder, reader, settings, monkeypatch):
    log = save(folder.inbox / "app.csv", orders(0, 1))
    first = drain(reader.open(settings)).position
    for n in range(1, 10):
        append(log, orders(n, n + 1))
        drain(reader)
    pass_time(monkeypatch, 3700)
    drain(reader)
    assert count(reader, "count(*) FROM states") <= 3
    compress(log)
    assert drain(reader.open(settings)).count == 10
    reader.position = first
    with pytest.raises(InputError, match="backup"):
        reader.open(settings)


def test_hashes_outlive_their_file_by_a_week(folder, reader, settings, monkeypatch):
    reader.open(settings)
    for start in 0, 100, 200:
        save(folder.inbox / "export.csv", orders(start, start + 100))
        drain(reader)
    for days, rows in (6, 300), (2, 100):
        pass_time(monkeypatch, days * 86_400)
        drain(reader)
        assert count(reader, "sum(stop - start) FROM hashes") == rows
    save(folder.inbox / "export.csv", orders(250, 350))
    assert drain(reader.open(settings)).column() == list(range(350))


def test_the_loss_of_the_ledger_is_noticed_and_that_of_the_position_starts_over(folder, reader, settings):
    save(folder.inbox / "a.csv", orders(0, 5))
    drain(reader.open(settings)).position = None
    assert drain(reader.open(settings)).count == 10
    reader.close()
    (reader.state / "ledger.sqlite").unlink()
    with pytest.raises(InputError, match="backup"):
        reader.open(settings)


def test_no_cell_rests_in_the_ledger(folder, reader, settings):
    log = save(folder.inbox / "app.csv", [{"n": 1, "email": "ada@example.com"}])
    drain(reader.open(settings))
    log.write_text("2,bob@example.com\n")
    assert drain(reader).count == 2
    versions = repr(reader.source._history.versions).encode()  # the file holds their bytes in Base64
    kept = b"".join(path.read_bytes() for path in reader.state.iterdir()) + versions
    assert b"email" in kept
    assert b"example" not in kept


def read_by_first_release(reader, progress):
    """Writes the ledger that release 0.1.0 left after reading so many of each file's bytes and rows."""
    reader.state.mkdir(parents=True)
    with closing(sqlite3.connect(reader.state / "ledger.sqlite")) as ledger, ledger:
        ledger.execute(
            "CREATE TABLE entries (number INTEGER PRIMARY KEY, file BLOB NOT NULL, progress TEXT NOT NULL)"
        )
        for number, (path, resume, finished) in enumerate(progress, 1):
            status, data = path.stat(), path.read_bytes()
            entry = {"size": status.st_size, "modified": status.st_mtime_ns, "inode": status.st_ino}
            entry["fingerprint"] = hashlib.blake2b(data + data, digest_size=16).hexdigest()
            entry |= {"resume": resume, "finished": finished, "fault": None}
            ledger.execute(
                "INSERT INTO entries VALUES (?, ?, ?)", (number, path.name.encode(), json.dumps(entry))
            )
    reader.position = {"ledger": len(progress)}


def after(rows):
    return {"offset": len(encode(rows, "csv")), "line": len(rows) + 2}


def test_files_that_the_first_release_read_are_resumed_and_then_known_by_their_rows(folder, reader, settings):
    export = save(folder.inbox / "export.parquet", orders(0, 50))
    half = save(folder.inbox / "half.csv", orders(100, 150))
    unstored = save(folder.inbox / "unstored.csv", orders(200, 210))
    entries = [(export, {"rows": 50, "rejects": 0}, True), (half, after(orders(100, 120)), False)]
    read_by_first_release(reader, [*entries, (unstored, after(orders(200, 210)), False)])
    reader.position = {"ledger": 2}
    shutil.copy(export, folder.inbox / "copy.parquet")
    assert drain(reader.open(settings)).column() == [*range(120, 150), *range(200, 210)]
    save(export, orders(0, 52))
    compress(half)
    assert drain(reader.open(settings)).column()[40:] == [50, 51]


@pytest.mark.parametrize("rotation", ["rename", "compress", "copytruncate"])
def test_a_log_that_the_first_release_read_may_be_rotated_before_the_upgrade(
    folder, reader, settings, rotation
):
    (folder.inbox / "app.csv.2").write_bytes(encode(orders(0, 10), "csv"))
    tick()
    log = save(folder.inbox / "app.csv", orders(10, 20))
    read_by_first_release(reader, [(log, after(orders(10, 20)), True)])
    append(log, orders(20, 25))
    rotated = (shutil.copy if rotation == "copytruncate" else shutil.move)(log, folder.inbox / "app.csv.1")
    if rotation == "compress":
        compress(rotated)
    log.write_bytes(encode(orders(25, 30), "csv", header=False))
    assert (drain(reader.open(settings)).column(), reader.rejects) == (list(range(20, 30)), [])
    compress(folder.inbox / "app.csv.2")
    assert drain(reader.open(settings)).count == 10
