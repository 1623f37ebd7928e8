"""The whole `driftkeel replay` command beside five peers on one file, then other inputs and start-up."""

import tempfile
from pathlib import Path

from peers import PEERS
from replay_timing import Sample, Timing, parser, sample, scratch, time_command

WINDOWS = {10_000: 10, 1_000: 5}  # each size, and the target as a multiple of the fastest peer
COLUMNS = [f"f{number}" for number in range(20)]
PEER_SECONDS = 4


def print_peers(data: Sample) -> None:
    print("| Monitor | Route | " + " | ".join(f"Rows/s, windows of {window:,}" for window in WINDOWS) + " |")
    print("|---|---|--:|--:|")
    fastest = dict.fromkeys(WINDOWS, 0.0)
    for peer in PEERS:
        cells = []
        for window in WINDOWS:
            found = peer.run(
                "rate", path=str(data.path), columns=COLUMNS, window=window, seconds=PEER_SECONDS
            )
            fastest[window] = max(fastest[window], found["rate"])
            cells.append(f"{found['rate']:,.0f} (on {found['rows']:,} rows)")
        print(f"| {peer.title()} | {peer.route} | {' | '.join(cells)} |", flush=True)
    ours = {window: data.replay(window, repeats=3) for window in WINDOWS}
    rates = {window: data.rows / timing.seconds for window, timing in ours.items()}
    cells = [f"{rates[window]:,.0f} ({_cost(timing)})" for window, timing in ours.items()]
    print(f"| Driftkeel | `driftkeel replay`, the whole command | {' | '.join(cells)} |")
    cells = [
        f"{rates[window] / fastest[window]:.1f}x (target {target}x)" for window, target in WINDOWS.items()
    ]
    print(f"| Driftkeel over the fastest peer | | {' | '.join(cells)} |")
    print(
        f"\n{data.rows:,} rows of 20 features in Parquet. Driftkeel: the median of three runs, with start-up"
        " and decoding. A peer: its best steady rate on the rows stated, already in memory, without start-up"
        " or fitting. The peers' routes use one core.\n"
    )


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
