"""Pushes 20,000 windows through one daemon, and checks that it ends as light and quick as it began.

    python benchmarks/soak.py

The join breaks for 30 windows in every 1,000, so incidents pile up too. The daemon is never restarted:
restart time is that of another daemon on a copy of its folder, taken as a crash would leave it, until that
one has caught up. The exit status is 1 if a figure of the last tenth is over 20% above that of the second.
"""

import argparse
import shutil
import signal
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.monitor.daemon.harness import Daemon
from tests.monitor.daemon.rows import make_rows

WINDOW = 200
FEATURES = 20
BATCH = 10  # windows in a request
PROBES = 20  # in each tenth
RESTARTS = 5
TOLERANCE = 0.2
CONFIG = f'[schedule]\nmaintenance = 5\n[streams.s]\ntarget = "y"\nwindow = {WINDOW}'


def push(daemon: Daemon, windows: range) -> None:
    for window in windows[::BATCH]:
        broken = 500 <= window % 1000 < 530
        daemon.push("s", make_rows(BATCH * WINDOW, window * WINDOW, FEATURES, broken), key=f"from-{window}")
    daemon.settled("s")


def probe(daemon: Daemon) -> tuple[float, float, float]:
    process, scrapes = psutil.Process(daemon.process.pid), []
    for _ in range(9):
        began = time.perf_counter()
        daemon.http.get("/metrics").raise_for_status()
        scrapes.append(time.perf_counter() - began)
    return process.memory_info().rss / 2**20, process.num_fds(), 1000 * median(scrapes)


def restart_seconds(daemon: Daemon) -> float:
    """The soaked daemon is paused meanwhile."""
    with TemporaryDirectory() as folder:
        twin = Daemon(folder, CONFIG)
        shutil.copytree(daemon.data, twin.data)
        began = time.perf_counter()
        with twin:
            twin.settled("s")
            return time.perf_counter() - began


def tenth(daemon: Daemon, windows: range, compared: bool) -> dict[str, float]:
    step, probes = len(windows) // PROBES, []
    for first in range(0, len(windows), step):
        push(daemon, windows[first : first + step])
        probes.append(probe(daemon))
    names = "Memory (MiB)", "Open files", "Scrape (ms)"
    figures = dict(zip(names, map(median, zip(*probes, strict=True)), strict=True))
    if compared:
        daemon.process.send_signal(signal.SIGSTOP)
        figures["Restart (s)"] = median(restart_seconds(daemon) for _ in range(RESTARTS))
        daemon.process.send_signal(signal.SIGCONT)
    return figures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--thousands", type=int, default=20, help="thousands of windows; an even number")
    size = parser.parse_args().thousands // 2 * 200
    with TemporaryDirectory() as folder, Daemon(folder, CONFIG) as daemon:
        tenths = [tenth(daemon, range(at * size, (at + 1) * size), at in (1, 9)) for at in range(10)]
        document, files = daemon.settled("s"), sum(path.is_file() for path in daemon.data.rglob("*"))
    changes = {name: tenths[9][name] / second - 1 for name, second in tenths[1].items()}
    print(f"{document['windows']:,} windows, {len(document['incidents'])} incidents, {files:,} files.\n")
    print("| Median | Second tenth | Last tenth | Change |\n|---|--:|--:|--:|")
    for name, change in changes.items():
        print(f"| {name} | {tenths[1][name]:.3g} | {tenths[9][name]:.3g} | {change:+.0%} |")
    return int(max(changes.values()) > TOLERANCE)


if __name__ == "__main__":
    sys.exit(main())
