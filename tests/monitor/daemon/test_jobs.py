"""Failures that only a hand inside the process can cause: jobs and sources that raise or hang."""

import asyncio
import json
import logging
import os
import threading
import time
from types import SimpleNamespace

import httpx
import pytest

from driftkeel.connectors.source import Batch
from driftkeel.monitor.config import build_config
from driftkeel.monitor.daemon import jobs, logs, worker
from driftkeel.monitor.daemon.api import application
from driftkeel.monitor.daemon.daemon import MANY_STREAMS, Daemon
from driftkeel.monitor.daemon.profile_process import ProfileProcess
from tests.monitor.daemon.harness import ARROW, arrow_body, read_metric, wait_until
from tests.monitor.daemon.rows import make_rows

STREAM = {"target": "y", "window": 100}


@pytest.fixture
def release():
    return threading.Event()


@pytest.fixture
def start(tmp_path, release):
    daemons = []

    def start(sources={}, **limits):  # noqa: B006
        schedule = {"stability": 0.05, "profile": 0, "timeout": 0.1}
        settings = {"streams": {"bad": STREAM, "good": STREAM}, "schedule": schedule, "limits": limits}
        daemons.append(Daemon(build_config(settings, tmp_path), sources))
        daemons[-1].start()
        return daemons[-1]

    yield start
    release.set()
    for daemon in daemons:
        daemon.stop()


def post(daemon, stream, content):
    async def send():
        transport = httpx.ASGITransport(application(daemon))
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            return await client.post(
                f"/v1/streams/{stream}/rows", content=content, headers={"Content-Type": ARROW}
            )

    return asyncio.run(send())


def push(daemon, stream, rows=500):
    return post(daemon, stream, arrow_body(make_rows(rows)))


def metric(daemon, name, **labels):
    return read_metric(daemon.exposition().decode(), f"driftkeel_{name}", **labels)


def problems(daemon):
    return daemon.status().streams[0].problems


def assert_good_is_served(daemon):
    assert push(daemon, "good").is_success
    wait_until(lambda: metric(daemon, "stability_ratio", stream="good"))
    assert daemon.status().streams[1].problems == {}


@pytest.mark.parametrize(("method", "task"), [("recompute", "stability"), ("advance", "analysis")])
def test_a_failing_job_is_counted_retried_and_logged_without_values(start, monkeypatch, caplog, method, task):
    def fail():
        raise ValueError("could not convert 'Jane Doe'")

    daemon = start()
    monkeypatch.setattr(daemon.workers["bad"].stream, method, fail)
    push(daemon, "bad")
    wait_until(lambda: (metric(daemon, "job_failures_total", stream="bad", task=task) or 0) >= 2)
    assert problems(daemon) == {task: "ValueError"}
    assert_good_is_served(daemon)
    line = logs.JsonLines().format(
        next(record for record in caplog.records if record.levelno == logging.ERROR)
    )
    assert "Jane" not in line
    assert json.loads(line)["trace"][-1].endswith(" fail")

    monkeypatch.undo()
    wait_until(lambda: metric(daemon, "stability_ratio", stream="bad") and not problems(daemon))


def test_a_hanging_job_shows_and_spares_the_other_stream(start, monkeypatch, release):
    daemon = start()
    monkeypatch.setattr(daemon.workers["bad"].stream, "recompute", release.wait)
    push(daemon, "bad")
    wait_until(lambda: (metric(daemon, "job_running_seconds", stream="bad", task="stability") or 0) > 0.3)
    daemon.tick()
    assert "still running" in problems(daemon)["stability"]
    assert push(daemon, "bad").is_success
    assert_good_is_served(daemon)


def test_a_stuck_analysis_turns_senders_away_until_it_moves(start, monkeypatch, release):
    daemon = start(backlog_rows=500)
    stream = daemon.workers["bad"].stream
    advance = stream.advance
    wait_until(lambda: daemon.workers["bad"].analysed)
    monkeypatch.setattr(stream, "advance", lambda: release.wait() and advance())
    monkeypatch.setattr(worker, "ROOM_SECONDS", 0.05)
    assert push(daemon, "bad").is_success
    refused = push(daemon, "bad")
    assert (refused.status_code, refused.headers["Retry-After"], stream.report().rows) == (429, "1", 500)
    assert_good_is_served(daemon)
    release.set()
    wait_until(lambda: push(daemon, "bad").is_success)


