"""The committed folder of format 1 must open for as long as users may have one."""

import shutil
from contextlib import closing

import msgspec
import pytest

from driftkeel.monitor.store.catalogue import Catalogue
from driftkeel.monitor.store.checkpoints import readable_checkpoints
from driftkeel.monitor.store.incidents import read_entries
from driftkeel.monitor.store.verify import verify
from tests.monitor.store.make_format_1 import FOLDER, OPTIONS
from tests.monitor.store.support import (
    delivered,
    faulty,
    label,
    opened,
    orders,
    outcome,
    push,
    reopen,
    settled,
    stored_ids,
)
from tests.monitor.store.test_crashes import killed_copies

INCIDENTS = [("amount", "accepted"), ("channel", "open")]


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FOLDER, tmp_path / "orders")


def in_brief(incidents):
    return [(each.features[0], each.state) for each in incidents]


def test_it_is_sound(folder):
    verdict = verify(folder)
    assert (verdict.format, verdict.rows, verdict.windows, verdict.problems) == (1, 5050, 50, [])
    with closing(Catalogue(folder, read_only=True)) as catalogue:
        assert in_brief(entry.incident for entry in read_entries(catalogue)) == INCIDENTS


@pytest.mark.parametrize("with_checkpoints", [True, False])
def test_it_opens_and_carries_on(folder, with_checkpoints):
    if not with_checkpoints:
        shutil.rmtree(folder / "checkpoints")
    with opened(folder, **OPTIONS) as stream:
        report = settled(stream)
        assert (report.rows, report.rejected_rows, report.windows) == (5050, 1, 50)
        assert in_brief(report.incidents) == INCIDENTS
        assert (stream.position(), stream.known_keys(["first"])) == ({"line": 9}, {"first"})
        push(stream, orders(51)[5050:])
        assert settled(stream).windows == 51
    assert stored_ids(folder) == list(range(5100))


def words(incidents):
    return [(each["id"], each["kind"], each["state"], each["summary"], each["impact"]) for each in incidents]


def delete_the_first_file_as_retention_did(folder):
    with closing(Catalogue(folder)) as catalogue, catalogue.transaction():
        catalogue.run("DELETE FROM files WHERE first_window = 0")
        catalogue.count("expired_windows", 48)
        catalogue.count("expired_rows", 4800)
    (folder / "windows" / "000000000-000000047.parquet").unlink()


@pytest.mark.parametrize("retention", [False, True])
def test_it_keeps_its_ids_and_sentences_and_the_next_fault_is_announced_once(folder, retention):
    shown = msgspec.msgpack.decode(readable_checkpoints(folder)[0].analysis)["casebook"]["incidents"]
    if retention:
        delete_the_first_file_as_retention_did(folder)
    with opened(folder, **OPTIONS) as stream:
        report = settled(stream)
        assert (words(msgspec.to_builtins(report.incidents)), delivered(stream)) == (words(shown), [])
        assert (report.rows, report.windows, report.stability["record"]) == (5050, 50, 1)
        table = faulty(orders(100, shift_at=0), "age", 90)
        label(stream, orders(52, shift_at=25)[4900:5050])  # which the folder still waited for
        push(stream, table.set_column(4, "channel", [["kiosk"] * len(table)])[5050:])
        stream.drain()
        assert delivered(stream) == [("opened", 3)]
        assert stream.report().incidents[2].features[0] == "age"
    verdict = verify(folder)
    assert (verdict.format, verdict.problems) == (2, [])


def test_a_kill_while_migrating_leaves_one_format_or_the_other(folder):
    copies = killed_copies(folder, lambda: reopen(folder, **OPTIONS))
    assert {verify(copy).format for copy in copies} == {1, 2}
    assert all(outcome(reopen(copy, **OPTIONS)) == outcome(reopen(folder, **OPTIONS)) for copy in copies)
