"""The sources inside a real daemon. DRIFTKEEL_SOURCE_KILLS sets how often it is killed."""

import os
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from tests.connectors.crashes import feed_with_kills, inline_toml
from tests.connectors.rigs import PostgresRig, numbered
from tests.monitor.daemon.harness import Daemon, wait_until
from tests.monitor.daemon.rows import drifting, findings, replayed

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
ELEC2 = ROOT.parent / "shared/data/streams/elec2.parquet"
KILLS = int(os.environ.get("DRIFTKEEL_SOURCE_KILLS", "3"))


def test_every_source_killed_on_the_way_equals_the_replay(folder, kafka, postgres_server, tmp_path):
    table, target = (pq.read_table(ELEC2), "class") if ELEC2.exists() else (drifting(30_000, 10_000), "y")
    rows, window = table.num_rows // 336 * 336, 336
    table = table[:rows]
    # This cursor is not a column of the stream, so all four streams have the same columns.
    postgres = PostgresRig(postgres_server, tmp_path, "tx xid8 DEFAULT pg_current_xact_id()")
    rigs = {"folder": folder, "kafka": kafka, "postgres": postgres}
    live = feed_with_kills(table, f'target = "{target}"\nwindow = {window}', rigs, tmp_path, KILLS)
    replay = replayed(table, tmp_path, "--target", target, "--window", window)
    assert replay["incidents"]
    for kind, (document, stored) in live.items():
        assert stored.to_pydict() == table.to_pydict(), kind
        assert findings(document) == findings(replay), kind


def test_an_outage_shows_stalls_no_other_stream_and_heals(folder, postgres, tmp_path):
    streams = {"files": folder, "table": postgres}
    config = "".join(
        f"[streams.{name}]\nsource = {inline_toml(rig.settings)}\n" for name, rig in streams.items()
    )
    with Daemon(tmp_path, config) as daemon:
        for number, (down, up) in enumerate([("files", "table"), ("table", "files")]):
            with streams[down].outage():
                wait_until(lambda down=down: daemon.metric("driftkeel_source_up", stream=down) == 0)
                streams[up].write(numbered(10 * number, 10 * number + 10))
                daemon.settled(up, 10 + 10 * number)
            streams[down].write(numbered(10 * number, 10 * number + 10))
            assert daemon.settled(down, 10 + 10 * number)["rows"] == 10 + 10 * number
            wait_until(lambda down=down: daemon.metric("driftkeel_source_up", stream=down) == 1)
        assert "hunter2" not in daemon.stderr
