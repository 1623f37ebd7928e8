import json
import os
import shutil
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

import pyarrow.csv
import pytest

from driftkeel.core.errors import InputError
from driftkeel.monitor.store import backup, maintenance
from driftkeel.monitor.store.backup import back_up
from driftkeel.monitor.store.verify import verify
from tests.monitor.daemon.harness import Daemon, run, wait_until
from tests.monitor.store.support import fill, opened, orders, push, reopen, stored_ids, truncate, window_files

TABLE = orders()
NOBODY = 65534


@pytest.mark.slow
def test_backups_of_a_busy_folder_stream_restore_to_every_row_once(tmp_path):
    (inbox := tmp_path / "inbox").mkdir()
    source = f'source = {{ kind = "folder", path = "{inbox}", settle = 0 }}'
    config = f'[schedule]\nprofile = 0\nmaintenance = 0.2\n[streams.s]\ntarget = "y"\nwindow = 50\n{source}'
    table, done, files = orders(400), threading.Event(), []

    def write():
        while len(files) < 800 and not done.wait(0.01):
            pyarrow.csv.write_csv(table[50 * len(files) :][:50], tmp_path / "draft")
            files.append((tmp_path / "draft").rename(inbox / f"{len(files):04d}.csv"))

    with Daemon(tmp_path / "live", config) as daemon:
        (writer := threading.Thread(target=write)).start()
        try:
            for number in range(2):
                stored = 50 * min(len(files) + 5, 800)
                wait_until(lambda stored=stored: daemon.metric("driftkeel_rows_total") >= stored)
                back_up([daemon.data / "s"], tmp_path / str(number) / "data")
        finally:
            done.set()
            writer.join()
    for number in range(2):
        assert verify(tmp_path / str(number) / "data" / "s").problems == []
        with Daemon(tmp_path / str(number), config) as restored:
            assert restored.settled("s", 50 * len(files))["rows"] == 50 * len(files)
        assert sorted(stored_ids(restored.data / "s")) == list(range(50 * len(files)))


def test_files_that_are_merged_during_the_copy_call_for_a_new_snapshot(tmp_path, monkeypatch):
    with opened(tmp_path / "orders") as stream:
        push(stream, TABLE[:3050])
        stream.drain()

        def merge(done, _):
            if done == 5:
                monkeypatch.setattr(maintenance, "RECENT_WINDOWS", 2)
                monkeypatch.setattr(maintenance, "PACK_WINDOWS", 16)
                stream.drain()

        (copy,) = back_up([stream.folder], tmp_path / "copy", merge)
    assert (verify(copy).problems, len(window_files(copy)) < 10) == ([], True)
    assert (reopen(copy).rows, stored_ids(copy)) == (3050, list(range(3000)))


def test_a_backup_during_a_rebuild_finishes_it_with_its_reference(tmp_path):
    fill(tmp_path / "orders", TABLE, reference=TABLE[:1000])
    with opened(tmp_path / "orders", window=200) as stream:
        (copy,) = back_up([stream.folder], tmp_path / "copy")
    assert len(list((copy / "references").iterdir())) == 1
    assert (reopen(copy, window=200).windows, stored_ids(copy)) == (20, list(range(4000)))


@pytest.mark.slow
def test_the_command_verifies_its_copy_and_overwrites_nothing(tmp_path):
    fill(tmp_path / "data" / "orders", TABLE[:550])
    made = run("backup", tmp_path / "data", tmp_path / "copy", "--json")
    assert (made.returncode, json.loads(made.stdout)["streams"][0]["rows"]) == (0, 550)
    with pytest.raises(InputError, match="exists already"):
        back_up([tmp_path / "data" / "orders"], tmp_path / "copy")
    truncate(window_files(tmp_path / "data" / "orders")[2])
    assert run("backup", tmp_path / "data", tmp_path / "second").returncode == 1


def test_a_backup_that_fails_leaves_no_stream_behind(tmp_path, monkeypatch):
    fill(tmp_path / "orders", TABLE[:200])

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(backup, "sync", full)
    with pytest.raises(OSError, match="No space"):
        back_up([tmp_path / "orders"], tmp_path / "copy")
    assert list((tmp_path / "copy").iterdir()) == []


@contextmanager
def read_only(folder):
    """Permissions do not hold for root, who becomes another user meanwhile."""
    paths, root = [folder, *folder.rglob("*")], not os.geteuid()
    for path in paths:
        path.chmod(0o555)
    if root:
        os.setresuid(NOBODY, NOBODY, 0)
    try:
        yield
    finally:
        if root:
            os.setresuid(0, 0, 0)
        for path in paths:
            path.chmod(0o755)


@pytest.mark.parametrize("left_out", [(), ("*-shm",), None])
def test_a_read_only_copy_is_sound(tmp_path, left_out):

    with tempfile.TemporaryDirectory() as public:  # another user cannot enter tmp_path
        Path(public).chmod(0o755)
        with opened(tmp_path) as stream:
            push(stream, TABLE[:550])
            stream.drain()
            if left_out is None:
                stream.close()
            copy = shutil.copytree(
                tmp_path, Path(public, "copy"), ignore=shutil.ignore_patterns(*left_out or ())
            )
        with read_only(copy):
            verdict = verify(copy)
    assert (verdict.problems, verdict.rows, verdict.windows) == ([], 550, 5)
