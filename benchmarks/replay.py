"""The whole `driftkeel replay` command beside five peers on one file, then other inputs and start-up."""

import math
import tempfile
from pathlib import Path
from time import perf_counter
from typing import Any

from peers import PEERS, Peer
from replay_timing import Sample, Timing, parser, sample, scratch, time_command

WINDOWS = {10_000: 10, 1_000: 5}  # each size, and the target as a multiple of the fastest peer
COLUMNS = [f"f{number}" for number in range(20)]
PEER_SECONDS = 3


def print_peers(data: Sample) -> None:
    job = {"path": str(data.path), "columns": COLUMNS}
    print(
        "| Steady rate in memory | Route | "
        + " | ".join(f"Rows/s, windows of {size:,}" for size in WINDOWS)
        + " |"
    )
    print("|---|---|--:|--:|")
    steady: dict[int, dict[Peer, float]] = {window: {} for window in WINDOWS}
    for peer in PEERS:
        found = peer.run("rate", **job, windows=list(WINDOWS), seconds=PEER_SECONDS)
        cells = [f"{rate:,.0f} (on {rows:,} rows)" for rate, rows in found]
        print(f"| {peer.title()} | {peer.route} | {' | '.join(cells)} |", flush=True)
        for window, (rate, _) in zip(WINDOWS, found, strict=True):
            steady[window][peer] = rate
    print("\n| Whole command | Driftkeel | Rows/s | Fastest peer | Ratio | Target | Over its steady rate |")
    print("|---|---|--:|---|--:|--:|--:|")
    for window, target in WINDOWS.items():
        ours = data.replay(window, repeats=3)
        seconds, peer = _fastest(steady[window], data.rows, window=window, **job)
        rate = data.rows / ours.seconds
        print(
            f"| Windows of {window:,} | {_cost(ours)} | {rate:,.0f} | {peer.name}, {seconds:.1f} s"
            f" | {seconds / ours.seconds:.1f}x | {target}x | {rate / steady[window][peer]:.1f}x |",
            flush=True,
        )
    print(
        f"\n{data.rows:,} rows of 20 features in Parquet. A whole command includes start-up and decoding;"
        " Driftkeel's is the median of three runs. A steady rate is the peer's best, on rows already in"
        " memory. A peer was run on the whole file unless its steady rate ruled it out. A peer's reference"
        " is one window, and its route judges on one core.\n"
    )


def _fastest(rates: dict[Peer, float], rows: int, **job: Any) -> tuple[float, Peer]:
    best, winner = math.inf, PEERS[0]
    for peer in sorted(rates, key=rates.__getitem__, reverse=True):
        if rows / rates[peer] < best:
            began = perf_counter()
            peer.run("whole", **job)
            if (seconds := perf_counter() - began) < best:
                best, winner = seconds, peer
    return best, winner


def _cost(timing: Timing) -> str:
    return f"{timing.seconds:.1f} s, {timing.cpu_seconds:.1f} s of CPU, {timing.megabytes:,.0f} MB"


def print_inputs(folder: Path, rows: int) -> None:
    print("| Input, windows of 10,000 | Rows | Rows/s | Cost |\n|---|--:|--:|---|")
    inputs = {
        "Parquet in random time order": sample(folder, rows, shuffled=1),
        "CSV": sample(folder, rows // 6, "csv"),
    }
    for name, data in inputs.items():
        timing = data.replay(10_000)
        print(f"| {name} | {data.rows:,} | {data.rows / timing.seconds:,.0f} | {_cost(timing)} |", flush=True)


def print_start(small: Sample) -> None:
    with tempfile.TemporaryDirectory() as empty:
        first = small.replay(100, NUMBA_CACHE_DIR=empty)
    print("\n| Start-up | Seconds | Target |\n|---|--:|--:|")
    print(f"| `--help` | {time_command('--help', repeats=9).seconds:.2f} | 0.3 |")
    later = small.replay(100, repeats=5)
    print(f"| Replay of {small.rows:,} rows in windows of 100 | {later.seconds:.2f} | 2 |")
    print(f"| The same, compiling, once per install | {first.seconds:.1f} | |")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--rows", type=int, default=6_000_000)
    options = arguments.parse_args()
    with scratch(options.keep) as folder:
        small = sample(folder, 10_000)
        small.replay(100)  # compiles
        print_peers(sample(folder, options.rows))
        print_inputs(folder, options.rows)
        print_start(small)


if __name__ == "__main__":
    main()
