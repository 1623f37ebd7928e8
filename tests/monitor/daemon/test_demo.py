import re
import signal

import psutil
import pyarrow as pa
import pytest

from driftkeel.monitor.daemon.demo import payments
from tests.monitor.daemon.harness import Daemon, wait_until
from tests.monitor.daemon.rows import replayed

pytestmark = pytest.mark.slow


def test_the_demo_shows_its_stabilities_and_tells_of_the_broken_join(tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    with Daemon(tmp_path, arguments=["demo"], env={"TMPDIR": str(temporary)}) as daemon:
        wait_until(lambda: re.search(r"Incident #1 opened .*merchant_risk", daemon.stdout))
        assert f"{daemon.url}/metrics" in daemon.stdout
        assert daemon.stdout.index("A join broke") < daemon.stdout.index("Incident #1")
        daemon.settled("payments")
        for definition in ("record", "feature", "lyapunov"):
            assert 0 < daemon.metric("driftkeel_stability_ratio", definition=definition) <= 1
        assert daemon.metric("driftkeel_incidents_open", severity="critical") == 1
        wait_until(lambda: daemon.metric("driftkeel_profile_jaccard_ratio"))
        (profiler,) = psutil.Process(daemon.process.pid).children()
        daemon.process.send_signal(signal.SIGINT)
        assert daemon.process.wait(30) == 0
    assert not profiler.is_running()
    assert list(temporary.iterdir()) == []
    assert daemon.stderr == ""


def test_each_fault_of_a_long_demo_is_one_incident_that_names_it_and_ends(tmp_path):
    faults = 2 * payments.FAULTS
    windows = payments.CALM_AT_FIRST + len(faults) * (payments.FAULT_LASTS + payments.CALM_BETWEEN)
    table = pa.concat_tables(payments.payments(n, 1.7e9 + 3 * n, 1.7e9 + 3 * n + 3) for n in range(windows))
    options = "--target", "fraud", "--prediction", "fraud_score", "--time", "paid_at", "--window", 500
    incidents = replayed(table, tmp_path, *options)["incidents"]
    found = [(incident["features"][:1], incident["state"]) for incident in incidents]
    assert found == [([fault.column], "resolved") for fault in faults]
    broken, in_segment, harmless = incidents[:3]
    assert (broken["severity"], broken["segment"], harmless["severity"]) == ("critical", None, "info")
    assert (in_segment["segment"]["column"], in_segment["segment"]["value"]) == ("channel", "app")
