import os
import signal
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import driftkeel
from tests.monitor.daemon.harness import run, wait_until
from tests.monitor.replay.orders import cli, orders

DRIFTKEEL = [sys.executable, "-m", "driftkeel"]


def imported(*arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *DRIFTKEEL[1:], *arguments], capture_output=True
    )
    assert done.returncode == 0, done.stderr
    return {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}


def python(code, **environment):
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | environment
    )


def test_version():
    assert run("--version").stdout == f"driftkeel {driftkeel.__version__}\n"


def test_help_groups_every_command_and_imports_no_machinery():
    assert "─ Commands" not in cli("--help").stdout
    assert not imported("--help") & {"numpy", "pyarrow"}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["rows.parquet", "rows.csv"])
def test_a_replay_imports_only_what_it_needs(tmp_path, name):
    getattr(orders(3000), f"to_{name.partition('.')[2]}")(tmp_path / name, index=False)
    modules = imported("replay", tmp_path / name, "--target", "fraud", "--time", "ts")
    assert "numba" in modules
    assert not modules & {"pandas.core", "sklearn", "scipy.stats", "matplotlib", "river", "distributed"}


@pytest.mark.slow
def test_nanoseconds_are_read_although_pandas_was_kept_out(tmp_path):
    stamps = pa.array([[1_700_000_000_123_456_789]] * 50, pa.list_(pa.timestamp("ns")))
    pq.write_table(pa.table({"seen": stamps, "x": range(50)}), tmp_path / "rows.parquet")
    assert run("replay", tmp_path / "rows.parquet").returncode == 0


@pytest.mark.slow
def test_a_closed_pipe_ends_quietly_and_is_not_taken_for_drift(tmp_path):
    orders(100).to_parquet(tmp_path / "rows.parquet")
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run(
        [*DRIFTKEEL, "replay", tmp_path, "--window", "50"], stdout=writing, stderr=subprocess.PIPE
    )
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.slow
@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_ends_quietly_and_leaves_nothing(tmp_path, sent):
    orders(200_000).to_parquet(tmp_path / "rows.parquet")
    command = [
        *DRIFTKEEL,
        "replay",
        tmp_path / "rows.parquet",
        "--window",
        "20",
        "--store",
        tmp_path / "data",
    ]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(sent, signal.SIG_DFL)
    ) as process:
        wait_until(lambda: list(tmp_path.glob("data/*/*/windows/*")))
        process.send_signal(sent)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == 130
    assert not list((tmp_path / "data").iterdir())


KERNEL = """
import numpy as np
from driftkeel.core.columns.summary import bin_columns
bin_columns(np.zeros((1, 1)), np.zeros((1, 31)))
"""


@pytest.mark.slow
def test_a_read_only_install_compiles_once_and_says_so(tmp_path):
    # Permissions do not bind root, so numba is told to look only where NUMBA_CACHE_DIR says.
    read_only = {
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
        "NUMBA_CACHE_DIR": "",
        "TMPDIR": str(tmp_path),
    }
    first, second = python(KERNEL, **read_only), python(KERNEL, **read_only)
    assert (first.returncode, first.stderr.count("paid once per install")) == (0, 1)
    assert (second.returncode, second.stderr) == (0, "")


def test_a_cache_folder_that_others_can_write_to_is_not_used(tmp_path, monkeypatch):
    from driftkeel.core import compiling

    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    os.chmod(shared := compiling._private_folder(), 0o777)  # noqa: PTH101
    assert compiling._private_folder() != shared
