"""`replay --cluster` with one, two and four workers, on gzipped JSON Lines of the hotel bookings.

Workers beyond this machine's cores cannot show in the wall time. So the processor time is split into that of
the workers, which divides among them, and that of the command and the scheduler, which does not.
"""

import gzip
import json
import os
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path

import psutil
from real_tables import TABLE, TARGET
from replay_timing import Timing, find_table, parser, scratch, time_command

FILES, FILE_ROWS = 32, 25_000
WORKERS = (1, 2, 4)
WINDOWS = (10_000, 1_000)


@dataclass(frozen=True)
class ClusterRun:
    command: Timing
    scheduler_seconds: float  # of processor time
    worker_seconds: float

    @property
    def serial_seconds(self) -> float:
        return self.command.cpu_seconds + self.scheduler_seconds


def write_files(source: Path, folder: Path) -> None:
    import pandas as pd

    rows = pd.read_parquet(source).filter(regex="^(?!reservation_status)")
    folder.mkdir(exist_ok=True)
    for number in range(FILES):
        if not (path := folder / f"{number:03}.jsonl.gz").exists():
            lines = rows.sample(FILE_ROWS, random_state=number).to_json(orient="records", lines=True)
            path.write_bytes(gzip.compress(lines.encode(), 1))


def replay(paths: list[Path], window: int, *options: str) -> Timing:
    return time_command("replay", *paths, "--target", TARGET, "--window", window, "--json", *options)


def processor_seconds(processes: list[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def on_cluster(paths: list[Path], workers: int) -> dict[int, ClusterRun]:
    """By window. The scheduler runs in this process, which does nothing else meanwhile."""
    from distributed import LocalCluster

    loopback = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(
        n_workers=workers, threads_per_worker=1, scheduler_kwargs=scheduler, silence_logs=50, **loopback
    ) as cluster:
        sides = [psutil.Process()], [psutil.Process(each.pid) for each in cluster.workers.values()]
        replay(paths[: 4 * workers], WINDOWS[1], "--cluster", cluster.scheduler_address)  # workers import
        runs = {}
        for window in WINDOWS:
            before = list(map(processor_seconds, sides))
            command = replay(paths, window, "--cluster", cluster.scheduler_address)
            used = (processor_seconds(side) - start for side, start in zip(sides, before, strict=True))
            runs[window] = ClusterRun(command, *used)
        return runs


def print_window(window: int, alone: Timing, runs: dict[int, ClusterRun]) -> None:
    print(f"\n| Windows of {window:,} | Seconds | CPU: command | scheduler | workers | Serial share |")
    print(f"|---|--:|--:|--:|--:|--:|\n| No cluster | {alone.seconds:.1f} | {alone.cpu_seconds:.1f} | | | |")
    for workers, run in runs.items():
        if json.loads(run.command.printed) != json.loads(alone.printed):
            raise RuntimeError(f"{workers} workers gave another result")
        seconds = run.command.seconds, run.command.cpu_seconds, run.scheduler_seconds, run.worker_seconds
        share = run.serial_seconds / (run.serial_seconds + run.worker_seconds)
        print(f"| Workers: {workers} | {' | '.join(f'{each:.1f}' for each in seconds)} | {share:.0%} |")
    one = runs[1]
    print(
        f"\nThe command's own {one.command.cpu_seconds:.1f} s is the least that any cluster can take. From"
        f" {one.worker_seconds / one.command.cpu_seconds:.0f} workers on, it outweighs each one's part."
    )


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--data", type=Path, required=True, metavar="DIR", help=f"has {TABLE} below it")
    options = arguments.parse_args()
    with scratch(options.keep) as folder:
        with get_context("spawn").Pool(1) as pool:
            pool.apply(write_files, (find_table(options.data, TABLE), folder / "cluster"))
        paths = sorted((folder / "cluster").iterdir())[:FILES]
        replay(paths[:4], WINDOWS[1])  # compiles
        alone = {window: replay(paths, window) for window in WINDOWS}
        runs = {workers: on_cluster(paths, workers) for workers in WORKERS}
    print(
        f"{FILES * FILE_ROWS:,} rows in {FILES} files, on {os.cpu_count()} cores. Each worker has one thread."
    )
    for window in WINDOWS:
        print_window(window, alone[window], {workers: runs[workers][window] for workers in WORKERS})


if __name__ == "__main__":
    main()
