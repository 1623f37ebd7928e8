"""Whatever is done to the files, and whenever the reader is killed, each row is stored once."""

import random
import shutil
import time

import pytest

from tests.connectors.folders import FORMATS, append, compress, drain, encode, hurry, orders, save, tick
from tests.monitor.daemon.harness import Daemon
from tests.monitor.daemon.rows import stored_rows

pytestmark = pytest.mark.slow


class Writer:
    """No action destroys the only copy of a row, so the reader may fall behind by any number of them."""

    def __init__(self, inbox, chance):
        self.inbox, self.chance = inbox, chance
        self.written = self.names = 0
        self.log = inbox / chance.choice(["app.csv", "app.jsonl"])
        self.rotated, self.drops = [], []
        self.export, self.exported = inbox / f"export.{chance.choice(FORMATS)}", []
        self.partition = []
        save(self.log, self.new_rows())

    def new_rows(self):
        start, self.written = self.written, self.written + self.chance.choice([3, 8, 20, 70])
        return orders(start, self.written)

    def name(self):
        self.names += 1
        return self.names

    def act(self):
        actions = [self.append] * 3 + [self.rotate, self.copytruncate, self.drop, self.compress, self.copy]
        self.chance.choice([*actions, self.rename, self.save_export, self.overwrite_partition])()
        tick()

    def append(self):
        append(self.log, self.new_rows())

    def _make_room(self):
        for number, path in reversed(list(enumerate(self.rotated))):
            name = f"{self.log.name}.{number + 2}" + ".gz" * (path.suffix == ".gz")
            self.rotated[number] = path.rename(self.inbox / name)
        self.rotated.insert(0, self.inbox / f"{self.log.name}.1")
        return self.rotated[0]

    def rotate(self):
        self.log.rename(self._make_room())
        tick()
        self.log.write_bytes(encode(self.new_rows(), self.log.name, header=self.chance.random() < 0.5))

    def copytruncate(self):
        shutil.copy(self.log, self._make_room())
        tick()
        self.log.write_bytes(b"")
        self.append()

    def drop(self):
        self.drops.append(save(self.inbox / f"{self.name()}.{self.chance.choice(FORMATS)}", self.new_rows()))

    def compress(self):
        paths = self.chance.choice([self.rotated, self.drops])
        if plain := [number for number, path in enumerate(paths) if path.suffix != ".gz"]:
            paths[plain[-1]] = compress(paths[plain[-1]])

    def copy(self):
        """A copy of a log without a header could not be read alone."""
        is_whole = self.log.read_bytes().startswith((b"n,", b"{"))
        sources = self.drops + [self.log] * is_whole + [self.export] * bool(self.exported)
        if sources:
            source = self.chance.choice(sources)
            stem = self.chance.choice(["latest", "0-latest", f"copy-{self.name()}"])
            shutil.copy(source, self.inbox / (stem + "".join(source.suffixes)))

    def rename(self):
        if self.drops:
            path = self.drops.pop(0)
            (self.inbox / "archive").mkdir(exist_ok=True)
            self.drops.append(path.rename(self.inbox / f"archive/{self.name()}{''.join(path.suffixes)}"))

    def save_export(self):
        new = self.new_rows()
        self.exported = self.exported + new if self.chance.random() < 0.7 else new + self.exported
        if self.chance.random() < 0.5:
            save(self.export, self.exported)
        else:
            save(self.inbox / f".{self.export.name}", self.exported).rename(self.export)

    def overwrite_partition(self):
        self.partition += self.new_rows() + self.new_rows()
        self.chance.shuffle(self.partition)
        shutil.rmtree(self.inbox / "table", ignore_errors=True)
        parts = self.chance.randint(1, 1 + len(self.partition) // 60)
        for part in range(parts):
            save(self.inbox / f"table/part-{self.name()}.parquet", self.partition[part::parts])


@pytest.mark.parametrize("seed", range(12))
def test_every_row_is_stored_once(folder, reader, monkeypatch, seed):
    hurry(monkeypatch)
    monkeypatch.setattr("driftkeel.connectors.formats.text.BLOCK", 2000)
    monkeypatch.setattr("driftkeel.connectors.formats.parquet.BATCH_ROWS", 30)
    chance, settings = random.Random(seed), folder.settings | {"settle": 0}
    writer = Writer(folder.inbox, chance)
    reader.open(settings)
    for _ in range(40):
        writer.act()
        for _ in range(chance.choice([0, 0, 1, 2, 5, 20])):
            reader.step()
        if chance.random() < 0.3:
            reader.source.poll()  # lost in the crash
            reader.open(settings)
    assert (sorted(drain(reader).column()), reader.rejects) == (list(range(writer.written)), [])


def test_every_row_is_stored_once_by_a_daemon_that_is_killed(folder, tmp_path):
    chance = random.Random(0)
    writer = Writer(folder.inbox, chance)
    source = f'source = {{ kind = "folder", path = "{folder.inbox}", settle = 0.1 }}'
    with Daemon(
        tmp_path / "daemon", f"[schedule]\nprofile = 0\n[streams.s]\nwindow = 100\n{source}"
    ) as daemon:
        for action in range(1, 61):
            writer.act()
            time.sleep(chance.uniform(0, 0.2))
            if action % 25 == 0:
                daemon.restart()
        written = writer.written
        last = written + 100 + -written % 100  # fills the open window
        daemon.settled("s", written)
        save(folder.inbox / "z.csv", orders(written, last))
        assert daemon.settled("s", last)["rejected_rows"] == 0
        assert sorted(stored_rows(daemon, "s")["n"].to_pylist()) == list(range(last))
