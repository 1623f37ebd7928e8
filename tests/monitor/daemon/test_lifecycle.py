import json
import signal
import socket
from itertools import cycle

import pyarrow.csv
import pyarrow.parquet
import pytest

from tests.monitor.daemon.chaos import kill_at_random
from tests.monitor.daemon.harness import Daemon, run, wait_until
from tests.monitor.daemon.rows import ENCODERS, findings, make_rows, replayed, stored_rows
from tests.support import free_port

pytestmark = pytest.mark.slow

QUIET = "[schedule]\nprofile = 0\n"


def stream(name, window=100):
    return f'[streams.{name}]\ntarget = "y"\nwindow = {window}\n'


def test_random_kills_lose_and_repeat_nothing(tmp_path):
    outcome = kill_at_random(tmp_path, kills=5, seed=0)
    assert outcome.rows > 0
    assert outcome.retries > 0
    assert (outcome.lost, outcome.repeated, outcome.equals_replay) == (0, 0, True)


def test_elec2_in_uneven_batches_with_a_crash_equals_its_replay(shared, tmp_path):
    table = pyarrow.parquet.read_table(shared / "data" / "streams" / "elec2.parquet")
    sizes, forms = cycle([1, 997, 336, 13, 4021, 335, 2]), cycle(ENCODERS.items())
    with Daemon(tmp_path, QUIET + '[streams.elec2]\ntarget = "class"\nwindow = 336') as daemon:
        sent = 0
        while len(batch := table.slice(sent, next(sizes))):
            content_type, encode = next(forms)
            daemon.post("elec2", encode(batch), content_type).raise_for_status()
            if sent < len(table) // 2 <= sent + len(batch):
                daemon.restart()
            sent += len(batch)
        live = daemon.settled("elec2")
        assert stored_rows(daemon, "elec2").to_pylist() == table[: 134 * 336].to_pylist()
    assert (live["rows"], live["windows"]) == (45_312, 134)
    assert findings(live) == findings(replayed(table, tmp_path, "--target", "class", "--window", 336))


def test_sigterm_answers_the_request_in_progress(tmp_path):
    with Daemon(tmp_path, QUIET + stream("s")) as daemon, socket.create_connection(daemon.address) as client:
        head = "POST /v1/streams/s/rows HTTP/1.1\r\nHost: localhost\r\nContent-Type: text/csv\r\n"
        client.sendall(f"{head}Content-Length: 8\r\n\r\nx,y\n".encode())
        wait_until(lambda: daemon.metric("driftkeel_ingest_queued_bytes"))
        daemon.process.send_signal(signal.SIGTERM)
        wait_until(lambda: not daemon.answers())
        client.sendall(b"1,0\n")
        assert client.recv(4096).startswith(b"HTTP/1.1 200")
        assert daemon.process.wait(30) == 0
        assert [line["event"] for line in daemon.log] == ["started", "stopped"]
        assert daemon.start().document("s")["rows"] == 1


@pytest.fixture
def daemon(tmp_path):
    with Daemon(tmp_path, QUIET + stream("kept") + stream("changed") + stream("dropped")) as daemon:
        yield daemon


def test_a_second_daemon_is_refused(daemon, tmp_path):
    same_folder = run("serve", daemon.config, "--listen", f"127.0.0.1:{free_port()}")
    assert (same_folder.returncode, "in use by another Driftkeel" in same_folder.stderr) == (2, True)
    same_port = run("serve", daemon.config, "--data-dir", tmp_path / "other")
    assert (same_port.returncode, f"cannot listen on {daemon.listen}" in same_port.stderr) == (2, True)
    assert json.loads(run("check", daemon.config, "--json").stdout)["valid"]
    assert daemon.push("kept", make_rows(5))["rows"] == 5


def test_sighup_takes_a_good_config_and_keeps_the_old_one_after_a_bad(daemon, tmp_path):
    table = make_rows(2000)
    for name in ("kept", "changed", "dropped"):
        daemon.push(name, table)
    before = daemon.settled("changed")
    unreadable = stream("added") + 'reference = "absent.csv"'
    for bad in ("not toml", stream("kept", 0), 'data_dir = "moved"\n' + stream("kept"), unreadable):
        assert not daemon.reload(bad)
        assert daemon.metric("driftkeel_config_success") == 0
        assert findings(daemon.settled("changed")) == findings(before)
        assert daemon.push("dropped", table[:1])["rows"] == 1

    assert daemon.reload(
        QUIET + stream("kept") + stream("changed") + 'selector = "fisher"\n' + stream("added")
    )
    assert daemon.metric("driftkeel_config_success") == 1
    assert daemon.push("added", table)["rows"] == 2000
    assert daemon.post("dropped", b"").status_code == 404
    assert 'stream="dropped"' not in daemon.http.get("/metrics").text
    assert len(stored_rows(daemon, "dropped")) == 2000
    expected = replayed(table, tmp_path, "--target", "y", "--window", 100, "--selector", "fisher")
    assert findings(daemon.settled("changed")) == findings(expected)


def test_watch_needs_no_config(tmp_path):
    (folder := tmp_path / "orders").mkdir()
    pyarrow.csv.write_csv(make_rows(250), folder / "a.csv")
    arguments = ["serve", "--watch", folder, "--target", "y", "--window", 100, "--ignore", "x5"]
    with Daemon(tmp_path, arguments=arguments) as daemon:
        document = daemon.settled("orders", rows=250)
        assert (document["windows"], document["columns"]["x5"]) == (2, "ignored")
        assert daemon.metric("driftkeel_source_up") == 1
