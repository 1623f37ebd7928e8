import json
import threading
from contextlib import nullcontext
from http.server import BaseHTTPRequestHandler, HTTPServer

import pyarrow as pa
import pytest

import driftkeel
from driftkeel.connectors.source import Batch
from driftkeel.monitor.config import load_config
from driftkeel.monitor.daemon import once
from tests.monitor.daemon.harness import read_metric, run
from tests.monitor.replay.orders import orders

ROWS = orders(4000)
ROWS.loc[3200:, "age"] *= 100
STREAM = """
data_dir = "data"
[streams.orders]
time = "ts"
window = "1h"
source = { kind = "folder", path = "in", settle = 0 }
"""


@pytest.fixture
def job(tmp_path, monkeypatch):
    monkeypatch.setattr(once.logs, "configure", lambda _: None)
    (tmp_path / "in").mkdir()

    def job(rows=None, more="", fail_on="warning"):
        if rows is not None:
            rows.to_parquet(tmp_path / "in" / f"{rows.index[0]:06}.parquet")
        (tmp_path / "job.toml").write_text(STREAM + more)
        outcome = once.serve_once(load_config(tmp_path / "job.toml"), fail_on, None)
        return outcome, (tmp_path / "data" / "metrics.prom").read_text()

    return job


def incidents(folder):
    with driftkeel.Monitor(config=folder / "job.toml", store=folder / "data") as monitor:
        return monitor.incidents


def test_runs_open_the_incidents_of_a_replay_each_with_its_rows(job, tmp_path):
    assert "no row was judged" in job(ROWS[:1000])[0].failures[0]
    assert job(ROWS[1000:3200])[0] == job()[0] == once.OnceResult()
    outcome, metrics = job(ROWS[3200:3400])
    assert outcome.failures == ["orders: 1 incident of severity warning or worse"]
    assert read_metric(metrics, "driftkeel_rows_total", stream="orders") == 3400
    assert incidents(tmp_path) == driftkeel.replay(ROWS[:3401], time="ts", window="1h").incidents


def test_a_window_that_spills_over_stays_open_and_is_judged_on_trial(job, tmp_path):
    assert job(ROWS[:3040])[0] == once.OnceResult()
    assert job(ROWS[3040:3240])[0].failures
    assert incidents(tmp_path) == []
    job(ROWS[3240:3400])
    assert [(each.features, each.opened_at_row) for each in incidents(tmp_path)] == [(["age"], 3400)]


def test_an_event_that_cannot_be_delivered_is_an_error_and_waits_for_the_next_run(job, monkeypatch):
    received, status = [], [500]

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(status[0])
            self.end_headers()

    monkeypatch.setattr(once, "DELIVERY_ATTEMPTS", 1)
    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        hook = f'[webhooks.team]\nurl = "http://127.0.0.1:{server.server_port}/"\n'
        assert "status 500" in job(ROWS[:3400], hook)[0].errors[0]
        status[0] = 200
        assert job(more=hook)[0].errors == job(more=hook)[0].errors == []
        server.shutdown()
    assert len(received) == 2
    assert received[0] == received[1]


@pytest.mark.parametrize("trickles", [False, True])
def test_a_source_that_never_ends_does_not_hold_the_run(trickles):
    class Endless:
        polls = 0

        def poll(self):
            self.polls += 1
            return Batch(pa.table({"x": [1]})) if trickles and self.polls % 2 else None

        def lag(self):
            return 1

    stored = []
    with nullcontext() if trickles else pytest.raises(TimeoutError):
        once.read_to_end(Endless(), stored.append, patience=0.05)
    assert bool(stored) == trickles


@pytest.mark.slow
def test_the_command_exits_with_a_status(job, tmp_path):
    job(ROWS[:3400], fail_on=None)
    done = run(
        "serve", tmp_path / "job.toml", "--once", "--fail-on", "warning", "--metrics", tmp_path / "m.prom"
    )
    assert (done.returncode, "Failed: orders: 1 incident" in done.stderr) == (1, True)
    assert "driftkeel_incidents_open" in (tmp_path / "m.prom").read_text()
