"""The machine lets a real daemon down: its disk, its files and its clock."""

import subprocess
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pytest

from tests.monitor.daemon.harness import Daemon, arrow_body, wait_until
from tests.monitor.daemon.rows import findings, make_rows, replayed, stored_rows
from tests.support import require_program

pytestmark = pytest.mark.slow

CONFIG = '[schedule]\nprofile = 0\nmaintenance = 0.2\n[streams.s]\ntarget = "y"\nwindow = 500\n'
OPTIONS = "--target", "y", "--window", 500


def small_disk(folder):
    """A wrapper that gives the daemon, and nothing else on the machine, a disk of 16 MiB at `folder`."""
    folder.mkdir()
    mount = 'mount -t tmpfs -o size=16m tmpfs "$0" && exec "$@"'
    wrapper = [require_program("unshare"), "--map-root-user", "--mount", "sh", "-c", mount, str(folder)]
    if subprocess.run([*wrapper, "true"], capture_output=True).returncode:
        pytest.skip("user namespaces are switched off, so there is no small disk to fill")
    return wrapper


def test_a_full_disk_refuses_writes_and_recovers_by_itself(tmp_path):
    batches = [make_rows(5000, 5000 * number) for number in range(4)]
    with Daemon(tmp_path, CONFIG, wrapper=small_disk(tmp_path / "data")) as daemon:
        daemon.data = Path(f"/proc/{daemon.process.pid}/root{daemon.data}")
        daemon.push("s", batches[0])
        daemon.settled("s")
        with suppress(OSError):
            (daemon.data / "ballast").write_bytes(bytes(2**24))
        # The log of the catalogue may have room left from before.
        stored = 1
        while (answer := daemon.post("s", arrow_body(batches[stored]), key=str(stored))).is_success:
            stored += 1
        assert (answer.status_code, answer.headers["Retry-After"]) == (503, "1")
        assert "full" in answer.text or "No space" in answer.text
        assert daemon.http.get("/readyz").status_code == 503
        assert daemon.metric("driftkeel_ready") == 0
        assert daemon.document("s")["rows"] == 5000 * stored

        (daemon.data / "ballast").unlink()
        wait_until(lambda: daemon.http.get("/readyz").is_success)
        for number in range(stored, len(batches)):
            assert not daemon.push("s", batches[number], key=str(number))["duplicate"]
        live = daemon.settled("s")
        assert stored_rows(daemon, "s").equals(pa.concat_tables(batches))
    assert findings(live) == findings(replayed(pa.concat_tables(batches), tmp_path, *OPTIONS))


def test_a_truncated_window_is_reported_and_the_stream_goes_on(tmp_path):
    with Daemon(tmp_path, CONFIG) as daemon:
        daemon.push("s", make_rows(2000))
        daemon.settled("s")
        daemon.kill()
        window = min((daemon.data / "s" / "windows").glob("*.parquet"))
        window.write_bytes(window.read_bytes()[:1000])
        daemon.start()
        wait_until(lambda: daemon.metric("driftkeel_damaged_windows"))
        (status,) = daemon.http.get("/v1/streams").json()["streams"]
        assert window.name in status["problems"]["damage"]
        assert window.name in daemon.stderr
        daemon.push("s", make_rows(2000, 2000))
        assert daemon.settled("s")["windows"] == 8
        assert daemon.http.get("/readyz").is_success


def test_a_clock_that_steps_stops_no_job_and_closes_no_window(tmp_path):
    preload = [require_program("faketime"), "-m", "-f", "+0", "printenv", "LD_PRELOAD"]
    (offset := tmp_path / "offset").write_text("+0")
    env = {
        "LD_PRELOAD": subprocess.check_output(preload, text=True).strip(),
        "FAKETIME_TIMESTAMP_FILE": str(offset),
        "FAKETIME_CACHE_DURATION": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
    }
    config = CONFIG + 'retention = "1d"\n[streams.hourly]\ntime = "at"\nwindow = "1h"'
    with Daemon(tmp_path, config, env=env) as daemon:
        daemon.push("s", make_rows(1000))
        daemon.post(
            "hourly", '[{"at": "2025-01-01T00:10:00Z", "x": 1}]', "application/json"
        ).raise_for_status()

        def runs():
            return [daemon.metric("driftkeel_job_duration_seconds_count", task=task) or 0 for task in tasks]

        tasks = "idle", "maintenance"
        for steps, step in enumerate(["+400d", "-400d"], 1):
            offset.write_text(step)
            wait_until(lambda steps=steps: daemon.stderr.count("clock stepped") == steps)
            before = runs()
            wait_until(
                lambda before=before: all(now >= then + 4 for now, then in zip(runs(), before, strict=True)),
                60,
            )
            hourly = daemon.settled("hourly")
            assert (hourly["rows"], hourly["windows"], hourly["stale"]) == (1, 0, False)
            assert len(stored_rows(daemon, "s")) == 1000