def test_a_target_that_never_comes_is_a_problem_until_it_does(start):
    daemon = start()
    post(daemon, "bad", arrow_body(make_rows(100).rename_columns({"y": "yy"})))
    assert problems(daemon) == {"settings": "target: there is no column 'y'. Did you mean 'yy'?"}
    push(daemon, "bad")
    assert "settings" not in problems(daemon)


@pytest.mark.parametrize("rebaselines", [False, True])
def test_a_profile_is_stored_unless_its_baseline_was_replaced_meanwhile(start, monkeypatch, rebaselines):
    daemon, stored = start(), []
    stream = daemon.workers["good"].stream
    push(daemon, "good")
    monkeypatch.setattr(stream, "store_profiles", stored.append)

    def compute(*_):
        if rebaselines:
            stream.rebaseline()
        return ["profile"]

    jobs._profile(SimpleNamespace(call=compute), 60, daemon.workers["good"])
    assert stored == ([] if rebaselines else [["profile"]])


def test_an_upload_that_stalls_is_given_up(start):
    async def stalling():
        yield b"ARROW"
        await asyncio.Event().wait()

    daemon = start(upload_seconds=0.05)
    assert post(daemon, "good", stalling()).status_code == 408
    assert daemon.queue.size == 0


class Flaky:
    """Ten batches. It fails after each third is stored, and is down after the sixth until released."""

    def __init__(self, position, release):
        self.next = position["next"] if position else 0
        if self.next == 6 and not release.is_set():
            raise ConnectionError("the broker is down")

    def poll(self):
        if self.next == 10:
            return time.sleep(0.01)
        self.next += 1
        return Batch(make_rows(50, 50 * self.next), position={"next": self.next})

    def acknowledge(self, position):
        if position["next"] % 3 == 0:
            raise ConnectionError("the broker went away")

    def lag(self):
        return 10 - self.next

    def close(self):
        pass


def test_a_source_resumes_after_each_failure_and_stalls_no_other(start, release):
    daemon = start({"bad": lambda position: Flaky(position, release)})
    wait_until(lambda: problems(daemon).get("source") == "the broker is down")
    assert (metric(daemon, "source_up"), metric(daemon, "rows_total", stream="bad")) == (0, 300)
    assert_good_is_served(daemon)
    release.set()
    wait_until(lambda: metric(daemon, "source_lag") == 0 and not problems(daemon))
    assert (metric(daemon, "source_up"), metric(daemon, "rows_total", stream="bad")) == (1, 500)


@pytest.mark.slow
def test_the_profiler_survives_a_hang_an_error_and_a_crash():
    profiler = ProfileProcess()
    first = profiler.call(60, os.getpid)
    with pytest.raises(ChildProcessError, match=r"^ValueError$"):
        profiler.call(60, int, "Jane Doe")
    assert profiler.call(60, os.getpid) == first != os.getpid()
    with pytest.raises(TimeoutError):
        profiler.call(0.1, time.sleep, 60)
    with pytest.raises(EOFError):
        profiler.call(60, os._exit, 1)
    assert profiler.call(60, os.getpid) != first
    profiler.close()


@pytest.mark.parametrize("streams", [MANY_STREAMS - 1, MANY_STREAMS])
def test_the_metrics_of_many_streams_are_written_ahead_and_never_served_stale(streams, tmp_path, monkeypatch):
    settings = {"streams": {f"s{at}": STREAM for at in range(streams)}, "schedule": {"profile": 0}}
    daemon = Daemon(build_config(settings, tmp_path), {})
    daemon.start()
    try:
        monkeypatch.setattr("driftkeel.monitor.daemon.daemon.READY_SECONDS", 3600)
        daemon.tick()
        ready = daemon.ready_exposition() or b""
        assert ready.count(b"\ndriftkeel_rows_total{") == (streams if streams == MANY_STREAMS else 0)
        monkeypatch.setattr("driftkeel.monitor.daemon.daemon.READY_SECONDS", 0)
        assert daemon.ready_exposition() is None
    finally:
        daemon.stop()
