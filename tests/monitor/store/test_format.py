"""The committed folder of format 1 must open for as long as users may have one."""

import shutil
from contextlib import closing

import pytest

from driftkeel.monitor.store.catalogue import Catalogue
from driftkeel.monitor.store.incidents import read_entries
from driftkeel.monitor.store.verify import verify
from tests.monitor.store.make_format_1 import FOLDER, OPTIONS
from tests.monitor.store.support import opened, orders, push, settled, stored_ids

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
