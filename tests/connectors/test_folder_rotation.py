"""Logs that are rotated."""

import gzip
import json
import logging
import shutil
import time
from contextlib import closing
from logging.handlers import RotatingFileHandler

import pytest

from tests.connectors.folders import append, compress, drain, encode, hurry, orders, save, tick


@pytest.fixture
def settings(folder, monkeypatch):
    hurry(monkeypatch)
    return folder.settings | {"settle": 0.001}


@pytest.mark.parametrize("path", ["", "*.jsonl", "app.jsonl"])
@pytest.mark.parametrize("rows_between_polls", [20, 1300])
def test_a_rotating_file_handler_loses_nothing(folder, reader, settings, path, rows_between_polls):
    with closing(RotatingFileHandler(folder.inbox / "app.jsonl", maxBytes=30_000, backupCount=3)) as handler:
        reader.open(settings | {"path": str(folder.inbox / path)})
        for row in orders(0, 3000):
            handler.emit(logging.makeLogRecord({"msg": json.dumps(row)}))
            if row["n"] % rows_between_polls == 0:
                reader.step() if rows_between_polls < 100 else drain(reader)
    assert (sorted(drain(reader).column()), reader.rejects) == (list(range(3000)), [])


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("name", ["app.csv.1", "app.csv-20240131", "app.csv.2024-01-31_12", "app.csv.done"])
@pytest.mark.parametrize("header", [False, True])
def test_lines_written_around_a_rename_are_read(folder, reader, settings, name, restart, header):
    log = save(folder.inbox / "app.csv", orders(0, 5))
    drain(reader.open(settings))
    append(log, orders(5, 8))
    rotated = log.rename(folder.inbox / name)
    log.write_bytes(encode(orders(10, 15), "csv", header))
    drain(reader.open(settings) if restart else reader)
    with rotated.open("ab") as late:
        late.write(encode(orders(8, 10), "csv", header=False))
    assert (sorted(drain(reader).column()), reader.rejects) == (list(range(15)), [])


@pytest.mark.parametrize(
    "leave", [lambda log: log.rename(log.parent.parent / "old"), lambda log: log.unlink()]
)
def test_the_last_lines_of_a_log_that_leaves_the_folder_are_read(folder, reader, settings, leave):
    log = save(folder.inbox / "app.jsonl", orders(0, 5))
    drain(reader.open(settings))
    append(log, orders(5, 8))
    leave(log)
    save(log, orders(8, 10))
    assert drain(reader).column() == list(range(10))


@pytest.mark.parametrize("name", ["app.csv", "app.jsonl"])
@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("appending", [False, True])
def test_copytruncate_loses_and_repeats_nothing(folder, reader, settings, name, compressed, appending):
    log = folder.inbox / name
    with log.open("ab" if appending else "wb", buffering=0) as writer:
        for turn, start in enumerate(range(0, 40, 10)):
            writer.write(encode(orders(start, start + 6), name, header=not start))
            drain(reader.open(settings))
            writer.write(encode(orders(start + 6, start + 10), name, header=False))
            copy = shutil.copy(log, folder.inbox / f"{name}-2024010{turn}")
            log.write_bytes(b"")
            if compressed:
                compress(copy)
    assert (sorted(drain(reader).column()), reader.rejects) == (list(range(40)), [])


def test_rotations_that_are_there_at_the_start_are_read_oldest_first(folder, reader, settings):
    (folder.inbox / "app.csv.2.gz").write_bytes(gzip.compress(encode(orders(0, 3), "csv")))
    for name, start in ("app.csv.1", 3), ("app.csv", 6):
        tick()
        (folder.inbox / name).write_bytes(encode(orders(start, start + 3), "csv", header=False))
    assert drain(reader.open(settings)).read(9).to_pylist() == orders(0, 9)


def test_new_lines_do_not_overtake_a_rotation_that_is_settling(folder, reader, settings):
    log = save(folder.inbox / "app.jsonl", orders(0, 3))
    drain(reader.open(settings | {"settle": 0.1}))
    append(log, orders(3, 5))
    reader.read(5)
    append(log, orders(5, 6))
    time.sleep(0.1)
    compress(shutil.copy(log, folder.inbox / "app.jsonl.1"))
    save(log, orders(6, 9))
    assert drain(reader).column() == list(range(9))


def test_a_file_removed_before_it_was_read_is_logged(folder, reader, settings, caplog):
    removed, renamed = (save(folder.inbox / name, orders(0, 3)) for name in ("a.csv", "b.csv"))
    reader.open(settings | {"settle": 100}).step()
    removed.unlink()
    renamed.rename(folder.inbox / "c.csv")
    reader.step()
    assert [record.fields["file"] for record in caplog.records] == [str(removed)]


def test_a_log_of_text_alone_keeps_its_header_and_new_names_replace_it(folder, reader, settings):
    log = folder.inbox / "app.csv"
    for text in "shop,city\nweb,Rome\n", "app,Oslo\nweb,Bern\n", "n,amount\n1,2.5\n":
        log.write_text(text)
        drain(reader.open(settings))
    assert reader.column("city") == ["Rome", "Oslo", "Bern", None]
    assert reader.column("amount") == [None, None, None, 2.5]


def test_a_temporary_file_that_gets_an_old_inode_is_left_alone(folder, reader, settings):
    log = save(folder.inbox / "a.csv", orders(0, 3))
    drain(reader.open(settings))
    log.rename(folder.inbox / "b.csv.tmp").write_bytes(encode(orders(10, 20), "csv"))
    assert drain(reader).column() == [0, 1, 2]
