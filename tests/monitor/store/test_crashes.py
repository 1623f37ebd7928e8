"""A kill, or a failing disk, at each moment at which the store touches the disk."""

import errno
import os
import resource
import shutil
import sqlite3
from contextlib import closing, contextmanager, suppress
from itertools import count
from pathlib import Path

import pytest

from driftkeel.monitor.store import maintenance
from driftkeel.monitor.store.catalogue import Catalogue
from driftkeel.monitor.store.errors import StorageError
from driftkeel.monitor.store.stream import DurableStream
from driftkeel.monitor.store.verify import verify
from tests.monitor.store.support import (
    configure,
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
)

TABLE = orders(7, rows=50)
OPTIONS = {"window": 50, "id": "order_id"}


@pytest.fixture(autouse=True)
def _pack_early(monkeypatch):
    monkeypatch.setattr(maintenance, "RECENT_WINDOWS", 1)
    monkeypatch.setattr(maintenance, "PACK_WINDOWS", 3)


@contextmanager
def at_each_moment(action):
    """Call `action` before each write, sync, rename and deletion, and on both sides of each commit."""
    transaction, busy = Catalogue.transaction, []

    def moment():
        if not busy:
            busy.append(True)
            try:
                action()
            finally:
                busy.clear()

    def before(function):
        return lambda *arguments, **options: (moment(), function(*arguments, **options))[1]

    @contextmanager
    def watched(catalogue):
        with transaction(catalogue):
            yield
            moment()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Catalogue, "transaction", before(watched))
        for owner, name in (Path, "write_bytes"), (Path, "replace"), (Path, "unlink"), (os, "fsync"):
            patch.setattr(owner, name, before(getattr(owner, name)))
        yield


def killed_copies(folder, work):
    """The folder as a kill -9 would leave it at each moment of `work`: a kill loses no completed write."""
    copies, seen = [], set()

    def copy():
        files = {
            path: path.read_bytes()
            for path in folder.rglob("*")
            if path.is_file() and path.suffix != ".sqlite-shm"
        }
        if (state := hash(frozenset(files.items()))) not in seen:
            seen.add(state)
            copies.append(shutil.copytree(folder, folder.with_name(f"{folder.name}-{len(copies)}")))

    with at_each_moment(copy):
        work()
    return copies


def send_all(stream):
    """Rows, with labels a batch behind, as a client that retries sends them."""
    for start in 0, 130, 260:
        yield lambda start=start: push(stream, TABLE[start : start + 130].drop(["y"]), str(start))
        yield lambda start=start: label(stream, TABLE[max(start - 60, 0) : start + 70], str(start))
        yield stream.drain
    yield lambda: label(stream, TABLE[330:], "last")
    yield stream.drain
    yield stream.maintain


def run(folder):
    with opened(folder, **OPTIONS) as stream:
        for step in send_all(stream):
            step()
        return settled(stream)


def logged_steps(folder):
    with closing(sqlite3.connect(folder / "catalogue.sqlite")) as database:
        return database.execute("SELECT * FROM steps").fetchall()


def assert_whole(folder, rows=350):
    assert stored_ids(folder) == list(range(rows))
    assert verify(folder).problems == []
    assert not [*folder.glob("staging/*"), *folder.glob("rebuilding/*")]


@pytest.mark.slow
def test_a_kill_while_storing_sealing_or_merging_changes_nothing(tmp_path):
    folder = tmp_path / "s"
    copies = killed_copies(folder, lambda: run(folder))
    expected = outcome(reopen(folder, **OPTIONS))
    assert len(copies) > 30
    assert len(list(folder.glob("windows/*-*.parquet"))) == 1
    for copy in copies:
        ids = stored_ids(copy)
        assert len(ids) == len(set(ids))
        assert not (copy / "catalogue.sqlite").exists() or verify(copy).problems == []
        assert outcome(run(copy)) == expected
        assert logged_steps(copy) == logged_steps(folder)
        assert_whole(copy)


@pytest.mark.slow
def test_a_kill_while_recovering_changes_nothing(tmp_path):
    folder = tmp_path / "s"
    halfway = [
        copy
        for copy in killed_copies(folder, lambda: fill(folder, TABLE, **OPTIONS))
        if [*copy.glob("staging/*")]
    ]
    expected = outcome(replayed(TABLE, **OPTIONS))
    for first in halfway[2], halfway[-2]:  # in sealing, and in merging
        for second in killed_copies(first, lambda first=first: reopen(first, **OPTIONS)):
            assert outcome(reopen(second, **OPTIONS)) == expected
            assert_whole(second)


def test_a_kill_while_rebuilding_changes_nothing_whichever_settings_follow(tmp_path):
    folder = tmp_path / "s"
    fill(folder, TABLE[:345], window=50)
    copies = killed_copies(folder, lambda: reopen(folder, window=110))
    expected = {window: outcome(replayed(TABLE[:345], window=window)) for window in (110, 50, 110)}
    assert len(copies) > 10
    for number, copy in enumerate(copies):
        window = (110, 50)[number % 2]
        assert outcome(reopen(copy, window=window)) == expected[window]
        assert_whole(copy, 345 // window * window)


def test_a_kill_while_expiring_leaves_a_sound_folder(tmp_path):
    folder = tmp_path / "s"
    expected = outcome(fill(folder, TABLE, window=50))
    with opened(folder, window=50, retention=1) as stream:
        stream.maintain()
        copies = killed_copies(folder, stream.maintain)
    assert stored_ids(folder) == list(range(300, 350))
    for copy in copies:
        assert outcome(reopen(copy, window=50, retention=1)) == expected
        assert verify(copy).problems == []


@pytest.mark.parametrize("first", range(0, 12))
def test_a_disk_that_fails_now_and_then_changes_nothing(tmp_path, first):
    """Between them, the runs fail each moment once."""
    expected, moments, failures = outcome(run(tmp_path / "clean")), count(), []
    folder, allowed = tmp_path / "s", [True]

    def fail():
        if next(moments) % 12 == first and allowed:
            allowed.clear()
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with opened(folder, **OPTIONS) as stream:
        for step in send_all(stream):
            allowed[:] = [True]
            try:
                with at_each_moment(fail):
                    step()
            except StorageError:
                failures.append(stream.fault)
                step()
                stream.probe()
        assert outcome(settled(stream)) == expected
    assert failures
    assert all("No space left" in fault for fault in failures)
    assert logged_steps(folder) == logged_steps(tmp_path / "clean")
    assert_whole(folder)


@contextmanager
def files_limited_to(size):
    """The kernel refuses to write past `size`, much as it does on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_full_disk_refuses_writes_and_recovers(tmp_path):
    table = orders(20, rows=1000)
    with closing(DurableStream("orders", tmp_path, configure(window=1000))) as stream:
        with files_limited_to(2**20):
            with suppress(StorageError):
                for start in range(0, len(table), 2000):
                    push(stream, table[start : start + 2000], str(start))
            stream.probe()
            assert "catalogue.sqlite" in stream.fault
            assert stream.report().rows == start < 18_000
        stream.probe()
        assert stream.fault is None
        for start in range(0, len(table), 2000):
            push(stream, table[start : start + 2000], str(start))
        stream.drain()
    assert_whole(tmp_path, len(table))
