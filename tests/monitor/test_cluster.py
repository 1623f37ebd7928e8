import os
import signal
import sys
import threading
from contextlib import contextmanager

import numpy as np
import pytest

import driftkeel
from driftkeel.connectors.formats import parquet
from driftkeel.monitor import cluster as clustering
from driftkeel.monitor.analysis.analysis import Analysis
from driftkeel.monitor.replay import remote
from tests.monitor.replay.orders import WINDOW, cli, findings, orders
from tests.support import free_port

pytestmark = pytest.mark.slow

ROWS = orders()


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=50,
    ) as started:
        yield started


@contextmanager
def losing_a_worker(cluster, task=""):
    """Kills a worker of this cluster while it has a task whose name contains `task`."""
    killed, done = [], threading.Event()

    def kill():
        while not killed and not done.wait(0.001):
            for worker in list(cluster.scheduler.workers.values()):
                if not killed and any(task in str(each.key) for each in list(worker.processing)):
                    os.kill(worker.pid, signal.SIGKILL)
                    killed.append(worker.pid)

    (killer := threading.Thread(target=kill)).start()
    try:
        yield cluster.scheduler_address
    finally:
        done.set()
        killer.join()
    assert killed


@pytest.fixture
def small_tasks(monkeypatch):
    monkeypatch.setattr(remote, "STRETCH_CELLS", 10_000)


def test_replay_equals_the_local_one_when_a_worker_dies(cluster, tmp_path, monkeypatch):
    ROWS.to_parquet(tmp_path / "rows.parquet", row_group_size=3001)
    monkeypatch.chdir(tmp_path)
    options = {"target": "fraud", "time": "ts", "window": WINDOW, "profile": True}
    local = driftkeel.replay("rows.parquet", **options)
    observed = []
    observe = Analysis.observe
    monkeypatch.setattr(
        Analysis,
        "observe",
        lambda self, window: observed.append(window.number) or observe(self, window),
    )
    with losing_a_worker(cluster, "summarise") as address:
        assert findings(driftkeel.replay("rows.parquet", cluster=address, **options)) == findings(local)
    assert local.incidents
    assert len(observed) < 20  # of 80: the rest came as summaries


@pytest.mark.parametrize("options", [{"time": ["date", "clock"], "window": "1h"}, {"time": "ts"}, {}])
def test_untidy_files_in_any_order_give_the_local_result(cluster, tmp_path, small_tasks, options):
    rows = ROWS.assign(date=ROWS.ts.dt.strftime("%Y-%m-%d"), clock=ROWS.ts.dt.strftime("%H:%M:%S"))
    rows.loc[::501, ["ts", "date"]] = None
    rows[9000:].assign(late=np.arange(7050) % 7).to_parquet(tmp_path / "1.parquet", row_group_size=2500)
    rows[:4000].sample(frac=1, random_state=0).to_csv(tmp_path / "2.csv", index=False)
    rows[4000:9000].to_json(tmp_path / "3.jsonl.gz", orient="records", lines=True, date_format="iso")
    local = driftkeel.replay(tmp_path, "fraud", **options)
    there = driftkeel.replay(tmp_path, "fraud", cluster=cluster.scheduler_address, **options)
    assert there.to_dict() == local.to_dict()


def test_a_misspelt_column_is_reported_from_a_cluster(cluster, tmp_path):
    for part in "ab":
        ROWS[:300].to_parquet(tmp_path / f"{part}.parquet")
    with pytest.raises(driftkeel.InputError, match="Did you mean 'fraud'"):
        driftkeel.replay(tmp_path, "frud", window=100, cluster=cluster.scheduler_address)


def test_workers_enter_a_file_midway(tmp_path, small_tasks, monkeypatch):
    monkeypatch.setattr(parquet, "BATCH_CELLS", 5000)
    monkeypatch.setattr("driftkeel.monitor.replay.run.executor", lambda _: clustering.executor())
    ROWS.to_parquet(tmp_path / "rows.parquet")
    local, there = (driftkeel.replay(tmp_path, "fraud", window=333, cluster=at) for at in (None, "threads"))
    assert there.to_dict() == local.to_dict()


def test_profile_equals_the_local_one_when_a_worker_dies(cluster):
    options = {"selector": ["etree", "mrmr"], "k": 2, "resamples": 8}
    local = driftkeel.profile(ROWS[:400], "fraud", **options)
    with losing_a_worker(cluster) as address:
        assert driftkeel.profile(ROWS[:400], "fraud", cluster=address, **options).to_dict() == local.to_dict()


def test_a_study_equals_the_local_one_when_a_worker_dies(cluster, tmp_path):
    def study(folder, *options):
        printed = cli("study", "planted", "--quick", "--out", tmp_path / folder, "--json", *options)
        assert printed.exit_code == 0, printed.stderr
        return {path.name: path.read_bytes() for path in (tmp_path / folder).rglob("*.csv")}

    local = study("here")
    with losing_a_worker(cluster) as address:
        assert study("there", "--cluster", address) == local
    assert local


def test_an_absent_scheduler_or_extra_is_explained(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(clustering, "CONNECT_SECONDS", 0.2)
    for address in f"tcp://127.0.0.1:{free_port()}", "nonsense://":
        with pytest.raises(driftkeel.InputError, match="no Dask scheduler"), clustering.executor(address):
            pass
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(driftkeel.InputError, match=r"pip install .*\[dask\]"), clustering.executor("any"):
        pass


def test_work_ahead_is_bounded_and_failures_arrive_in_order():
    made = []

    def items():
        for item in range(100):
            made.append(item)
            yield 1 / (10 - item)

    with clustering.in_background(items(), ahead=2) as ready:
        for taken in range(1, 11):
            next(ready)
            assert len(made) <= taken + 2
        with pytest.raises(ZeroDivisionError):
            next(ready)
