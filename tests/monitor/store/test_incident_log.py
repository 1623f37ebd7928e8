"""Ids are never reused, closed incidents never change, and nobody is paged twice."""

import shutil
import sys
from contextlib import closing

import msgspec
import numpy as np
import pytest

from driftkeel.core.checks.registry import CHECKS
from driftkeel.core.errors import InputError
from driftkeel.monitor.store import recovery
from driftkeel.monitor.store.catalogue import Catalogue
from driftkeel.monitor.store.checkpoints import checkpoint_paths, read_checkpoint, write_checkpoint
from driftkeel.monitor.store.outbox import last_event
from driftkeel.monitor.store.stream import DurableStream
from driftkeel.monitor.store.verify import verify
from tests.monitor.store.support import (
    WINDOW,
    configure,
    delivered,
    expire,
    faulty,
    in_brief,
    label,
    opened,
    push,
    settled,
    steady,
    summaries,
    truncate,
)

# The first fault ends, the second lasts, and the third is yet to come.
TABLE = faulty(faulty(faulty(steady(130), "fee", 25, 32), "amount", 70), "tax", 115)
HISTORY = [(1, "fee", "resolved"), (2, "amount", "open")]


@pytest.fixture(scope="module", params=[None, 50, 5], ids=lambda kept: f"retention {kept}")
def original(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    with opened(folder, retention=request.param) as stream:
        push(stream, TABLE[:8000])
        expire(stream)
        delivered(stream)
        report = settled(stream)
    assert in_brief(report.incidents) == HISTORY
    return folder, report, {"retention": request.param}


def change_min_effect(folder, monkeypatch):
    return {"min_effect": 0.5}


def change_the_detector(folder, monkeypatch):
    monkeypatch.setattr(recovery, "DETECTOR_VERSION", recovery.DETECTOR_VERSION + 1)


def remove_a_check(folder, monkeypatch):
    fewer = tuple(check for check in CHECKS if check.name != "serial")
    for name, module in list(sys.modules.items()):
        if name.startswith("driftkeel.") and vars(module).get("CHECKS") is CHECKS:
            monkeypatch.setattr(module, "CHECKS", fewer)


def damage_the_checkpoints(folder, monkeypatch):
    for path in checkpoint_paths(folder):
        truncate(path)


def rename_every_field(folder, monkeypatch):
    for path in checkpoint_paths(folder):
        checkpoint = read_checkpoint(path)
        fields = msgspec.msgpack.decode(checkpoint.analysis)
        checkpoint.analysis = msgspec.msgpack.encode({f"{name}_": value for name, value in fields.items()})
        write_checkpoint(path, checkpoint)


@pytest.mark.slow
@pytest.mark.parametrize(
    "upset",
    [change_min_effect, change_the_detector, remove_a_check, damage_the_checkpoints, rename_every_field],
)
def test_the_log_and_the_summaries_outlast_the_analysis(original, upset, tmp_path, monkeypatch):
    folder, before = shutil.copytree(original[0], tmp_path / "orders"), original[1]
    options = original[2] | (upset(folder, monkeypatch) or {})
    with opened(folder, **options) as stream:
        assert stream.report().incidents == before.incidents
        after = settled(stream)
        assert summaries(after) == summaries(before)
        assert (in_brief(after.incidents), after.incidents[0]) == (HISTORY, before.incidents[0])
        assert delivered(stream) == []
    with opened(folder, **options) as stream:
        push(stream, TABLE[8000:])
        assert in_brief(settled(stream).incidents) == [*HISTORY, (3, "tax", "open")]
        assert delivered(stream) == [("opened", 3)]
        assert in_brief(stream.accept(2)) == [(2, "amount", "accepted")]
        with pytest.raises(InputError, match=r"Incident 1 is already resolved\. Open incidents: 3"):
            stream.accept(1)
    assert verify(folder).problems == []


def test_a_carried_incident_ends_with_its_fault(tmp_path, monkeypatch):
    table = faulty(steady(70), "amount", 30, 45)
    with opened(tmp_path) as stream:
        push(stream, table[:4000])
        stream.drain()
    with opened(tmp_path, window=50) as stream:
        push(stream, table[4000:])
        assert in_brief(settled(stream).incidents) == [(1, "amount", "resolved")]
        assert delivered(stream) == [("resolved", 1)]


@pytest.mark.slow
def test_a_lasting_break_does_not_end_with_its_echo_in_the_selection(tmp_path):
    """Only broken rows are left to relearn from, so all that shows is that `age` left the selection."""
    table, options = steady(130), {"retention": 10, "k": 1}
    age = table["age"].to_numpy().copy()
    age[4800:] = np.random.default_rng(1).permutation(age[4800:])
    table = table.set_column(table.column_names.index("age"), "age", [age])
    with opened(tmp_path, **options) as stream:
        push(stream, table[:6000])
        expire(stream)
        assert delivered(stream) == [("opened", 1)]
    for rows in table[6000:8000], table[8000:], None:
        with opened(tmp_path, min_effect=0.11, **options) as stream:
            if rows:
                push(stream, rows)
            first, *later = settled(stream).incidents
            assert (first.kind, first.state) == ("relevance", "open")
    assert [(each.kind, each.severity) for each in later if each.state != "open"] == [("stability", "info")]


def test_an_accepted_change_stays_accepted_against_a_reference_when_rows_are_gone(tmp_path):
    table, options = faulty(steady(110), "amount", 25), {"reference": steady(30, seed=5), "retention": 20}
    with opened(tmp_path, **options) as stream:
        push(stream, table[:3500])
        stream.accept(None)
        push(stream, table[3500:8000])
        expire(stream)
    with opened(tmp_path, min_effect=0.2, **options) as stream:
        push(stream, table[8000:])
        assert in_brief(settled(stream).incidents) == [(1, "amount", "accepted")]


def test_ids_and_row_numbers_outlast_the_catalogue(original, tmp_path):
    folder = shutil.copytree(original[0], tmp_path / "orders")
    with closing(Catalogue(folder)) as catalogue:
        before = last_event(catalogue)
    (folder / "catalogue.sqlite").unlink()
    with opened(folder, **original[2]) as stream:
        push(stream, TABLE[8000:])
        report = settled(stream)
        assert (report.rows, report.windows) == (13_000, 130)
        assert in_brief(report.incidents) == [*HISTORY, (3, "tax", "open")]
        assert min(event.id for event in stream.events("pager")) > before
    assert verify(folder).problems == []


class Scenario:
    """A stream that is put through random events, and what an outside observer has seen of it."""

    def __init__(self, root, seed):
        self.rng, self.root, self.folders = np.random.default_rng(seed), root, 0
        self.table, self.sent = steady(150, seed), 0
        for start in range(22, 145, 13):
            column = self.rng.choice(["amount", "fee", "tax", "weight"])
            self.table = faulty(self.table, str(column), start, start + self.rng.choice([6, 30, 300]))
        self.options = {"retention": [None, 30][seed % 2], "id": "order_id"}
        self.reference, self.seen, self.openings = None, {}, {}
        self.open()

    def open(self):
        folder = self.root / str(self.folders)
        self.stream = DurableStream("orders", folder, configure(**self.options), self.reference)
        self.stream.events("pager")

    def send(self):
        count = int(self.rng.integers(3, 20) * WINDOW + self.rng.integers(WINDOW))
        push(self.stream, self.table[self.sent : self.sent + count])
        self.sent += count
        for _ in range(self.rng.integers(4)):
            self.stream.advance()

    def maintain(self):
        expire(self.stream)

    def accept(self):
        still_open = [each.id for each in settled(self.stream).incidents if each.state == "open"]
        for chosen in self.rng.permutation(still_open)[:1].tolist():
            assert [(each.id, each.state) for each in self.stream.accept(chosen)] == [(chosen, "accepted")]

    def rebaseline(self):
        recent = self.table["ts"][max(min(self.sent, len(self.table)) - 900, 0)].as_py()
        self.stream.rebaseline(start=[None, recent][self.rng.integers(2)])

    def kill(self):
        """A kill loses no completed write, so it leaves what a copy of the open folder has."""
        self.folders += 1
        with closing(self.stream):
            shutil.copytree(self.stream.folder, self.root / str(self.folders))
        self.open()

    def lose_checkpoints(self):
        self.stream.close()
        for path in self.rng.permutation(checkpoint_paths(self.stream.folder))[: self.rng.integers(1, 3)]:
            path.unlink(missing_ok=True)
        self.open()

    def change_settings(self):
        self.stream.close()
        self.options["min_effect"] = float(self.rng.choice([0.05, 0.1, 0.5, 2]))
        if self.options["retention"] is None:
            self.options |= {
                "window": int(self.rng.choice([80, 100, 150])),
                "k": int(self.rng.integers(1, 4)),
            }
        self.open()

    def change_reference(self):
        self.stream.close()
        self.reference = steady(20, int(self.rng.integers(1000)))
        self.open()

    def check(self):
        incidents = self.stream.report().incidents
        assert [each.id for each in incidents] == list(range(1, max(len(incidents), len(self.seen)) + 1))
        for now in incidents:
            before = self.seen.get(now.id, now)
            assert now.opened_at_row == before.opened_at_row
            assert before.state == "open" or msgspec.json.encode(now) == msgspec.json.encode(before)
            self.seen[now.id] = now
        events = self.stream.events("pager")
        for event in events:
            if event.change == "opened":
                assert self.openings.setdefault(event.incident.id, event.id) == event.id
        if events and self.rng.random() < 0.7:  # or else they are delivered again
            self.stream.mark_delivered("pager", events[-1].id)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_any_mix_of_events_keeps_the_record(tmp_path, seed):
    scenario = Scenario(tmp_path, seed)
    events = ["maintain", "accept", "kill", "lose_checkpoints", "change_settings"] * 3 + [
        "rebaseline",
        "change_reference",
    ]
    while scenario.sent < len(scenario.table):
        for event in "send", *scenario.rng.choice(events, scenario.rng.integers(3)):
            getattr(scenario, event)()
            scenario.check()
    with closing(scenario.stream) as stream:
        assert settled(stream).rows == len(scenario.table)
        scenario.check()
    assert scenario.openings.keys() == scenario.seen.keys()
    assert len(scenario.seen) >= 3
    assert verify(stream.folder).problems == []


@pytest.mark.slow
def test_relearning_counts_no_late_label_twice(tmp_path):
    def run(folder, **later):
        options = {"id": "order_id", "retention": 20}
        with opened(folder, **options) as stream:
            for start in range(0, 9000, 500):
                push(stream, TABLE[start : start + 500].drop(["y"]))
                label(stream, TABLE[max(start - 1000, 0) : max(start - 500, 0)])
                if start == 3500:
                    stream.rebaseline()
            expire(stream)
        with opened(folder, **options | later) as stream:
            label(stream, TABLE[8000:9000])
            return settled(stream)

    relearnt, undisturbed = run(tmp_path / "a", min_effect=0.2), run(tmp_path / "b")
    assert (summaries(relearnt), relearnt.timeline) == (summaries(undisturbed), undisturbed.timeline)
    assert (relearnt.timeline.windows[-1], in_brief(relearnt.incidents)) == (90, HISTORY)
